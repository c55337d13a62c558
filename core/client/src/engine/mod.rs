//! Runs the policy's actions. Each verb is a [`Task`](task::Task), which any front end can drive.

pub(crate) mod background;
pub(crate) mod batch;
pub(crate) mod call;
mod explain;
mod mailbox;
pub(crate) mod outbox;
pub(crate) mod pages;
pub(crate) mod queue;
pub(crate) mod service;
pub(crate) mod task;
pub(crate) mod tokens;
mod verdict;
pub(crate) mod wait;
pub(crate) mod worker;
