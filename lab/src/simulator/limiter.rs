//! Models of the usual kinds of limiter.

use std::collections::VecDeque;

use http::StatusCode;
use steadycall_policy::Seconds;

use super::{EPOCH, Reply};

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    /// A token bucket, with the time that fills it.
    Bucket(Seconds),
    /// Windows of this length.
    Fixed(Seconds),
    Sliding(Seconds),
    /// So many calls at once, at any rate.
    Concurrent(usize),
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

#[derive(Clone, Debug)]
pub struct Limiter {
    pub shape: Shape,
    pub hints: Hints,
    /// Calls a second: from when, and how many.
    pub rates: Vec<(Seconds, f64)>,
    /// How far into a window, or a second, a run begins.
    pub phase: Seconds,
    /// When each call in the window was admitted, or when each call in flight ends.
    calls: VecDeque<Seconds>,
    /// What the bucket lacked, and when.
    drained: (f64, Seconds),
}

impl Limiter {
    pub fn new(shape: Shape, hints: Hints, rate: f64) -> Self {
        let rates = vec![(0.0, rate)];
        Self { shape, hints, rates, phase: 0.0, calls: VecDeque::new(), drained: (0.0, 0.0) }
    }

    /// Answers a call that takes `latency` if it is admitted.
    pub fn answer(&mut self, latency: Seconds, now: Seconds) -> Reply {
        let (left, reset) = self.admit(latency, now);
        let is_admitted = left >= 1.0;
        let status = if is_admitted { StatusCode::OK } else { StatusCode::TOO_MANY_REQUESTS };
        let mut reply = Reply::new(status, latency);
        let mut tell = |name, value: f64| reply.headers.insert(name, (value.ceil() as u64).into());
        if !is_admitted && matches!(self.hints, Hints::RetryAfter | Hints::Quota) {
            tell("retry-after", reset);
        }
        if matches!(self.hints, Hints::Quota | Hints::EpochQuota) {
            tell("x-ratelimit-remaining", (left - 1.0).max(0.0));
            let from = if self.hints == Hints::Quota { 0.0 } else { EPOCH + now };
            tell("x-ratelimit-reset", from + reset);
        }
        reply
    }

    /// Gives what is left before this call, and the time until there is more.
    fn admit(&mut self, latency: Seconds, now: Seconds) -> (f64, Seconds) {
        let rate = self.rates.iter().rfind(|(from, _)| *from <= now).map_or(0.0, |(_, rate)| *rate);
        let now = now + self.phase;
        let (period, since) = match self.shape {
            Shape::Concurrent(most) => {
                self.calls.retain(|end| *end > now);
                let left = most - self.calls.len();
                self.calls.extend((left > 0).then_some(now + latency));
                return (left as f64, latency);
            }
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
        while self.calls.pop_front_if(|at| *at < since).is_some() {}
        let left = (rate * period - self.calls.len() as f64).floor().max(0.0);
        self.calls.extend((left >= 1.0).then_some(now));
        let oldest = self.calls.front().filter(|_| matches!(self.shape, Shape::Sliding(_)));
        (left, oldest.unwrap_or(&since) + period - now)
    }
}
