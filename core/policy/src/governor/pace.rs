//! A learned rate, and how it creeps up between one pushback and the next.

use serde::{Deserialize, Serialize};

use crate::Seconds;

/// Past this a pace holds nobody back.
pub(super) const FASTEST: f64 = 50_000.0;
/// Below this, nothing would be sent that could show a pace to be wrong.
const SLOWEST: f64 = 1.0 / 120.0;
/// Where the search starts when nothing is known.
const FIRST_GUESS: f64 = 4.0;
/// The share of a refused rate that is tried next.
const RETREAT: f64 = 0.93;
/// The share by which the rate creeps in one step, and the band around the ceiling in which it
/// does no more than that.
const CREEP: f64 = 0.025;
const NEAR: (f64, f64) = (-0.065, 0.01);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Pace {
    /// Calls a second.
    pub rate: f64,
    /// Pushback on calls that left before this is old news.
    pub set_at: Seconds,
    /// The rate at which the service is expected to push back.
    ceiling: f64,
    /// The rate of about a second ago: a limiter takes a while to feel a change.
    lately: f64,
    /// How long the last pushback lasted. The dearer it was, the later it is risked again.
    cost: Seconds,
    /// How many admitted calls all this rests on.
    evidence: f64,
}

/// What was seen from one reopening to the next.
pub(super) struct Measure {
    pub admitted: f64,
    pub open_for: Seconds,
    pub blocked_for: Seconds,
}

impl Pace {
    /// The pace to keep from the first pushback until the service admits a call again.
    pub fn retreat(refused: Option<Self>, declared: f64, now: Seconds) -> Self {
        let ceiling = refused
            .map_or(FASTEST, |pace| pace.rate.min(pace.lately * 1.015))
            .min(declared)
            .max(SLOWEST);
        let rate = if ceiling < FASTEST { ceiling * RETREAT } else { FIRST_GUESS };
        let evidence = refused.map_or(0.0, |pace| pace.evidence);
        Self { rate, set_at: now, ceiling, lately: rate, cost: 0.0, evidence }
    }

    pub fn reopen(&mut self, measure: &Measure, now: Seconds) {
        let Measure { admitted, open_for, blocked_for } = *measure;
        let is_first = self.ceiling == FASTEST;
        // After a long clean run the rate was only just too high, and the retreat is enough.
        if is_first || admitted < 90.0 || open_for < 3.0 * blocked_for {
            let measured = 0.98 * (admitted + 0.5) / (open_for + blocked_for).max(0.001);
            // A few calls around one long wait prove no slow limit, so the fall has a floor.
            let was_shut = blocked_for * self.ceiling > 3.0;
            let floor = self.ceiling * if was_shut { 0.45 } else { 0.8 };
            let floor = if self.evidence > 800.0 { floor } else { floor.min(FIRST_GUESS) };
            self.rate = measured.max(floor).min(self.ceiling * RETREAT);
            self.ceiling = self.ceiling.min(self.rate * (1.5 + 150.0 / (admitted + 1.0)));
        }
        self.evidence += admitted;
        (self.lately, self.cost, self.set_at) = (self.rate, blocked_for, now);
    }

    pub fn leap(&mut self, rate: f64) {
        (self.rate, self.ceiling, self.lately) = (rate, rate, rate);
    }

    /// Takes in a success that had to wait for its turn. `trend` is a quota's, if there is one.
    pub fn advance(&mut self, trend: Option<f64>) {
        let lag = (self.rate * 0.7 * self.cost.max(0.7)).min(self.evidence).max(2.0);
        self.lately *= (self.rate / self.lately).powf(lag.recip());
        if let Some(trend) = trend {
            self.rate = SLOWEST.max(self.rate * (trend / self.rate.max(7.0)).exp());
            return;
        }
        let distance = (self.rate / self.ceiling).ln();
        let stride = (NEAR.0 - distance).min(0.9).max((distance - NEAR.1).min(0.25)).max(0.0);
        self.rate *= 1.0 + CREEP / self.step(24.0, 7.5) + stride / self.step(13.0, 1.0);
    }

    /// The calls in one step of growth: enough that refusals stay rare, and enough for the
    /// limiter to answer, but few while little is known.
    fn step(&self, fewest: f64, costs: f64) -> f64 {
        fewest.max(self.rate * (self.cost * costs).max(0.75)).min(5.0 + self.evidence)
    }
}
