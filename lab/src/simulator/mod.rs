//! Runs the real policy in virtual time, against model servers. The same seed gives the same run.

mod herd;
mod limiter;
mod mixes;
mod scenario;
mod service;
mod tally;
mod unstable;
mod world;

pub use herd::{Experiment, FIRST_TICK, Strategy, herd, next_tick};
pub use limiter::{Hints, Limiter, Shape};
pub use mixes::mix;
pub use scenario::{Arrivals, Results, Scenario, Sharing, Stream};
pub use service::{Answer, Fault, POISON, Service};
pub use tally::{Ending, Fate, Summary, Tally};
pub use unstable::Unstable;
pub use world::{Call, EPOCH, Reply, Server, World};
