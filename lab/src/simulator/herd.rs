//! Clicksign's herd experiment: clients that all order at the same instant, every ten seconds.
//!
//! Its rules are those of `demo-retry` in github.com/clicksign/docs-clicksign-api.

use http::StatusCode;
use rand::RngExt;
use rand::rngs::SmallRng;
use serde::Serialize;
use steadycall_policy::{Backoff, Caller, Jitter, Limits, Seconds};

use super::{Call, Reply, Tally, World};

const FIRST_TICK: Seconds = 8.0;
const TICK: Seconds = 10.0;
const STALL: Seconds = 10.0;
const TIMEOUT: Seconds = 2.0;

#[derive(Clone, Copy, Debug)]
pub struct Experiment {
    pub clients: usize,
    pub duration: Seconds,
    /// The server refuses a call that comes sooner than this after the last that it admitted.
    pub gap: Seconds,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Strategy {
    NoRetry,
    Immediate,
    Exponential,
    ExponentialWithJitter,
    /// steadycall with each client's governor its own.
    Process,
    /// steadycall as it comes.
    Machine,
    /// The same, with the rate declared.
    Declared,
}

impl Strategy {
    pub const ALL: [(Self, &str); 7] = [
        (Self::NoRetry, "No retry"),
        (Self::Immediate, "Immediate"),
        (Self::Exponential, "Waits 1, 2, 4, 4... s"),
        (Self::ExponentialWithJitter, "The same, times 0.5 to 1.5"),
        (Self::Process, "steadycall, shared_state=process"),
        (Self::Machine, "steadycall"),
        (Self::Declared, "steadycall, rate declared"),
    ];

    fn limits(self) -> Limits {
        let (max_attempts, base_delay, max_delay, jitter) = match self {
            Self::NoRetry => (1, 0.0, 0.0, Jitter::None),
            Self::Immediate => (10, 0.0, 0.0, Jitter::None),
            Self::Exponential => (10, 1.0, 4.0, Jitter::None),
            Self::ExponentialWithJitter => (10, 1.0, 4.0, Jitter::Centered),
            _ => return Limits { timeout: TIMEOUT, ..Limits::DEFAULT },
        };
        let backoff = Backoff { base_delay, max_delay, jitter };
        Limits { max_attempts, backoff, timeout: TIMEOUT, ..Limits::DEFAULT }
    }
}

pub fn herd(experiment: Experiment, strategy: Strategy, seed: u64) -> Tally {
    let mut last_admitted = Seconds::NEG_INFINITY;
    let server = |_, now: Seconds, rng: &mut SmallRng| {
        let latency = rng.random_range(0.1..0.2);
        if now - last_admitted < experiment.gap {
            return Reply::new(StatusCode::TOO_MANY_REQUESTS, latency);
        }
        last_admitted = now;
        let stalls = matches!(now as u64 % 10, 2 | 3 | 5 | 7);
        Reply::new(StatusCode::OK, if stalls { STALL } else { latency })
    };
    let mut world = World::new(server, seed);
    world.run(experiment.clients, |client, now| {
        // A client that is still busy skips the tick.
        let at = FIRST_TICK + (((now - FIRST_TICK) / TICK).floor() + 1.0) * TICK;
        let gap = (strategy == Strategy::Declared).then_some(experiment.gap);
        let governor = match strategy {
            Strategy::Process => Some(client),
            Strategy::Machine | Strategy::Declared => Some(0),
            _ => None,
        };
        let caller = Caller { gap, ..Caller::default() };
        (at < experiment.duration).then(|| Call { at, limits: strategy.limits(), caller, governor })
    });
    world.tally
}
