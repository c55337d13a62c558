//! Keeps calls just under a rate limit that the service has not stated.
//!
//! After an alarm, calls restart a little below the estimated limit. The rate then follows the
//! curve of TCP's CUBIC (RFC 9438): back to that limit, slowly past it, and then quickly, until
//! the next alarm. *Progress* along the curve is 0 after an alarm, and 1 at the limit.

use serde::{Deserialize, Serialize};

use super::detector::{Counts, Detector, Test};
use super::limit::{Alarm, CUT, Limit};
use super::meter::Meter;
use super::queue::WaitQueue;
use crate::Seconds;

/// The climb back to the limit takes at least so many calls and so many seconds. It is slower
/// each time that the limit is confirmed, so that refusals become rare.
const CLIMBS: [(f64, Seconds); 3] = [(12.0, 1.0), (24.0, 3.0), (48.0, 5.0)];
/// The progress at the limit; at 1.1 times, which is about where the last alarm came; at 1.8
/// times; and at 3.7 times.
const AT_LIMIT: f64 = 1.0;
const AT_LAST_ALARM: f64 = 2.0;
const LIMIT_HAS_RISEN: f64 = 3.0;
const LIMIT_IS_GONE: f64 = 4.0;
/// An estimate below this share of the previous one is a new limit, which is climbed to quickly.
const LIMIT_HAS_FALLEN: f64 = 0.6;
/// A pace is dropped when it has delayed no call for this long, or if its limit has been gone.
const UNUSED_FOR: Seconds = 120.0;
/// Of a longer time between calls, the rest is idle time, and is left out of the admitted rate.
const IDLE_AFTER: Seconds = 0.5;

/// A rate that has just passed the limit is taken to have this share refused.
const EXCESS: f64 = 0.2;
/// Noise alone should raise an alarm less than once in so many calls and so many seconds.
const FALSE_ALARMS: (f64, Seconds) = (120.0, 60.0);
/// Where the service has pushed back before, less evidence is enough.
const FALSE_ALARMS_AT_LAST_ALARM: (f64, Seconds) = (8.0, 1.0);
/// The noise is measured over this many calls, at up to this many times the admitted rate.
const NOISE_CALLS: f64 = 300.0;
const NOISE_RATE: f64 = 1.05;
/// It is taken to be at least this, so that one stray refusal is no alarm.
const LEAST_NOISE: f64 = 0.005;
/// With more noise than this, a limit cannot be told exactly, and every climb is quick.
const MUCH_NOISE: f64 = 0.08;
/// Such a pace is given up if its queue holds over so many calls and so many seconds.
const LONG_QUEUE: (f64, Seconds) = (16.0, 2.0);
/// Any pace with a queue this long is in doubt: it climbs quickly, and measures the noise again.
const VERY_LONG_QUEUE: (f64, Seconds) = (128.0, 20.0);
/// That climb takes so many calls and so many seconds, because the queue grows all the while.
const QUICK_CLIMB: (f64, Seconds) = (3.0, 0.25);

/// While every call is refused, they go this share of the time since the alarm apart.
const PAUSE_SHARE: f64 = 0.5;
const LONGEST_PAUSE: Seconds = 3.0;

/// One answer, as evidence about the rate.
#[derive(Clone, Copy)]
pub(super) struct Sample {
    pub is_refused: bool,
    /// The reply said that a quota is spent, which proves that there is a limit.
    pub spent_quota: bool,
    /// The reply made other calls wait, which is too expensive to repeat.
    pub began_hold: bool,
    pub stated_wait: Seconds,
    pub was_delayed: bool,
    /// It is a batch's or a worker's retry after a throttle.
    pub is_bulk_retry: bool,
    pub sent_at: Seconds,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Pace {
    limit: Limit,
    progress: f64,
    /// The progress at which the latest run of refusals began.
    calm_until: f64,
    /// How many climbs in a row have ended near the limit.
    confirmations: u32,
    /// Answers to calls that were sent before this say nothing about the present rate.
    changed_at: Seconds,
    last_used: Seconds,
    closure: Option<Closure>,
    /// How long the last closure lasted.
    closed_for: Seconds,
    detector: Detector,
    /// The answers at rates that the service is known to admit.
    noise: Counts,
    pub queue: WaitQueue,
}

/// The time from an alarm until a later call is served.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Closure {
    alarm: Alarm,
    /// The least time between calls, once one has been refused.
    pause: Seconds,
    /// Until when the service is known to stay closed.
    until: Seconds,
}

