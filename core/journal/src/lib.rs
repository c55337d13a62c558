//! Durable operations: one table that says, for each write, the worst that may have happened.
//!
//! Before a request leaves, its row is written as if the reply had been lost. So whoever finds
//! the row after a crash needs to know nothing of the crash.
//!
//! Requests and replies are opaque text here. `entry` has the rules, and `verbs` what callers ask.

mod clock;
mod database;
mod entry;
mod error;
mod insert;
mod keeper;
mod locating;
mod location;
mod owner;
mod rows;
mod schema;
mod transaction;
mod upkeep;
mod verbs;

pub use entry::{Bid, Clash, Draft, Ending, Entry, Id, Setback, State};
pub use error::{Error, Result};
pub use insert::{Placeholders, Statement};
pub use keeper::{Journal, Pending};
pub use location::Location;
pub use owner::{Identity, Owner};
pub use upkeep::Settlement;
pub use verbs::{Backlog, Begun, Claimed};

/// Shared, for entries are copied to see what changed.
pub type Text = std::sync::Arc<str>;

/// Straight from the operating system: a generator's state would be copied by `fork`, and
/// siblings with equal keys would swallow each other's orders.
pub fn random_key() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)
        .map_err(|why| Error::new(format!("the system gave no randomness for a key: {why}")))?;
    Ok(uuid::Builder::from_random_bytes(bytes).into_uuid().to_string())
}
