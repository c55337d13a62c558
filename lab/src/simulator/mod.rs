//! Runs the real policy in virtual time, against model servers. The same seed gives the same run.

mod herd;
mod tally;
mod world;

pub use herd::{Experiment, Strategy, herd};
pub use tally::{Summary, Tally};
pub use world::{Call, EPOCH, Reply, Server, World};
