//! Rewrites the marked regions of the stubs and the reference page from the core's tables. With
//! `--check`, only says which are stale.

mod options;
mod protocol;
mod records;

use std::path::Path;
use std::process::ExitCode;

/// The lines of a file between `generated: NAME` and `generated: end`.
struct Region {
    file: &'static str,
    name: String,
    content: String,
}

fn main() -> std::io::Result<ExitCode> {
    let check = std::env::args().any(|argument| argument == "--check");
    let mut status = ExitCode::SUCCESS;
    for Region { file, name, content } in
        options::regions().chain(records::regions()).chain(protocol::regions())
    {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(file);
        let old = std::fs::read_to_string(&path)?;
        let new = replace(&old, &name, &content);
        if new != old && check {
            eprintln!("{file} is stale; run `make generate`");
            status = ExitCode::FAILURE;
        } else if new != old {
            std::fs::write(path, new)?;
        }
    }
    Ok(status)
}

fn replace(text: &str, region: &str, content: &str) -> String {
    let opening = text.find(&format!("generated: {region}")).expect("the region's mark");
    let start = opening + text[opening..].find('\n').expect("a line's end") + 1;
    let closing = start + text[start..].find("generated: end").expect("the region's end");
    let end = text[..closing].rfind('\n').expect("a line's start") + 1;
    [&text[..start], content, &text[end..]].concat()
}

fn quoted(choices: &[&str], quote: char, separator: &str) -> String {
    choices
        .iter()
        .map(|choice| format!("{quote}{choice}{quote}"))
        .collect::<Vec<_>>()
        .join(separator)
}
