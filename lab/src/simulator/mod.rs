//! Runs the real policy in virtual time, against model servers. The same seed gives the same run.

mod herd;
mod tally;
mod unstable;
mod world;

pub use herd::{Experiment, FIRST_TICK, Strategy, herd, next_tick};
pub use tally::{Fate, Summary, Tally};
pub use unstable::Unstable;
pub use world::{Call, EPOCH, Reply, Server, World};
