//! Notices when going slower does not help.
//!
//! A service that refuses one call in ten, whatever the rate, would drive the pace to nothing. So
//! after a long fall the pace leaps back up. A real limit shows itself again in a few refusals.

use serde::{Deserialize, Serialize};

use crate::Seconds;

/// The cycles in which a real limit is found.
const SETTLING: u32 = 4;
/// A fall to this share of the settled rate, over more cycles than that, is suspect.
const DEEP: f64 = 0.4;
/// A second such fall within this time is taken as proof, and the rate is then held up as long.
const SOON: Seconds = 120.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Descent {
    /// Since the last leap.
    cycles: u32,
    settled: f64,
    /// Since the rate was last near the settled one.
    cycles_below: u32,
    leapt_to: f64,
    suspect_until: Seconds,
    held_up_until: Seconds,
}

impl Descent {
    /// Takes the rate that a cycle ended with, and gives one to try in its place.
    pub fn try_higher(&mut self, rate: f64, now: Seconds) -> Option<f64> {
        if now < self.held_up_until {
            return Some(self.leapt_to.max(rate));
        }
        self.cycles = self.cycles.saturating_add(1);
        self.settled = if self.cycles <= SETTLING { rate } else { self.settled.max(rate) };
        self.cycles_below = if rate > 0.8 * self.settled { 0 } else { self.cycles_below + 1 };
        (rate < DEEP * self.settled && self.cycles_below > SETTLING).then(|| {
            let (leapt_to, held_up_until) = match now < self.suspect_until {
                true => ((8.0 * self.settled).max(2.0 * self.leapt_to), now + SOON),
                false => (1.5 * self.settled, now),
            };
            let suspect_until = held_up_until + SOON;
            *self = Self { leapt_to, suspect_until, held_up_until, ..Self::default() };
            leapt_to
        })
    }
}
