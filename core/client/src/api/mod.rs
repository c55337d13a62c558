//! The Rust API. Each method makes one of the engine's tasks, and drives it.

pub(crate) mod admin;
pub(crate) mod batch;
pub mod blocking;
pub(crate) mod client;
mod driver;
pub(crate) mod journal;
pub(crate) mod pages;
mod typed;
