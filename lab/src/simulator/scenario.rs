//! Runs several kinds of traffic against one service, with a governor or without.

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use steadycall_policy::{Caller, Limits, Role, Seconds};

use super::{Call, Ending, POISON, Service, World};

#[derive(Clone, Debug)]
pub struct Scenario {
    pub service: Service,
    pub streams: Vec<Stream>,
    pub seed: u64,
}

/// Calls of one kind.
#[derive(Clone, Debug)]
pub struct Stream {
    pub arrivals: Arrivals,
    pub calls: u32,
    pub start: Seconds,
    /// The first so many are requests that always fail.
    pub poison: u32,
    pub caller: Caller,
    pub limits: Limits,
    /// Whether its calls have done nothing to deserve a delay, apart from the poison.
    pub is_healthy: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Arrivals {
    /// So many a second, evenly.
    Even(f64),
    /// So many a second, at random times.
    Random(f64),
    /// So many at once, each followed by the next.
    Concurrent(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    Governor,
    Off,
}

/// What a run gave.
#[derive(Debug)]
pub struct Results {
    /// For each healthy call.
    pub healthy: Vec<Ending>,
    pub requests: u64,
    pub throttled: u64,
    pub over_limit: u64,
}

impl Stream {
    pub fn new(arrivals: Arrivals, calls: u32) -> Self {
        let (caller, limits) = (Caller::default(), Limits::DEFAULT);
        Self { arrivals, calls, start: 0.0, poison: 0, caller, limits, is_healthy: true }
    }

    pub fn batch(concurrency: usize, calls: u32) -> Self {
        let caller = Caller { role: Role::BatchItem, ..Caller::default() };
        Self { caller, ..Self::new(Arrivals::Concurrent(concurrency), calls) }
    }

    pub fn of_operation(self, operation: u64) -> Self {
        Self { caller: Caller { operation, ..self.caller }, ..self }
    }

    pub fn starting_at(self, start: Seconds) -> Self {
        Self { start, ..self }
    }

    pub fn unhealthy(self) -> Self {
        Self { is_healthy: false, ..self }
    }
}

impl Scenario {
    pub fn run(&self, sharing: Sharing) -> Results {
        let mut world = World::new(self.service.clone(), self.seed);
        world.tally.endings = Some(Vec::new());
        let concurrency = |stream: &Stream| match stream.arrivals {
            Arrivals::Concurrent(calls) => calls,
            Arrivals::Even(_) | Arrivals::Random(_) => stream.calls as usize,
        };
        let concurrencies: Vec<_> = self.streams.iter().map(concurrency).collect();
        let mut progress: Vec<_> = self.streams.iter().map(|stream| (0, stream.start)).collect();
        let mut rng = SmallRng::seed_from_u64(self.seed);
        world.run_concurrently(&concurrencies, |number, now| {
            let (stream, (begun, next_at)) = (&self.streams[number], &mut progress[number]);
            if *begun == stream.calls {
                return None;
            }
            *begun += 1;
            let at = next_at.max(now);
            *next_at += match stream.arrivals {
                Arrivals::Even(rate) => 1.0 / rate,
                Arrivals::Random(rate) => -(1.0 - rng.random::<f64>()).ln() / rate,
                Arrivals::Concurrent(_) => 0.0,
            };
            let request = if *begun <= stream.poison { *begun } else { stream.caller.request };
            let caller = Caller { request, ..stream.caller };
            let governor = (sharing == Sharing::Governor).then_some(0);
            Some(Call { at, limits: stream.limits, caller, governor })
        });
        let mut healthy = world.tally.endings.unwrap_or_default();
        healthy.retain(|it| self.streams[it.client].is_healthy && it.caller.request >= POISON);
        let (requests, throttled) = (world.tally.calls, world.tally.throttled);
        Results { healthy, requests, throttled, over_limit: world.server.over_limit }
    }
}

impl Results {
    pub fn served(&self) -> usize {
        self.healthy.iter().filter(|call| call.is_served).count()
    }

    pub fn share_served(&self) -> f64 {
        self.served() as f64 / self.healthy.len() as f64
    }

    /// From the start of a healthy call to its end, whether it was served or not.
    pub fn mean_wait(&self) -> Seconds {
        self.healthy.iter().map(Ending::wait).sum::<Seconds>() / self.healthy.len() as f64
    }

    pub fn finished_at(&self) -> Seconds {
        self.healthy.iter().map(|call| call.ended).fold(0.0, Seconds::max)
    }
}
