fn main() {
    match std::env::var("CARGO_CFG_TARGET_OS").as_deref() {
        // PHP unloads extensions as it exits, while our threads may still be running.
        Ok("linux") => println!("cargo::rustc-link-arg=-Wl,-z,nodelete"),
        // PHP's own functions are found when it loads the extension.
        Ok("macos") => println!("cargo::rustc-link-arg=-Wl,-undefined,dynamic_lookup"),
        _ => {}
    }
}
