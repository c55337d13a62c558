//! What calls report: errors, responses, attempts and notices.

mod error;
mod kind;
mod response;

pub use error::{Error, ErrorRecord, Unlogged};
pub use kind::{Category, ErrorKind};
pub use response::{Attempt, Notice, NoticeKind, Response};
