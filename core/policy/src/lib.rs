//! Every decision that steadycall makes, as plain functions of plain data.
//!
//! Nothing here reads a clock, a socket or the system's randomness: time and the random source
//! are arguments. So the same code runs against real servers and, in tests, in virtual time.

#![forbid(unsafe_code)]

mod backoff;
mod body_key;
mod canonical;
mod cost;
mod envelope;
mod failure;
mod fields;
mod governor;
mod headers;
mod history;
mod machine;
mod operation;
mod paths;
mod payload;
mod profile;
mod quota;
mod rate;
mod stated_wait;

pub use backoff::{Backoff, Jitter};
pub use body_key::KeyPlaces;
pub use canonical::canonical_document;
pub use cost::Cost;
pub use envelope::{Envelope, Problem};
pub use failure::{Class, Effect, Failure, Reply};
pub use fields::Fields;
pub use governor::{Ask, Caller, Governor, News, Pass, Report, Status, Turn};
pub use history::History;
pub use machine::{Action, Limits, Machine, Outcome, Protection, Safety, Stop};
pub use operation::{document_names, document_title, document_writes, method_writes};
pub use payload::Refusals;
pub use profile::Profile;
pub use quota::Quota;
pub use rate::Rate;
pub use stated_wait::StatedWait;

/// A duration, or an instant on whichever clock the driver uses.
///
/// A float, because no number that a server sends can then overflow or panic.
pub type Seconds = f64;
