//! Follows a quota from reply to reply, so that the pace can bend before anything is refused.

use serde::{Deserialize, Serialize};

use crate::{Quota, Seconds};

/// A smaller quota is too coarse to steer by.
const SMALLEST: f64 = 16.0;
/// Over how many windows a trough is forgotten.
const MEMORY: f64 = 2.5;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Gauge {
    remaining: f64,
    /// The most that has been left, and the longest time to a reset.
    size: f64,
    window: Seconds,
    /// The least that has been left lately.
    trough: f64,
    in_flight: f64,
}

impl Gauge {
    pub fn after(earlier: Option<Self>, quota: Quota, in_flight: f64, rate: f64) -> Self {
        let Quota { remaining, reset } = quota;
        let size = earlier.map_or(remaining, |gauge| gauge.size.max(remaining));
        let window = earlier.map_or(1.0, |gauge| gauge.window).max(reset);
        let risen = earlier.map_or(0.0, |gauge| gauge.trough + size / (rate * window * MEMORY));
        Self { remaining, size, window, trough: remaining.min(risen), in_flight }
    }

    /// A rate that any kind of limiter would allow just now.
    pub fn sure_rate(self) -> f64 {
        0.9 * self.remaining / self.window
    }

    /// How much to stretch the gap, so that the last of the quota lasts until there is more.
    pub fn brake(self) -> f64 {
        // The reserve covers calls already on their way, and is a larger share of a small quota.
        let in_flight = (self.in_flight * 0.6).min(self.size * 0.2);
        let reserve = (self.size * 0.03).max((self.size * 0.125).sqrt()).max(in_flight);
        (reserve / (self.remaining + 1.0)).max(1.0).powi(3)
    }

    /// By what share the pace should change over a second; none if the quota is too small to tell.
    pub fn trend(self) -> Option<f64> {
        let each_window = match self.brake() {
            1.0 => 0.35 * (self.trough / self.size).powi(2),
            brake => -0.9 * brake.ln().min(5.0),
        };
        (self.size > SMALLEST).then_some(each_window / self.window)
    }
}
