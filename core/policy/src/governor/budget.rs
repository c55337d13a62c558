//! Ties retries to successes, so that a half-broken service gets at most about twice its traffic.

use serde::{Deserialize, Serialize};

use crate::Seconds;

const FULL: f64 = 40.0;
const EARNED_BY_CALL: f64 = 0.1;
const EARNED_BY_SUCCESS: f64 = 0.5;
/// A quiet second restores a few, or callers who are all retrying could never earn any.
const QUIET: Seconds = 1.0;
const AFTER_QUIET: f64 = 4.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Budget {
    spent: f64,
}

impl Budget {
    pub fn allows(&mut self, quiet_for: Seconds) -> bool {
        if quiet_for >= QUIET {
            self.spent = self.spent.min(FULL - AFTER_QUIET);
        }
        self.left() > 0
    }

    pub fn sent(&mut self, first: bool, charged: bool) {
        self.earn(f64::from(first) * EARNED_BY_CALL - f64::from(charged));
    }

    /// A retry that succeeds is refunded, so that recovery gathers speed.
    pub fn served(&mut self, calls: u64, charged: bool) {
        self.earn(calls as f64 * EARNED_BY_SUCCESS + f64::from(charged));
    }

    pub fn left(&self) -> u64 {
        (FULL - self.spent) as u64
    }

    fn earn(&mut self, retries: f64) {
        self.spent = (self.spent - retries).clamp(0.0, FULL);
    }
}
