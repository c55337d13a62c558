//! Estimates a rate limit from the rate at which the service admitted calls.

use serde::{Deserialize, Serialize};

use super::meter::Meter;
use crate::Seconds;

/// Each alarm puts the limit at least this far below the rate that raised it.
pub(super) const CUT: f64 = 0.1;
/// Alarms that come one after another cut deeper, up to this many times.
const MOST_CUTS_AT_ONCE: u32 = 3;
/// The first limit is never lower, so that a few refused calls cannot slow a service to a crawl.
const LOWEST_FIRST_LIMIT: f64 = 3.0;
/// Below this, nothing would be sent that could show a limit to be wrong.
const LOWEST_LIMIT: f64 = 1.0 / 60.0;
/// The admitted rate is measured over at least this long, to span several of a service's windows.
const MEASURED_OVER: Seconds = 5.0;
/// A shorter measure may be of one burst, and says little about the rate.
pub(super) const SHORTEST_MEASURE: Seconds = 1.5;
/// A measure of fewer calls may be mostly of the time that refused calls spent in backoff. A cut
/// that rests on one keeps at least this share of the limit.
const FEW_CALLS: f64 = 30.0;
const KEPT_AFTER_FEW_CALLS: f64 = 0.2;
/// A service that admitted this many calls before it first pushed back allows bursts.
const BURST: f64 = 8.0;
/// Such a service pushes back late, so its limit is at most this many times the admitted rate.
const MOST_ABOVE_ADMITTED: f64 = 1.35;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Limit {
    /// The rate at which the service is expected to refuse, in calls a second.
    rate: f64,
    /// The rate that it was last measured to admit.
    admitted: Option<f64>,
    /// Since the last estimate, and before that.
    pub meter: Meter,
    earlier: Meter,
    allows_bursts: bool,
    /// How many alarms in a row came before the rate was back at the limit.
    failed_cuts: u32,
}

/// What made the pace stop and estimate the limit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Alarm {
    /// Many calls were refused, after the service had admitted them for this long.
    First { open_for: Seconds },
    /// Some calls have been refused for a while, and a pace may or may not help.
    Trial,
    /// Refusals were back before the rate had reached the limit.
    BelowLimit,
    /// Refusals ended a climb, at this rate.
    AfterClimb { rate: f64 },
}

impl Limit {
    pub fn new(meter: Meter) -> Self {
        Self { rate: first_limit(meter.served, meter.busy_for), meter, ..Self::default() }
    }

    pub fn rate(&self) -> f64 {
        self.rate
    }

    pub fn admitted(&self) -> Option<f64> {
        self.admitted
    }

    pub fn allows_bursts(&self) -> bool {
        self.allows_bursts
    }

    pub fn keep_share(&mut self, share: f64) {
        self.rate = (self.rate * share).max(LOWEST_LIMIT);
        self.meter.served *= share;
        self.earlier.served *= share;
    }

    /// Makes a new estimate, once a call has been served again after the alarm. That call `took`
    /// so long, and `noise` is the share of calls that are refused at any rate.
    pub fn estimate(&mut self, alarm: Alarm, noise: f64, is_noisy: bool, took: Seconds) {
        let latest = self.meter.restart();
        self.earlier.keep_recent((MEASURED_OVER - latest.busy_for).max(0.0), 0.0);
        self.earlier = self.earlier.plus(latest);
        let admitted = self.earlier.rate();
        let is_failed_cut = alarm == Alarm::BelowLimit;
        self.failed_cuts = if is_failed_cut { self.failed_cuts.saturating_add(1) } else { 0 };
        let rate = match alarm {
            // It could have been an outage, so the time since the alarm is left out.
            Alarm::First { open_for } => {
                self.earlier = Meter::default();
                self.allows_bursts = latest.served >= BURST;
                first_limit(latest.served, open_for.max(took)) / (1.0 - noise)
            }
            Alarm::Trial => {
                self.allows_bursts = true;
                admitted
            }
            Alarm::BelowLimit => {
                let cuts = self.failed_cuts.min(MOST_CUTS_AT_ONCE);
                admitted.min(self.rate * (1.0 - CUT).powi(cuts as i32))
            }
            Alarm::AfterClimb { rate } if is_noisy => admitted.min(rate),
            Alarm::AfterClimb { rate } => {
                let most = if self.allows_bursts { admitted * MOST_ABOVE_ADMITTED } else { rate };
                (rate * (1.0 - CUT)).min(most).max(admitted.min(rate))
            }
        };
        let is_cut = matches!(alarm, Alarm::BelowLimit | Alarm::AfterClimb { .. });
        let is_guess = self.earlier.served < FEW_CALLS && self.earlier.busy_for < MEASURED_OVER;
        let least = if is_cut && is_guess { self.rate * KEPT_AFTER_FEW_CALLS } else { 0.0 };
        self.rate = rate.max(least).max(LOWEST_LIMIT);
        self.admitted = (self.earlier.busy_for >= SHORTEST_MEASURE).then_some(admitted);
    }
}

fn first_limit(served: f64, open_for: Seconds) -> f64 {
    ((served - 1.0) / open_for.max(f64::EPSILON)).max(LOWEST_FIRST_LIMIT)
}