impl Pace {
    pub fn new(alarm: Alarm, meter: Meter, noise: Counts, now: Seconds) -> Self {
        let mut pace = Self { limit: Limit::new(meter), noise, ..Self::default() };
        pace.close(alarm, now);
        pace
    }

    pub fn gap(&self) -> Seconds {
        self.closure.map_or(0.0, |closure| closure.pause).max(1.0 / self.rate())
    }

    pub fn is_closed(&self) -> bool {
        self.closure.is_some()
    }

    pub fn shorten_pause(&mut self) {
        if let Some(closure) = &mut self.closure {
            closure.pause = closure.pause.min(f64::MIN_POSITIVE);
        }
    }

    /// Whether a call that was sent then went at the present rate.
    pub fn is_current(&self, sent_at: Seconds) -> bool {
        !self.is_closed() && sent_at >= self.changed_at
    }

    /// Whether calls are waiting for a pace that does not stop the refusals.
    pub fn does_not_help(&self) -> bool {
        self.is_queue_over(LONG_QUEUE)
            && self.is_noisy()
            && !self.is_closed()
            && !self.is_limit_gone()
    }

    pub fn give_up(&mut self) {
        self.progress = self.progress.max(LIMIT_IS_GONE);
    }

    pub fn is_limit_gone(&self) -> bool {
        self.progress >= LIMIT_IS_GONE
    }

    pub fn set_noise(&mut self, noise: Counts) {
        self.noise = noise;
    }

    pub fn is_noisy(&self) -> bool {
        self.noise.share() > MUCH_NOISE
    }

    pub fn is_unused(&self, now: Seconds) -> bool {
        let since = if self.is_limit_gone() { self.changed_at } else { self.last_used };
        now - since > UNUSED_FOR + 2.0 * self.gap()
    }

    pub fn keep_share(&mut self, share: f64) {
        self.limit.keep_share(share);
        self.queue = WaitQueue::default();
    }

    /// The rate does not climb during a trial.
    pub fn observe(&mut self, sample: Sample, is_overloaded: bool, is_trial: bool, now: Seconds) {
        let Sample { is_refused, was_delayed, sent_at, .. } = sample;
        self.limit.meter.advance(sent_at, if was_delayed { f64::MAX } else { self.idle_after() });
        if was_delayed {
            self.last_used = now;
        }
        match &mut self.closure {
            _ if sent_at < self.changed_at => {}
            Some(closure) if is_refused => {
                closure.pause = ((now - self.changed_at) * PAUSE_SHARE).min(LONGEST_PAUSE);
            }
            Some(_) => self.reopen(sent_at, now),
            None => {
                if self.is_alarm(sample) || is_overloaded {
                    self.cut(now);
                } else if was_delayed && !is_trial {
                    self.climb();
                }
            }
        }
        self.limit.meter.served += f64::from(!is_refused);
        if let Some(closure) = &mut self.closure {
            closure.until = closure.until.max(now + sample.stated_wait.max(closure.pause));
        }
    }

    fn rate(&self) -> f64 {
        self.limit.rate() * (1.0 + CUT * (self.progress - AT_LIMIT).powi(3))
    }

    /// How long after one call the next would have been sent, if any was waiting.
    fn idle_after(&self) -> Seconds {
        let closed_for = self
            .closure
            .zip(self.limit.meter.last_sent)
            .map_or(0.0, |(it, sent)| (it.until - sent).max(0.0) + IDLE_AFTER);
        closed_for + self.gap() + IDLE_AFTER
    }

    fn is_queue_over(&self, length: (f64, Seconds)) -> bool {
        self.queue.length() as f64 > calls_in(length, self.rate())
    }

