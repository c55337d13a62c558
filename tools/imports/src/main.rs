//! Fails if modules of a crate use each other in a circle. Its arguments are crates' root files.
//!
//! A circle may be between files, or between folders whose files use each other's.

mod modules;

use std::collections::BTreeSet;
use std::error::Error;
use std::process::ExitCode;

use modules::{Modules, Name};

type Uses = BTreeSet<(Name, Name)>;

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let mut code = ExitCode::SUCCESS;
    for root in std::env::args().skip(1) {
        for (user, used) in in_circles(&Modules::read(root.as_ref())?.uses()) {
            eprintln!(
                "{root}: crate::{} uses crate::{}, in a circle",
                user.join("::"),
                used.join("::")
            );
            code = ExitCode::FAILURE;
        }
    }
    Ok(code)
}

/// The uses that are part of a circle.
fn in_circles(files: &Uses) -> Uses {
    let folders = files.iter().filter_map(|(user, used)| as_siblings(user, used)).collect();
    [files, &folders]
        .into_iter()
        .flat_map(|uses| uses.iter().filter(|(user, used)| leads(uses, used, user)).cloned())
        .collect()
}

/// The two modules, side by side in one folder, that hold these. None if one holds the other.
fn as_siblings(user: &Name, used: &Name) -> Option<(Name, Name)> {
    let depth = user.iter().zip(used).position(|(a, b)| a != b)?;
    Some((user[..=depth].to_vec(), used[..=depth].to_vec()))
}

fn leads(uses: &Uses, from: &Name, to: &Name) -> bool {
    let mut reached = BTreeSet::from([from]);
    let mut unvisited = vec![from];
    while let Some(at) = unvisited.pop() {
        for (_, used) in uses.iter().filter(|(user, _)| user == at) {
            if reached.insert(used) {
                unvisited.push(used);
            }
        }
    }
    reached.contains(to)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count_in_circles(case: &str, files: &[(&str, &str)]) -> usize {
        let folder = std::env::temp_dir().join(format!("imports-{}-{case}", std::process::id()));
        for (name, text) in files {
            std::fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
            std::fs::write(folder.join(name), text).unwrap();
        }
        let uses = Modules::read(&folder.join("lib.rs")).unwrap().uses();
        std::fs::remove_dir_all(folder).unwrap();
        in_circles(&uses).len()
    }

    #[test]
    fn a_circle_is_found_through_a_reexport() {
        let (root, a) = (("lib.rs", "mod a; mod b; pub use a::A;"), ("a.rs", "use crate::b::B;"));
        assert_eq!(count_in_circles("one-way", &[root, a, ("b.rs", "")]), 0);
        assert_eq!(count_in_circles("circle", &[root, a, ("b.rs", "fn f(_: crate::A) {}")]), 2);
    }

    #[test]
    fn a_circle_is_found_between_folders() {
        let files = [
            ("lib.rs", "mod a; mod b;"),
            ("a/mod.rs", "mod high; mod low;"),
            ("a/high.rs", "use crate::b::B;"),
            ("a/low.rs", ""),
            ("b.rs", "use super::a::low::Low;"),
        ];
        assert_eq!(count_in_circles("folders", &files), 2);
    }
}
