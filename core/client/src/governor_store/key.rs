//! Names a governor without giving away the URL or credential that it belongs to.

use std::fmt;
use std::hash::{BuildHasher, Hash};

use aws_lc_rs::digest::{Context, SHA256};
use foldhash::fast::FixedState;
use serde::{Deserialize, Serialize};
use url::Url;

/// Raise it when a governor's fields change: versions then keep their records apart.
const FORMAT: u8 = 3;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Key {
    endpoint: [u8; 8],
    whole: [u8; 8],
}

impl Key {
    pub fn new(url: &Url, credentials: &[&[u8]]) -> Self {
        let short = |context: Context| context.finish().as_ref()[..8].try_into().expect("8 bytes");
        let mut context = Context::new(&SHA256);
        context.update(&[FORMAT]);
        for part in crate::config::credentials::address(url) {
            context.update(part.as_bytes());
            context.update(b"&");
        }
        let endpoint = short(context.clone());
        for credential in credentials {
            context.update(b"\n");
            context.update(credential);
        }
        Self { endpoint, whole: short(context) }
    }

    pub fn same_endpoint(self, other: Self) -> bool {
        self.endpoint == other.endpoint
    }

    /// A key that differs for each store.
    pub fn within(self, store: impl Hash) -> Self {
        Self { whole: FixedState::default().hash_one((self.whole, store)).to_le_bytes(), ..self }
    }

    pub fn number(self) -> u64 {
        u64::from_le_bytes(self.whole)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:016x}", self.number())
    }
}