    fn climb(&mut self) {
        if self.is_queue_over(VERY_LONG_QUEUE) {
            self.progress += 1.0 / calls_in(QUICK_CLIMB, self.rate());
            return;
        }
        let (calls, seconds) = CLIMBS[(self.confirmations as usize).min(CLIMBS.len() - 1)];
        // A service that stays closed for long makes each alarm expensive.
        let step = 1.0 / calls_in((calls, seconds * (1.0 + self.closed_for)), self.rate());
        // Far past the limit, the rate grows exponentially, in case the limit was far too low.
        let speed = ((self.progress - AT_LIMIT) / (LIMIT_IS_GONE - AT_LIMIT)).max(1.0);
        self.progress += step * speed;
    }

    fn is_alarm(&mut self, sample: Sample) -> bool {
        if self.detector.is_calm() {
            self.calm_until = self.progress;
        }
        let is_expected =
            self.confirmations > 0 && (AT_LAST_ALARM..LIMIT_HAS_RISEN).contains(&self.progress);
        let false_alarms = if is_expected { FALSE_ALARMS_AT_LAST_ALARM } else { FALSE_ALARMS };
        let test = Test {
            noise: self.noise.share().clamp(LEAST_NOISE, 1.0 - EXCESS),
            excess: EXCESS,
            calls_per_false_alarm: calls_in(false_alarms, self.limit.rate()),
        };
        let is_alarm = self.detector.observe(sample.is_refused, test);
        let admitted = self.limit.admitted();
        let is_in_doubt = self.is_queue_over(VERY_LONG_QUEUE) && self.progress < AT_LAST_ALARM;
        if is_in_doubt || admitted.is_some_and(|admitted| self.rate() < admitted * NOISE_RATE) {
            self.noise.add(Counts::of_one(sample.is_refused), NOISE_CALLS);
        }
        let is_past_limit = admitted.is_some() && !self.is_noisy() && self.progress > AT_LIMIT;
        // With a very long queue, one stray stated wait must not cut the pace again.
        let is_past_limit = is_past_limit && !self.is_queue_over(VERY_LONG_QUEUE);
        is_alarm || (sample.began_hold && (sample.spent_quota || is_past_limit))
    }

    fn cut(&mut self, now: Seconds) {
        self.progress = self.calm_until;
        if self.progress < AT_LIMIT {
            return self.close(Alarm::BelowLimit, now);
        }
        let has_risen = self.progress > LIMIT_HAS_RISEN && self.confirmations > 0;
        let is_confirmed = !has_risen && !self.is_noisy();
        self.confirmations = if is_confirmed { self.confirmations.saturating_add(1) } else { 0 };
        self.close(Alarm::AfterClimb { rate: self.rate() }, now);
    }

    fn close(&mut self, alarm: Alarm, now: Seconds) {
        self.closure = Some(Closure { alarm, pause: 0.0, until: now });
        self.progress = 0.0;
        self.detector = Detector::default();
        self.changed_at = now;
        self.last_used = now;
    }

    fn reopen(&mut self, sent_at: Seconds, now: Seconds) {
        let Some(Closure { alarm, pause, until }) = self.closure.take() else { return };
        let previous = self.limit.rate();
        self.limit.estimate(alarm, self.noise.share(), self.is_noisy(), now - sent_at);
        match alarm {
            // Calls were refused even at a pace, as in an outage. The backlog may go quickly.
            Alarm::First { .. } if pause > 0.0 && self.limit.allows_bursts() => {
                self.progress = LIMIT_HAS_RISEN;
            }
            Alarm::First { .. } | Alarm::Trial => {}
            Alarm::BelowLimit | Alarm::AfterClimb { .. } => {
                self.closed_for = sent_at.min(until + IDLE_AFTER) - self.changed_at;
            }
        }
        if alarm == Alarm::BelowLimit && self.limit.rate() < previous * LIMIT_HAS_FALLEN {
            self.confirmations = 0;
        }
        self.changed_at = now;
    }
}

/// So many calls, or as many as go in so many seconds, whichever is more.
fn calls_in((calls, seconds): (f64, Seconds), rate: f64) -> f64 {
    calls.max(seconds * rate)
}
