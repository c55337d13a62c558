//! Clicksign's herd experiment: clients that all order at the same instant, every ten seconds.
//!
//! Its rules are those of `demo-retry` in github.com/clicksign/docs-clicksign-api.

use serde::{Deserialize, Serialize};
use steadycall_policy::{Backoff, Caller, Jitter, Limits, Seconds};

use super::{Call, Tally, Unstable, World};

pub const FIRST_TICK: Seconds = 8.0;
const TICK: Seconds = 10.0;
const TIMEOUT: Seconds = 2.0;

#[derive(Clone, Copy, Debug)]
pub struct Experiment {
    pub clients: usize,
    pub duration: Seconds,
    pub server: Unstable,
    /// For every strategy, in place of the published limits and of steadycall's defaults.
    pub tuning: Option<Limits>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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

    pub fn limits(self, tuning: Option<Limits>) -> Limits {
        let own = Limits { timeout: TIMEOUT, ..Limits::DEFAULT };
        let backoff = Backoff { base_delay: 1.0, max_delay: 4.0, jitter: Jitter::Centered };
        let loops = tuning.unwrap_or(Limits { max_attempts: 10, backoff, ..own });
        let steady = Backoff { jitter: Jitter::None, ..loops.backoff };
        let at_once =
            Limits { backoff: Backoff { base_delay: 0.0, max_delay: 0.0, ..steady }, ..loops };
        match self {
            Self::NoRetry => Limits { max_attempts: 1, ..at_once },
            Self::Immediate => at_once,
            Self::Exponential => Limits { backoff: steady, ..loops },
            Self::ExponentialWithJitter => loops,
            _ => tuning.unwrap_or(own),
        }
    }
}

/// When a client that is free at `now` next orders. One that is still busy skips a tick.
pub fn next_tick(now: Seconds) -> Seconds {
    FIRST_TICK + (((now - FIRST_TICK) / TICK).floor() + 1.0) * TICK
}

pub fn herd(experiment: Experiment, strategy: Strategy, seed: u64) -> Tally {
    let (mut world, limits) =
        (World::new(experiment.server, seed), strategy.limits(experiment.tuning));
    world.tally.timeline = experiment.tuning.map(|_| Vec::new());
    world.run(experiment.clients, |client, now| {
        let (at, gap) =
            (next_tick(now), (strategy == Strategy::Declared).then_some(experiment.server.gap));
        let governor = match strategy {
            Strategy::Process => Some(client),
            Strategy::Machine | Strategy::Declared => Some(0),
            _ => None,
        };
        let caller = Caller { gap, ..Caller::default() };
        (at < experiment.duration).then_some(Call { at, limits, caller, governor })
    });
    world.tally
}
