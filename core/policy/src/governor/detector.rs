//! Tells a limit from refusals that come at any rate, which the governor calls noise.
//!
//! It is a CUSUM test (Page, 1954). Each refusal adds to a score and each success takes from it,
//! by how much better a limit explains that answer than noise does.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Detector {
    score: f64,
}

#[derive(Clone, Copy)]
pub(super) struct Test {
    /// The share of calls that are refused at any rate.
    pub noise: f64,
    /// The share of the other calls that a limit is taken to refuse.
    pub excess: f64,
    /// Noise alone raises an alarm less than once in this many calls.
    pub calls_per_false_alarm: f64,
}

impl Detector {
    pub fn is_calm(self) -> bool {
        self.score == 0.0
    }

    /// Returns whether this answer raises an alarm.
    pub fn observe(&mut self, is_refused: bool, test: Test) -> bool {
        let Test { noise, excess, calls_per_false_alarm } = test;
        let likelihood = if is_refused { 1.0 + excess * (1.0 / noise - 1.0) } else { 1.0 - excess };
        self.score = (self.score + likelihood.ln()).max(0.0);
        let is_alarm = self.score > calls_per_false_alarm.ln();
        if is_alarm {
            self.score = 0.0;
        }
        is_alarm
    }
}

/// How many calls there were, and how many of them were refused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Counts {
    pub calls: f64,
    pub refused: f64,
}

impl Counts {
    pub fn of_one(is_refused: bool) -> Self {
        Self { calls: 1.0, refused: is_refused.into() }
    }

    pub fn share(self) -> f64 {
        self.refused / self.calls.max(1.0)
    }

    /// Adds `new`, and then scales down to at most `memory` calls.
    pub fn add(&mut self, new: Self, memory: f64) {
        let calls = self.calls + new.calls;
        let kept = (memory / calls).min(1.0);
        *self = Self { calls: calls * kept, refused: (self.refused + new.refused) * kept };
    }
}
