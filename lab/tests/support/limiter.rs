//! Model servers with the three usual kinds of rate limiter.

use std::collections::VecDeque;

use http::StatusCode;
use rand::RngExt;
use rand::rngs::SmallRng;
use steadycall_lab::simulator::{EPOCH, Reply, Server};
use steadycall_policy::Seconds;

/// Each holds a period: the window's length, or the time that fills the bucket.
#[derive(Clone, Copy, Debug)]
pub enum Shape {
    Bucket(Seconds),
    Fixed(Seconds),
    Sliding(Seconds),
}

/// What replies say of the limit. Like most services, it rounds times up to a second.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hints {
    None,
    RetryAfter,
    /// The same, and a quota on every reply.
    Quota,
    /// Only a quota, with its reset as a time of day.
    EpochQuota,
}

pub struct Limiter {
    pub shape: Shape,
    pub hints: Hints,
    pub latency: Seconds,
    /// Calls a second: from when, and how many.
    pub rates: Vec<(Seconds, f64)>,
    /// How far into a window, or a second, a run begins.
    pub phase: Seconds,
    pub admitted: VecDeque<Seconds>,
    /// What the bucket lacked, and when.
    pub drained: (f64, Seconds),
}

impl Limiter {
    /// Gives what is left before this call, and the time until there is more.
    fn admit(&mut self, rate: f64, now: Seconds) -> (f64, Seconds) {
        let (period, since) = match self.shape {
            Shape::Bucket(period) => {
                let size = (rate * period).max(1.0);
                let lack = (self.drained.0 - (now - self.drained.1) * rate).clamp(0.0, size);
                let left = (size - lack).floor();
                self.drained = (lack + left.min(1.0), now);
                return (left, (1.0 - (size - lack).fract()) / rate);
            }
            Shape::Fixed(period) => (period, (now / period).floor() * period),
            Shape::Sliding(period) => (period, now - period),
        };
        while self.admitted.pop_front_if(|at| *at < since).is_some() {}
        let left = (rate * period - self.admitted.len() as f64).floor().max(0.0);
        self.admitted.extend((left >= 1.0).then_some(now));
        let oldest = if matches!(self.shape, Shape::Fixed(_)) { since } else { self.admitted[0] };
        (left, oldest + period - now)
    }
}

impl Server for Limiter {
    fn answer(&mut self, _: u64, now: Seconds, rng: &mut SmallRng) -> Reply {
        let rate = self.rates.iter().rfind(|(from, _)| *from <= now).unwrap().1;
        let (left, reset) = self.admit(rate, now + self.phase);
        let status = if left >= 1.0 { StatusCode::OK } else { StatusCode::TOO_MANY_REQUESTS };
        let mut reply = Reply::new(status, self.latency * rng.random_range(0.7..1.3));
        let mut tell = |name, value: f64| reply.headers.insert(name, (value.ceil() as u64).into());
        if left < 1.0 && matches!(self.hints, Hints::RetryAfter | Hints::Quota) {
            tell("retry-after", reset);
        }
        if matches!(self.hints, Hints::Quota | Hints::EpochQuota) {
            tell("x-ratelimit-remaining", (left - 1.0).max(0.0));
            let from = if self.hints == Hints::Quota { 0.0 } else { EPOCH + now };
            tell("x-ratelimit-reset", from + reset);
        }
        reply
    }
}
