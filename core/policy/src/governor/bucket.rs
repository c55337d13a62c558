//! Follows a service's bucket of points, and lets a call go only when there is enough for it.
//!
//! A call's cost is known only from its reply. So each is charged the usual cost, and waits until
//! the dearest that was seen lately would fit. That wastes nothing: only a full bucket does.

use serde::{Deserialize, Serialize};

use crate::{Cost, Seconds};

/// What is kept of the usual cost, and of the dearest, with each reply.
const USUAL_KEPT: f64 = 0.95;
const DEAREST_KEPT: f64 = 0.9995;
/// Covers what has been forgotten of the dearest.
const MARGIN: f64 = 1.1;
/// Never waiting for a full bucket keeps it from spilling.
const FULLEST: f64 = 0.9;
/// No reading stops calls for longer, for only a reply can correct it.
const LONGEST_WAIT: Seconds = 60.0;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Bucket {
    level: f64,
    at: Seconds,
    maximum: f64,
    restore_rate: f64,
    usual: f64,
    dearest: f64,
    /// Calls that the last reading may not have counted.
    uncounted: f64,
}

impl Bucket {
    pub fn after(earlier: Option<Self>, cost: Cost, uncounted: f64, now: Seconds) -> Self {
        let Cost { available, maximum, restore_rate, .. } = cost;
        let requested = cost.requested.min(maximum);
        let usual =
            earlier.map_or(requested, |it| it.usual * USUAL_KEPT + requested * (1.0 - USUAL_KEPT));
        let dearest = earlier.map_or(0.0, |it| it.dearest * DEAREST_KEPT).max(requested).max(usual);
        let level = (available - uncounted * usual).max(-maximum);
        Self { level, at: now, maximum, restore_rate, usual, dearest, uncounted }
    }

    /// When there will be enough for one more call.
    pub fn opens(self) -> Seconds {
        let surprises = (self.dearest - self.usual) * self.uncounted.sqrt();
        let needed = (self.dearest * MARGIN + surprises).min(self.maximum * FULLEST);
        self.at + ((needed - self.level) / self.restore_rate).clamp(0.0, LONGEST_WAIT)
    }

    /// Keeps those who wait in their order, without slowing them.
    pub fn gap(self) -> Seconds {
        (self.usual / self.restore_rate / 8.0).min(0.1)
    }

    pub fn charge(&mut self, now: Seconds) {
        let restored = (now - self.at).max(0.0) * self.restore_rate;
        self.level = (self.level + restored).min(self.maximum) - self.usual;
        (self.at, self.uncounted) = (now, self.uncounted + 1.0);
    }
}
