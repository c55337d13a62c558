//! Follows a quota from reply to reply, so that the pace can bend before anything is refused.

use serde::{Deserialize, Serialize};

use crate::{Quota, Seconds};

/// A smaller quota is too coarse to steer by.
const SMALLEST: f64 = 16.0;
/// How long a trough takes to be forgotten.
const MEMORY: Seconds = 1.5;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Gauge {
    remaining: f64,
    /// The most that has been left.
    size: f64,
    /// The least that has been left lately.
    trough: f64,
    in_flight: f64,
}

impl Gauge {
    pub fn after(earlier: Option<Self>, quota: Quota, in_flight: f64, rate: f64) -> Self {
        let remaining = quota.remaining;
        let size = earlier.map_or(remaining, |gauge| gauge.size.max(remaining));
        let risen = earlier.map_or(0.0, |gauge| gauge.trough + size / (rate * MEMORY));
        Self { remaining, size, trough: remaining.min(risen), in_flight }
    }

    /// How much to stretch the gap, so that the last of the quota lasts until there is more.
    pub fn brake(self) -> f64 {
        // The reserve covers calls already on their way, and is a larger share of a small quota.
        let in_flight = (self.in_flight * 0.4).min(self.size * 0.2);
        let reserve = (self.size * 0.03).max((self.size * 0.125).sqrt()).max(in_flight);
        (reserve / (self.remaining + 1.0)).max(1.0).powi(3)
    }

    /// By what share the pace should change over a second; none if the quota is too small to tell.
    pub fn trend(self) -> Option<f64> {
        (self.size > SMALLEST).then(|| match self.brake() {
            1.0 => 0.35 * (self.trough / self.size).powi(2),
            brake => -0.9 * brake.ln(),
        })
    }
}
