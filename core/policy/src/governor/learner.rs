//! Finds the rate that a service allows, without knowing what kind of limiter it has.
//!
//! Time is cut into cycles, each ending when the service admits a call again after pushing back.
//! What it admitted over a cycle is a rate that it allows; the pace at which it pushed back is one
//! that it does not. The next cycle starts from the first, slows as it nears the second, and
//! gathers speed again beyond it, in case the limit has risen.
//!
//! The figures here, in `pace` and in `gauge` were fitted in the simulator, over a spread of
//! limiters. `lab/tests/learning.rs` shows what a change to one does.

use serde::{Deserialize, Serialize};

use super::descent::Descent;
use super::gauge::Gauge;
use super::messages::AMPLE_QUOTA;
use super::pace::{FASTEST, Measure, Pace};
use super::{Answer, EXPIRY, News, Pass};
use crate::Seconds;

const LONGEST_PAUSE: Seconds = 5.0;
/// Only a reply can tell that a quota has been renewed, so braking never stops calls for long.
const LONGEST_BRAKED_GAP: Seconds = 0.12;
/// A longer silence is the callers', and says nothing of the limit.
const IDLE: Seconds = 1.0;
const LONGEST_CYCLE: Seconds = 120.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Learner {
    pace: Option<Pace>,
    cycle: Cycle,
    blockage: Option<Blockage>,
    /// None while there is no quota, or an ample one and no pace.
    gauge: Option<Gauge>,
    descent: Descent,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Cycle {
    since: Seconds,
    /// The number of its first attempt.
    serial: u64,
    refused: u64,
}

/// From the service's first pushback until it admits a call again.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Blockage {
    since: Seconds,
    /// When we last heard that it still stands.
    heard_at: Seconds,
    pause: Seconds,
}

/// An attempt that has ended.
#[derive(Clone, Copy)]
pub(super) struct Sent {
    pub pass: Pass,
    pub at: Seconds,
    pub serial: u64,
    /// How many have left since, which its reply could not count.
    pub followed_by: u64,
}

impl Learner {
    pub fn rate(&self) -> Option<f64> {
        self.pace.map(|pace| pace.rate)
    }

    /// The gap between calls, and the instant before which none should leave.
    /// A call on its last attempt lets others do the probing.
    pub fn spacing(&self, is_last: bool) -> (Seconds, Seconds) {
        let gap = self.rate().map_or(0.0, f64::recip);
        match self.blockage {
            Some(blockage) => (gap, blockage.heard_at + blockage.pause + f64::from(is_last)),
            None => {
                ((gap * self.gauge.map_or(1.0, Gauge::brake)).min(gap.max(LONGEST_BRAKED_GAP)), 0.0)
            }
        }
    }

    pub fn is_calm(&self) -> bool {
        self.pace.is_none() && self.gauge.is_none()
    }

    /// Hears that attempts are leaving, after `sent` others and a silence.
    pub fn sending(&mut self, sent: u64, silence: Seconds, now: Seconds) {
        let gap = self.spacing(false).0;
        if self.blockage.is_some() {
            return;
        }
        if sent == 0 || (self.pace.is_none() && silence > IDLE) {
            self.cycle = Cycle { since: now, serial: sent + 1, refused: 0 };
        } else if silence > IDLE + gap {
            self.cycle.since += silence - gap;
        } else if now - self.cycle.since > LONGEST_CYCLE {
            let Cycle { since, serial, refused } = self.cycle;
            let (since, serial) = (since.midpoint(now), serial.midpoint(sent));
            self.cycle = Cycle { since, serial, refused: refused / 2 };
        }
    }

    /// Gives the time until a quota is renewed, if this reply shows that it is spent.
    pub fn learn(&mut self, news: &News, sent: Sent, now: Seconds) -> Option<Seconds> {
        if news.answer == Answer::Throttled || news.wait.is_some() {
            self.cycle.refused = self.cycle.refused.saturating_add(1);
            self.pushed_back(sent, news.wait.is_some(), now);
            return None;
        }
        if news.answer != Answer::Served {
            return None;
        }
        if self.blockage.is_some_and(|blockage| sent.at > blockage.heard_at) {
            self.reopen(sent, now);
        }
        let quota =
            news.quota.filter(|quota| quota.remaining <= AMPLE_QUOTA || self.pace.is_some());
        let (in_flight, rate) = (sent.followed_by as f64, self.rate().unwrap_or(FASTEST));
        self.gauge = quota.map(|quota| Gauge::after(self.gauge, quota, in_flight, rate));
        let is_paced = self.pace.is_some() && self.blockage.is_none();
        if let Some(pace) = self.pace.as_mut().filter(|_| is_paced && sent.pass.held_back) {
            pace.advance(self.gauge.and_then(Gauge::trend));
            pace.rate = pace.rate.max(self.gauge.map_or(0.0, Gauge::sure_rate));
        }
        // Some of those in flight may be counted already, which must not cost a long hold. And resets
        // are rounded up, so under a pace a short one may be over by the next turn.
        let spent = quota.filter(|quota| match quota.reset > 2.0 {
            true => quota.remaining < 1.0,
            false => !is_paced && quota.remaining - in_flight < 1.0 && quota.reset > 0.0,
        })?;
        self.pushed_back(sent, true, now);
        Some(spent.reset)
    }

    pub fn forget_the_old(&mut self, now: Seconds) {
        if self.pace.is_some_and(|pace| pace.rate > FASTEST || now - pace.set_at > EXPIRY) {
            *self = Self { cycle: self.cycle, ..Self::default() };
        }
    }

    fn pushed_back(&mut self, sent: Sent, stated: bool, now: Seconds) {
        match (&mut self.blockage, self.pace) {
            (Some(blockage), _) if sent.at <= blockage.heard_at => {}
            (Some(blockage), _) => {
                // Each refused probe costs its call an attempt, so the pauses grow quickly.
                let longest = (blockage.pause * 2.0 + 0.25).min(LONGEST_PAUSE);
                let pause = ((sent.at - blockage.since) * 3.0).max(0.035).min(longest);
                (blockage.pause, blockage.heard_at) = (if stated { 0.0 } else { pause }, now);
            }
            (None, Some(pace)) if sent.at < pace.set_at => {}
            (None, pace) => {
                self.pace = Some(Pace::retreat(pace, sent.pass.declared_gap.recip(), now));
                self.blockage = Some(Blockage { since: sent.at, heard_at: now, pause: 0.0 });
            }
        }
    }

    fn reopen(&mut self, Sent { at, serial, .. }: Sent, now: Seconds) {
        let (Some(blockage), Some(pace)) = (self.blockage.take(), &mut self.pace) else { return };
        let cycle = std::mem::replace(&mut self.cycle, Cycle { since: at, serial, refused: 0 });
        let measure = Measure {
            admitted: serial.saturating_sub(cycle.serial).saturating_sub(cycle.refused) as f64,
            open_for: blockage.since - cycle.since,
            blocked_for: at - blockage.since,
        };
        pace.reopen(&measure, now);
        if let Some(higher) = self.descent.try_higher(pace.rate, now) {
            pace.leap(higher);
        }
    }
}
