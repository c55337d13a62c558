//! When a call is tried again.

mod admission;
mod governed;
mod machine;

pub use machine::{Action, Limits, Protection, RetryMachine, Safety};
