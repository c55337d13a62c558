//! The one protocol between steadycall's core and a host language.
//!
//! A binding starts a [`Task`] for a [`Verb`], and then asks it for events until one is a result.
//! Events carry plain records, which the host's own decoder builds. So a binding converts, calls and
//! converts back, and holds no rule.

#![forbid(unsafe_code)]

mod protocol;
pub mod records;
mod spans;
mod task;

pub use protocol::{CONSTANTS, EventKind, Flags, Host, Verb};
pub use records::{error_record, record};
pub use spans::SpanContext;
pub use steadycall::config::{Dialect, Scope, prynt_environment};
pub use steadycall::task::{Operation, Queue, Running, Service, StopGuard, TokenRequest, Wait};
pub use steadycall_json::{Builder, Building, Decode, Encoder, Unencodable, scan};
pub use task::{Step, Task};
