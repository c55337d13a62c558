//! SHA-256 over a list of parts. Journals store its results, so it must never change.

use std::fmt::Write;

use aws_lc_rs::digest::{Context, SHA256};

pub(crate) struct Hasher(Context);

impl Hasher {
    pub fn new() -> Self {
        Self(Context::new(&SHA256))
    }

    pub fn add(mut self, part: impl AsRef<[u8]>) -> Self {
        self.0.update(&(part.as_ref().len() as u64).to_le_bytes());
        self.0.update(part.as_ref());
        self
    }

    pub fn hex(self, digits: usize) -> String {
        self.0.finish().as_ref()[..digits / 2].iter().fold(String::new(), |mut hex, byte| {
            let _ = write!(hex, "{byte:02x}");
            hex
        })
    }
}
