//! Passes a wait that the service stated to one call on to the other calls of that operation.
//!
//! Some services state a wait for one request only. So a hold that is costing a lot is tested with
//! one call, and ends if that call is served.

use serde::{Deserialize, Serialize};

use super::Reason;
use crate::Seconds;

/// The longest that one caller's stated wait holds the others. Then one of them asks again.
const LONGEST_HOLD: Seconds = 300.0;
/// How long the others wait for that call's answer.
const ANSWER_TIME: Seconds = 10.0;
/// A hold is tested when the waits that it has caused add up to this.
const COST_BEFORE_TEST: Seconds = 4.0;
/// Held calls are released this far apart, but within half of the hold's length.
const RELEASE_GAP: Seconds = 0.05;
/// Each needless hold doubles the refusals in a row that start the next, up to this many times.
const MOST_DOUBLINGS: u32 = 4;

/// Why calls are held, which decides whether the hold is tested.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Cause {
    /// The service stated a wait. The hold is tested when it has become expensive.
    StatedWait,
    /// Other operations were told to wait. The first call tests whether this one is affected.
    OtherOperations,
    /// The profile says that a stated wait is for all callers. It is not tested.
    Profile,
    /// It is not tested, because the service counts its quota exactly.
    SpentQuota,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Hold {
    pub since: Seconds,
    pub until: Seconds,
    pub cause: Cause,
    /// The service asked for longer, so only one call may go when the hold ends.
    is_shortened: bool,
    held_calls: u64,
    tests: u32,
    /// The call that makes the latest test. It may still have to wait for a pace.
    tester: Option<u64>,
}

/// One operation's hold, and what earlier holds have shown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Holds {
    current: Option<Hold>,
    /// How many different calls in a row have been told to wait, and the last of them.
    told_in_a_row: u32,
    last_told: u64,
    /// How many holds were ended by a call that was served.
    needless: u32,
    /// The waits caused since the last test.
    cost: Seconds,
}

/// What reason there is to think that a held call would be served.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    /// None, so the service's word is not doubted.
    Unproven,
    /// Its operation is usually served.
    UsuallyServed,
    /// Its operation has been served, and only a few other requests were told to wait.
    UnlikeThoseRefused,
}

/// A call that is held.
pub(super) struct Held {
    pub number: u64,
    pub reason: Reason,
    pub remaining: Seconds,
    /// How long the hold has lasted, if a test could end it at any moment.
    pub testable_for: Option<Seconds>,
    pub held_calls: u64,
}

impl Hold {
    pub fn new(wait: Seconds, cause: Cause, now: Seconds) -> Self {
        let (until, is_shortened) = (now + wait.min(LONGEST_HOLD), wait > LONGEST_HOLD);
        Self { since: now, until, cause, is_shortened, held_calls: 0, tests: 0, tester: None }
    }

    pub fn reason(&self) -> Reason {
        if self.cause == Cause::SpentQuota { Reason::SpentQuota } else { Reason::StatedWait }
    }

    /// When the held call with this number goes.
    fn release_time(&self, number: u64) -> Seconds {
        let gap = RELEASE_GAP.min((self.until - self.since) / 2.0 / self.held_calls.max(1) as f64);
        self.until + gap * number.min(self.held_calls) as f64
    }

    fn can_be_tested(&self) -> bool {
        matches!(self.cause, Cause::StatedWait | Cause::OtherOperations)
    }
}

impl Holds {
    pub fn active(&self, now: Seconds) -> Option<&Hold> {
        self.current.as_ref().filter(|hold| now < hold.until)
    }

    pub fn is_calm(&self, now: Seconds) -> bool {
        self.told_in_a_row == 0 && self.current.is_none_or(|hold| now >= hold.until)
    }

    pub fn held_calls(&self, now: Seconds) -> u64 {
        self.active(now).map_or(0, |hold| hold.held_calls)
    }

    /// Counts a call that was told to wait. Returns whether that is enough to hold the others.
    pub fn count_stated_wait(&mut self, call: u64) -> bool {
        if self.told_in_a_row == 0 || self.last_told != call {
            self.told_in_a_row = self.told_in_a_row.saturating_add(1);
        }
        self.last_told = call;
        self.told_in_a_row >= (2 << self.needless.min(MOST_DOUBLINGS)) - 1
    }

    /// Starts the hold, or extends the one that is in force.
    pub fn start(&mut self, new: Hold, now: Seconds) {
        match self.current.as_mut().filter(|hold| now < hold.until) {
            Some(hold) if hold.until < new.until => {
                hold.until = new.until;
                hold.cause = new.cause;
                hold.is_shortened = new.is_shortened;
            }
            Some(_) => {}
            None => self.current = Some(new),
        }
    }

    pub fn served(&mut self, sent_at: Seconds, now: Seconds) {
        self.told_in_a_row = 0;
        let Some(hold) = self.current.as_mut().filter(|hold| sent_at > hold.since) else { return };
        if now < hold.until && hold.tests > 0 {
            hold.until = now;
            hold.held_calls = 0;
            hold.is_shortened = false;
            if hold.cause == Cause::StatedWait {
                self.needless = self.needless.saturating_add(1);
            }
        }
    }

    /// A test that meets a fault has shown nothing, so another call may make it.
    pub fn failed(&mut self, call: u64) {
        if let Some(hold) = &mut self.current
            && hold.can_be_tested()
            && !hold.is_shortened
            && hold.tester.take_if(|tester| *tester == call).is_some()
        {
            hold.tests = hold.tests.saturating_sub(1);
        }
    }

    /// `number` is the call's, if it has been held already.
    pub fn check(
        &mut self,
        call: u64,
        number: Option<u64>,
        standing: Standing,
        now: Seconds,
    ) -> Result<(), Held> {
        let Some(hold) = &mut self.current else { return Ok(()) };
        if hold.tester == Some(call) {
            return Ok(());
        }
        if now >= hold.until && hold.is_shortened {
            hold.until = now + ANSWER_TIME;
            hold.tests = hold.tests.saturating_add(1);
            hold.tester = Some(call);
            return Ok(());
        }
        let is_doubtful = hold.can_be_tested()
            && (standing != Standing::Unproven || hold.cause == Cause::OtherOperations)
            && now < hold.until;
        if number.is_none() && now >= hold.until {
            return Ok(());
        }
        if number.is_none() {
            hold.held_calls = hold.held_calls.saturating_add(1);
            self.cost += hold.until - now;
        }
        let is_worth_testing =
            self.cost >= COST_BEFORE_TEST || hold.cause == Cause::OtherOperations;
        // The other tests may have gone to the very requests that are refused.
        let extra_tests = u32::from(standing == Standing::UnlikeThoseRefused);
        let has_tests_left = hold.tests <= self.needless.min(MOST_DOUBLINGS) + extra_tests;
        if is_doubtful && is_worth_testing && has_tests_left {
            self.cost = 0.0;
            hold.tests += 1;
            hold.tester = Some(call);
            return Ok(());
        }
        let number = number.unwrap_or(hold.held_calls);
        let remaining = hold.release_time(number) - now;
        if remaining <= 0.0 {
            return Ok(());
        }
        let (reason, held_calls) = (hold.reason(), hold.held_calls);
        let testable_for = hold.can_be_tested().then_some(now - hold.since);
        Err(Held { number, reason, remaining, testable_for, held_calls })
    }
}
