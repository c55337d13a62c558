//! Durable operations: one table that says, for each write, the worst that may have happened.
//!
//! Before a request leaves, its row is written as if the reply had been lost. So whoever finds
//! the row after a crash needs to know nothing of the crash.
//!
//! Requests and replies are opaque text here. [`rules`] says how an entry changes, and [`Journal`]
//! runs those rules in transactions.

#![forbid(unsafe_code)]

mod clock;
mod database;
mod dialect;
mod entry;
mod error;
mod insert;
mod key;
mod locating;
mod location;
mod new_entry;
mod owner;
mod rows;
pub mod rules;
mod schema;
mod transaction;
mod upkeep;
mod verbs;
mod writer;

pub use dialect::Placeholders;
pub use entry::{Entry, Id, LeaseRequest, Release, State};
pub use error::{Error, Result};
pub use insert::Statement;
pub use key::random_key;
pub use location::Location;
pub use new_entry::{Clash, NewEntry};
pub use owner::{Identity, Owner};
pub use upkeep::Settlement;
pub use verbs::Backlog;
pub use writer::{Journal, Pending};

/// It is shared, because entries are copied to see what changed.
pub type Text = std::sync::Arc<str>;
