//! Every decision that steadycall makes, as plain functions of plain data.
//!
//! Nothing here reads a clock, a socket or the system's randomness: time and the random source
//! are arguments. So the same code runs against real servers and, in tests, in virtual time.

#![forbid(unsafe_code)]

mod backoff;
mod body_key;
mod canonical;
mod cost;
mod document;
mod envelope;
mod failure;
mod governor;
mod headers;
mod history;
mod judgement;
mod machine;
mod operation;
mod outline;
mod paths;
mod profile;
mod quota;
mod rate;
mod stated_wait;

pub use backoff::{Backoff, Jitter};
pub use canonical::canonical_document;
pub use cost::Cost;
pub use document::Document;
pub use envelope::{Envelope, Problem};
pub use failure::{Class, Effect, Failure, Subject};
pub use governor::{
    Admission, AdmissionRequest, Caller, Decision, EXPIRY, Event, Feedback, Governor, Observation,
    Permit, QueuePosition, Reason, Role, Status, Successes, Wait,
};
pub use history::History;
pub use judgement::{Judgement, Reply, Sent, judge};
pub use machine::{Action, Limits, Machine, Outcome, Protection, Safety, Stop};
pub use operation::{document_names, document_title, method_writes};
pub use outline::{Outline, PagedField};
pub use profile::Profile;
pub use quota::Quota;
pub use rate::Rate;
pub use stated_wait::StatedWait;

/// A duration, or an instant on whichever clock the driver uses.
///
/// A float, because no number that a server sends can then overflow or panic.
pub type Seconds = f64;
