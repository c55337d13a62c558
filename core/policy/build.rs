//! Embeds every file of `profiles/`, so that adding a service needs no Rust.

use std::{env, fs, io, path::Path};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=profiles");
    let folder = Path::new(&env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default()).join("profiles");
    let mut rows = Vec::new();
    for file in fs::read_dir(folder)? {
        let path = file?.path();
        if let Some(name) = path.file_stem().filter(|_| path.extension() == Some("toml".as_ref())) {
            rows.push(format!("({name:?}, include_str!({path:?})),"));
        }
    }
    rows.sort();
    let table = Path::new(&env::var_os("OUT_DIR").unwrap_or_default()).join("profiles.rs");
    fs::write(table, format!("&[{}]", rows.concat()))
}
