//! Hashes: a strong one that journals store, and a quick one for telling things apart.

use std::hash::{BuildHasher, Hash};

use foldhash::fast::FixedState;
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

/// The same in every process.
pub(crate) fn fingerprint(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}
