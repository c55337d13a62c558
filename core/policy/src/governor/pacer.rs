//! Decides when calls need a pace.

use serde::{Deserialize, Serialize};

use super::detector::{Counts, Detector, Test};
use super::limit::{Alarm, SHORTEST_MEASURE};
use super::meter::Meter;
use super::pace::{Pace, Sample};
use super::queue::WaitQueue;
use crate::Seconds;

/// A pace starts after seven refusals in a row, or more that are nearly so. A service that
/// refuses a third of its calls at random seldom does that.
const OVERLOAD: Test = Test { noise: 0.3, excess: 0.6, calls_per_false_alarm: 400.0 };
/// If fewer are refused, but more than this share of the last so many calls, a pace is tried.
const TRIAL_SHARE: f64 = 0.12;
const TRIAL_CALLS: f64 = 100.0;
/// One is also tried if nothing is sent for this long, after so many of those calls were refused.
const STALL: Seconds = 0.3;
const REFUSALS_BEFORE_STALL: f64 = 3.0;
/// The trial fails at so many refusals, and succeeds after so many calls.
const REFUSALS_TO_FAIL: f64 = 2.0;
const CALLS_TO_SUCCEED: f64 = 30.0;
/// There is at most one such trial in this time.
const TRIAL_INTERVAL: Seconds = 60.0;
/// The answers before a pace count as this many calls in its estimate of the noise.
const EARLIER_WEIGHT: f64 = 25.0;
/// Without a pace, the admitted rate is measured over this long, or this many calls.
const RECENT_SECONDS: Seconds = 2.0;
const RECENT_CALLS: f64 = 30.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Pacer {
    detector: Detector,
    recent: Counts,
    meter: Meter,
    next_trial: Seconds,
    next_stall_trial: Seconds,
    trial: Option<Counts>,
    /// The recent answers, without the latest run of refusals.
    settled: Counts,
    pace: Option<Box<Pace>>,
}

impl Pacer {
    /// The pace in calls a second, if there is one.
    pub fn rate(&self) -> Option<f64> {
        Some(1.0 / self.pace.as_ref()?.gap())
    }

    pub fn queue(&mut self) -> Option<&mut WaitQueue> {
        Some(&mut self.pace.as_mut()?.queue)
    }

    pub fn waiting(&self) -> u64 {
        self.pace.as_ref().map_or(0, |pace| pace.queue.length())
    }

    /// Whether no call has been served since the last alarm.
    pub fn is_closed(&self) -> bool {
        self.pace.as_ref().is_some_and(|pace| pace.is_closed())
    }

    /// Whether the pace is near a limit, so that it can stand in for a call's backoff.
    pub fn is_near_limit(&self) -> bool {
        self.pace.as_ref().is_some_and(|pace| !pace.is_limit_gone())
    }

    /// Whether refusals are best explained by a limit that has been measured.
    pub fn is_at_limit(&self) -> bool {
        self.pace.as_ref().is_some_and(|pace| !pace.is_limit_gone() && !pace.is_noisy())
    }

    pub fn is_calm(&self) -> bool {
        self.pace.is_none() && self.detector.is_calm()
    }

    pub fn drop_unused_pace(&mut self, now: Seconds) {
        self.pace.take_if(|pace| pace.is_unused(now));
    }

    /// Keeps this share of the pace, for when the other callers can no longer be seen.
    pub fn keep_share(&mut self, share: f64) {
        self.meter.served *= share;
        if let Some(pace) = &mut self.pace {
            pace.keep_share(share);
        }
    }

    pub fn observe_successes(&mut self, count: u64, at: Seconds) {
        if !self.is_near_limit() {
            self.measure(Counts { calls: count as f64, refused: 0.0 }, at);
        }
    }

    pub fn observe(&mut self, sample: Sample, now: Seconds) {
        let Some(pace) =
            self.pace.as_mut().filter(|pace| sample.was_delayed || !pace.is_limit_gone())
        else {
            return self.observe_unpaced(sample, now);
        };
        // However much noise the pace allows for, an overload is still an alarm.
        let is_overloaded = self.detector.observe(sample.is_refused, OVERLOAD);
        let is_current = pace.is_current(sample.sent_at);
        pace.observe(sample, is_overloaded, self.trial.is_some(), now);
        if pace.does_not_help() {
            pace.give_up();
        } else if let Some(trial) = self.trial.as_mut().filter(|_| is_current) {
            trial.add(Counts::of_one(sample.is_refused), f64::MAX);
            if trial.refused >= REFUSALS_TO_FAIL {
                self.trial = None;
                self.pace = None;
            } else if trial.calls >= CALLS_TO_SUCCEED {
                // The earlier refusals were a limit's, and not noise.
                pace.set_noise(*trial);
                self.trial = None;
            }
        }
    }

    pub fn shorten_pause(&mut self) {
        if let Some(pace) = &mut self.pace {
            pace.shorten_pause();
        }
    }

    fn observe_unpaced(&mut self, sample: Sample, now: Seconds) {
        if self.detector.is_calm() {
            self.settled = self.recent;
        }
        let is_stalled = self.ends_stall(sample) && now >= self.next_stall_trial;
        self.measure(Counts::of_one(sample.is_refused), sample.sent_at);
        let is_overloaded =
            self.detector.observe(sample.is_refused, OVERLOAD) || sample.spent_quota;
        if self.recent.calls < TRIAL_CALLS - 1.0 || self.recent.share() <= TRIAL_SHARE {
            self.next_trial = self.next_trial.max(now + RECENT_SECONDS);
        }
        let is_trial = is_stalled || (sample.is_refused && now >= self.next_trial);
        if !is_overloaded && !is_trial {
            return;
        }
        let mut meter = std::mem::take(&mut self.meter);
        // Calls that were sent together took at least a reply's time.
        meter.busy_for = meter.busy_for.max(now - sample.sent_at);
        // The earlier refusals are taken for noise, until the pace shows that they stop.
        let share = self.settled.refused / self.settled.calls.max(EARLIER_WEIGHT);
        let share = if meter.busy_for < SHORTEST_MEASURE { 0.0 } else { share.min(OVERLOAD.noise) };
        let noise = Counts { calls: EARLIER_WEIGHT, refused: EARLIER_WEIGHT * share };
        let alarm =
            if is_overloaded { Alarm::First { open_for: meter.busy_for } } else { Alarm::Trial };
        self.pace = Some(Box::new(Pace::new(alarm, meter, noise, now)));
        self.recent = Counts::default();
        self.trial = (!is_overloaded).then(Counts::default);
        self.detector = Detector::default();
        if !is_overloaded {
            self.next_trial = now + TRIAL_INTERVAL;
            self.next_stall_trial = self.next_trial;
        }
    }

    /// A fast batch may have few calls refused, and yet stand still while they all back off.
    fn ends_stall(&self, sample: Sample) -> bool {
        sample.is_bulk_retry
            && self.meter.last_sent.is_some_and(|last| sample.sent_at - last > STALL)
            && self.meter.busy_for >= SHORTEST_MEASURE
            && self.recent.calls >= TRIAL_CALLS - 1.0
            && self.recent.refused >= REFUSALS_BEFORE_STALL
    }

    fn measure(&mut self, counts: Counts, sent_at: Seconds) {
        self.recent.add(counts, TRIAL_CALLS);
        self.meter.advance(sent_at, RECENT_SECONDS);
        self.meter.served += counts.calls - counts.refused;
        self.meter.keep_recent(RECENT_SECONDS, RECENT_CALLS);
    }
}
