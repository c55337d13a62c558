//! Measures the rate at which a service admits calls.

use serde::{Deserialize, Serialize};

use crate::Seconds;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Meter {
    pub served: f64,
    /// The time in which they were sent, without idle periods.
    pub busy_for: Seconds,
    pub last_sent: Option<Seconds>,
}

impl Meter {
    pub fn rate(self) -> f64 {
        self.served / self.busy_for.max(f64::EPSILON)
    }

    /// Counts the time since the previous call, up to `longest`. Any more was idle.
    pub fn advance(&mut self, sent_at: Seconds, longest: Seconds) {
        let last_sent = self.last_sent.unwrap_or(sent_at);
        self.busy_for += (sent_at - last_sent).max(0.0).min(longest);
        self.last_sent = Some(last_sent.max(sent_at));
    }

    /// Gives what has been measured, and starts again.
    pub fn restart(&mut self) -> Self {
        std::mem::replace(self, Self { last_sent: self.last_sent, ..Self::default() })
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            served: self.served + other.served,
            busy_for: self.busy_for + other.busy_for,
            ..self
        }
    }

    /// Forgets what is both older than `seconds` and beyond the last `calls`.
    pub fn keep_recent(&mut self, seconds: Seconds, calls: f64) {
        let kept = (seconds / self.busy_for).max(calls / self.served).min(1.0);
        self.served *= kept;
        self.busy_for *= kept;
    }
}
