//! The unstable server of Clicksign's experiment, for virtual time and for real sockets alike.

use http::StatusCode;
use rand::RngExt;
use rand::rngs::SmallRng;
use steadycall_policy::{Caller, Seconds};

use super::{Reply, Server};

/// The seconds of every ten in which it stalls, in the order that they are added.
const BAD_SECONDS: [u64; 10] = [2, 3, 5, 7, 1, 4, 6, 0, 9, 8];
const STALL: Seconds = 10.0;

#[derive(Clone, Copy, Debug)]
pub struct Unstable {
    /// It refuses a call that comes sooner than this after the last that it admitted.
    pub gap: Seconds,
    /// In how many seconds of every ten an admitted call hangs.
    pub stalls: usize,
    last_admitted: Seconds,
}

impl Unstable {
    pub const PUBLISHED: Self = Self::new(0.3, 4);

    pub const fn new(gap: Seconds, stalls: usize) -> Self {
        Self { gap, stalls, last_admitted: Seconds::NEG_INFINITY }
    }
}

impl Server for Unstable {
    fn answer(&mut self, _: &Caller, now: Seconds, rng: &mut SmallRng) -> Reply {
        let latency = rng.random_range(0.1..0.2);
        if now - self.last_admitted < self.gap {
            return Reply::new(StatusCode::TOO_MANY_REQUESTS, latency);
        }
        self.last_admitted = now;
        let stalls = BAD_SECONDS.iter().take(self.stalls).any(|second| *second == now as u64 % 10);
        Reply::new(StatusCode::OK, if stalls { STALL } else { latency })
    }
}
