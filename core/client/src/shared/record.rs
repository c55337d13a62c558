//! A governor as bytes, with a checksum: a torn or damaged record is as good as none.

use serde::{Deserialize, Serialize};
use steadycall_policy::Governor;

use super::Key;

/// No record is longer.
pub(super) const RECORD_SIZE: usize = 640;
const LONGEST_ORIGIN: usize = 160;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Record {
    pub key: Key,
    pub origin: String,
    pub governor: Governor,
}

impl Record {
    pub fn blank(key: Key, origin: &str) -> Self {
        let origin = origin[..origin.floor_char_boundary(LONGEST_ORIGIN)].to_owned();
        Self { key, origin, governor: Governor::default() }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = postcard::to_stdvec(self).expect("plain data");
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        debug_assert!(bytes.len() <= RECORD_SIZE);
        bytes
    }

    /// Whatever follows the record is ignored.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (record, rest) = postcard::take_from_bytes(bytes).ok()?;
        let checksum = crc32fast::hash(&bytes[..bytes.len() - rest.len()]);
        rest.starts_with(&checksum.to_le_bytes()).then_some(record)
    }
}
