//! Makes idempotency keys and holder tokens.

use crate::error::{Error, Result};

/// A random UUID, straight from the operating system. A generator's state would be copied by
/// `fork`, and two processes with equal keys would lose one of their orders.
pub fn random_key() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)
        .map_err(|why| Error::new(format!("the system gave no randomness for a key: {why}")))?;
    Ok(uuid::Builder::from_random_bytes(bytes).into_uuid().to_string())
}
