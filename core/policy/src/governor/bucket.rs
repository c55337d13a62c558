//! Follows a service's bucket of points, and lets a call go only when there are enough for it.
//!
//! A call's cost is known only from its reply. So each call is charged the usual cost, and waits
//! until the bucket has enough points for the most expensive recent call of its operation. That
//! wastes nothing, because points are lost only while the bucket is full.

use serde::{Deserialize, Serialize};

use crate::{Cost, Seconds};

/// The weight of each new cost in the usual one.
const USUAL_WEIGHT: f64 = 0.05;
/// How much of the highest cost is remembered after each reply.
const HIGHEST_KEPT: f64 = 0.9995;
/// Covers what has been forgotten of the highest cost.
const MARGIN: f64 = 1.1;
/// No call waits for more than this share of the bucket, so that it does not overflow.
const FULLEST: f64 = 0.9;
/// No reading stops calls for longer than this, because only a reply can correct it.
const LONGEST_WAIT: Seconds = 60.0;
/// Waiting calls go this many times as fast as points come back, which only keeps them in order.
const ORDERING_SPEED: f64 = 8.0;
const LONGEST_ORDERING_GAP: Seconds = 0.1;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Bucket {
    level: f64,
    at: Seconds,
    maximum: f64,
    restore_rate: f64,
    usual_cost: f64,
    highest_cost: f64,
    /// Calls that the last reading may not have counted.
    uncounted: f64,
}

/// The highest recent cost, after one more.
pub(super) fn highest_cost(earlier: Option<f64>, cost: Cost) -> f64 {
    earlier.map_or(0.0, |highest| highest * HIGHEST_KEPT).max(cost.requested.min(cost.maximum))
}

impl Bucket {
    pub fn after(earlier: Option<Self>, cost: Cost, uncounted: f64, now: Seconds) -> Self {
        let Cost { available, maximum, restore_rate, .. } = cost;
        let requested = cost.requested.min(maximum);
        let usual_cost = earlier
            .map_or(requested, |it| it.usual_cost + USUAL_WEIGHT * (requested - it.usual_cost));
        let highest_cost = highest_cost(earlier.map(|it| it.highest_cost), cost);
        let level = (available - uncounted * usual_cost).max(-maximum);
        Self { level, at: now, maximum, restore_rate, usual_cost, highest_cost, uncounted }
    }

    /// When there will be enough for one more call. `cost` is its operation's highest, if known.
    pub fn opens(self, cost: Option<f64>) -> Seconds {
        let uncertainty = (self.highest_cost - self.usual_cost).max(0.0) * self.uncounted.sqrt();
        let needed = cost.unwrap_or(self.highest_cost) * MARGIN + uncertainty;
        let missing = needed.min(self.maximum * FULLEST) - self.level;
        self.at + (missing / self.restore_rate).clamp(0.0, LONGEST_WAIT)
    }

    pub fn gap(self) -> Seconds {
        (self.usual_cost / self.restore_rate / ORDERING_SPEED).min(LONGEST_ORDERING_GAP)
    }

    pub fn charge(&mut self, now: Seconds) {
        let restored = (now - self.at).max(0.0) * self.restore_rate;
        self.level = (self.level + restored).min(self.maximum) - self.usual_cost;
        self.at = now;
        self.uncounted += 1.0;
    }
}
