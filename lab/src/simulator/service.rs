//! A model service that can have a limit and any mixture of faults.

use std::ops::Range;

use http::StatusCode;
use rand::RngExt;
use rand::rngs::SmallRng;
use steadycall_policy::{Caller, Seconds};

use super::{Limiter, Reply, Server};

/// Requests that are numbered below this always get a 500.
pub const POISON: u32 = 1000;

#[derive(Clone, Debug, Default)]
pub struct Service {
    /// The mean. Each reply takes from 0.7 to 1.3 times this.
    pub latency: Seconds,
    pub limiter: Option<Limiter>,
    /// The only operation that the limiter counts, if it does not count all.
    pub limited_operation: Option<u64>,
    pub faults: Vec<Fault>,
    /// How many calls the limiter has refused.
    pub over_limit: u64,
}

/// Some calls get an answer other than success.
#[derive(Clone, Debug)]
pub struct Fault {
    pub answer: Answer,
    /// The share of the calls below that get it.
    pub share: f64,
    pub during: Range<Seconds>,
    pub operation: Option<u64>,
    pub client: Option<u32>,
    pub request: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
pub enum Answer {
    Status(u16),
    /// With `Retry-After`.
    Wait(u16, u32),
    /// A success that says that its quota is spent for so long.
    SpentQuota(u32),
    /// No reply until the fault is over.
    Stall,
}

impl Fault {
    /// For every call, at all times.
    pub fn new(answer: Answer) -> Self {
        Self {
            answer,
            share: 1.0,
            during: 0.0..Seconds::MAX,
            operation: None,
            client: None,
            request: None,
        }
    }

    fn applies_to(&self, caller: &Caller, now: Seconds) -> bool {
        self.during.contains(&now)
            && self.operation.is_none_or(|operation| operation == caller.operation)
            && self.client.is_none_or(|client| client == caller.client)
            && self.request.is_none_or(|request| request == caller.request)
    }

    fn reply(&self, latency: Seconds, now: Seconds) -> Reply {
        let with_status =
            |status| Reply::new(StatusCode::from_u16(status).expect("a valid status"), latency);
        match self.answer {
            Answer::Status(status) => with_status(status),
            Answer::Wait(status, seconds) => {
                let mut reply = with_status(status);
                reply.headers.insert("retry-after", seconds.into());
                reply
            }
            Answer::SpentQuota(seconds) => {
                let mut reply = with_status(200);
                reply.headers.insert("x-ratelimit-remaining", 0.into());
                reply.headers.insert("x-ratelimit-reset", seconds.into());
                reply
            }
            Answer::Stall => Reply::new(StatusCode::OK, self.during.end - now + latency),
        }
    }
}

impl Server for Service {
    fn answer(&mut self, caller: &Caller, now: Seconds, rng: &mut SmallRng) -> Reply {
        let latency = self.latency * rng.random_range(0.7..1.3);
        // Every fault draws a number each time, so that one does not change another's luck.
        let mut faults = self.faults.iter().filter(|fault| rng.random_bool(fault.share));
        let fault = faults.find(|fault| fault.applies_to(caller, now));
        faults.for_each(drop);
        if let Some(fault) = fault {
            return fault.reply(latency, now);
        }
        if caller.request < POISON {
            return Reply::new(StatusCode::INTERNAL_SERVER_ERROR, latency);
        }
        let is_counted = self.limited_operation.is_none_or(|it| it == caller.operation);
        let Some(limiter) = self.limiter.as_mut().filter(|_| is_counted) else {
            return Reply::new(StatusCode::OK, latency);
        };
        let reply = limiter.answer(latency, now);
        self.over_limit += u64::from(!reply.status.is_success());
        reply
    }
}
