fn main() {
    // PHP unloads extensions as it exits, while a name look-up's thread may still be running.
    if std::env::var("CARGO_CFG_TARGET_OS").as_deref() == Ok("linux") {
        println!("cargo::rustc-link-arg=-Wl,-z,nodelete");
    }
}
