//! Every decision that steadycall makes, as plain functions of plain data.
//!
//! Nothing here reads a clock, a socket or the system's randomness: time and the random source
//! are arguments. So the same code runs against real servers and, in tests, in virtual time.

#![forbid(unsafe_code)]

mod backoff;
mod body_key;
mod call;
mod canonical;
mod cost;
mod document;
mod envelope;
mod failure;
mod governor;
mod headers;
mod history;
mod judgement;
mod lease;
mod operation;
mod outline;
mod paths;
mod profile;
mod quota;
mod rate;
mod retry;
mod stated_wait;
mod stop;

pub use backoff::{Backoff, Jitter};
pub use call::{Abort, CallAction, CallMachine, End, LookupResult, Report};
pub use canonical::canonical_document;
pub use cost::Cost;
pub use document::Document;
pub use envelope::{Envelope, Problem};
pub use failure::{Class, Effect, Failure, Subject};
pub use governor::{
    Admission, AdmissionRequest, Caller, Decision, EXPIRY, Event, Feedback, Governor, Observation,
    Permit, QueuePosition, Reason, Role, Status, Successes, Wait,
};
pub use history::{History, Outcome};
pub use judgement::{Judgement, Reply, Sent, judge};
pub use lease::{Denial, Doubt, Ending, Grant, Holder, JournalAnswer, JournalRequest, Lease};
pub use operation::{document_names, document_title, method_writes};
pub use outline::{Outline, PagedField};
pub use profile::Profile;
pub use quota::Quota;
pub use rate::Rate;
pub use retry::{Action, Limits, Protection, RetryMachine, Safety};
pub use stated_wait::StatedWait;
pub use stop::Stop;

/// A duration, or an instant on whichever clock the driver uses.
///
/// A float, because no number that a server sends can then overflow or panic.
pub type Seconds = f64;
