//! When a call is tried again, and when it gives up.
//!
//! The driver asks [`RetryMachine::next`] what to do, does it, and reports what happened. A success
//! simply ends the call, so the machine hears only of failures.

use rand::Rng;

use super::governed::Governed;
use crate::{Backoff, Class, Effect, Failure, History, Jitter, Outcome, Seconds, StatedWait, Stop};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    pub max_attempts: u32,
    /// For each attempt.
    pub timeout: Seconds,
    /// For the whole call.
    pub deadline: Seconds,
    /// How long a write in doubt may still be running.
    pub settle: Seconds,
    pub backoff: Backoff,
}

impl Limits {
    /// What a client has when no option is given.
    pub const DEFAULT: Self = Self {
        max_attempts: 5,
        timeout: 30.0,
        deadline: 300.0,
        settle: 30.0,
        backoff: Backoff { base_delay: 1.0, max_delay: 30.0, jitter: Jitter::Up },
    };
}

/// What repeating the request could do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Safety {
    Read,
    Write { protection: Option<Protection>, can_reconcile: bool },
}

/// The service will recognise this write's repeat.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Protection {
    pub key_lifetime: Seconds,
    /// A key that we invented would differ if the caller made the call anew.
    pub callers_key: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    /// Give [`RetryMachine::admission_request`] to the governor, and its answer to
    /// [`RetryMachine::handle_admission`].
    RequestAdmission,
    /// Send now; report a failure with [`RetryMachine::failed`].
    Send {
        timeout: Seconds,
    },
    /// Ask again at this instant.
    WaitUntil(Seconds),
    /// Run the caller's look-up; unless it finds the write, report with [`RetryMachine::looked_up`].
    Reconcile,
    Finish(Stop),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Phase {
    Send {
        at: Seconds,
    },
    Reconcile {
        at: Seconds,
    },
    LookingUp {
        asked_at: Seconds,
    },
    /// The call is over, unless this look-up finds the write.
    LastLookup(Stop),
    Finished(Stop),
}

#[derive(Clone, Debug)]
pub struct RetryMachine {
    pub(super) limits: Limits,
    safety: Safety,
    pub(super) deadline: Seconds,
    pub(super) phase: Phase,
    pub(super) attempts: u32,
    /// Attempts that the breaker or the retry budget did not allow.
    pub(super) skipped: u32,
    /// None for a call without a governor.
    pub(super) governed: Option<Governed>,
    outcome: Outcome,
    history: History,
    /// Whether the last attempt set the history's `first_sent`.
    starts_key_life: bool,
    last_partial: Option<u64>,
    /// Whether the look-up has run since the last attempt.
    has_looked_up: bool,
    /// The earliest time for another attempt, and the wait that gave it.
    resume_at: Seconds,
    pub(super) retry_after: Option<Seconds>,
}

impl RetryMachine {
    pub fn new(limits: Limits, safety: Safety, now: Seconds) -> Self {
        Self {
            limits,
            safety,
            deadline: now + limits.deadline,
            phase: Phase::Send { at: now },
            attempts: 0,
            skipped: 0,
            governed: None,
            outcome: Outcome::NotApplied,
            history: History::default(),
            starts_key_life: false,
            last_partial: None,
            has_looked_up: false,
            resume_at: now,
            retry_after: None,
        }
    }

    /// Takes over a write from whoever tried it last, under the protection that it had then.
    pub fn resume(&mut self, history: History, protection: Option<Protection>, now: Seconds) {
        if let Safety::Write { can_reconcile, .. } = self.safety {
            self.safety = Safety::Write { protection, can_reconcile };
            (self.history, self.outcome) = (history, history.outcome());
            self.phase = Phase::Send { at: now };
        }
    }

    pub fn history(&self) -> History {
        self.history
    }

    pub fn next(&mut self, now: Seconds) -> Action {
        self.extend_deadline(now);
        match self.phase {
            Phase::Finished(stop) if self.owes_lookup() => {
                self.phase = Phase::LastLookup(stop);
                Action::Reconcile
            }
            Phase::Finished(stop) => Action::Finish(stop),
            Phase::LookingUp { .. } | Phase::LastLookup(_) => Action::Reconcile,
            Phase::Send { at } | Phase::Reconcile { at } if at.max(now) >= self.deadline => {
                self.phase = Phase::Finished(Stop::OutOfTime);
                self.next(now)
            }
            Phase::Send { at } | Phase::Reconcile { at } if at > now => Action::WaitUntil(at),
            Phase::Reconcile { .. } => {
                self.phase = Phase::LookingUp { asked_at: now };
                Action::Reconcile
            }
            // The driver woke late, and the key died meanwhile.
            Phase::Send { .. } if self.could_write_twice(now) => {
                self.phase = self.reconcile_at(now);
                self.next(now)
            }
            Phase::Send { .. }
                if !self.governed.as_mut().is_none_or(|own| own.take_admission(now)) =>
            {
                Action::RequestAdmission
            }
            Phase::Send { .. } => {
                self.attempts += 1;
                self.has_looked_up = false;
                self.starts_key_life = self.history.first_sent.is_none();
                self.history.first_sent.get_or_insert(now);
                Action::Send { timeout: self.limits.timeout.min(self.deadline - now) }
            }
        }
    }

    /// Takes in the failure of the attempt that just ended.
    pub fn failed(&mut self, failure: &Failure, now: Seconds, rng: &mut impl Rng) {
        let repeated = self.record(failure.effect, now);
        // An attempt that never left starts no key's life, however long the outage.
        if failure.effect == Effect::Unsent && self.starts_key_life {
            self.history.first_sent = None;
        }
        let backoff = self.limits.backoff.wait(self.attempts + self.skipped, rng);
        let attempts_left = self.limits.max_attempts.saturating_sub(self.attempts + self.skipped);
        let backoff = match &mut self.governed {
            Some(own) => own.backoff_after(failure, backoff, attempts_left),
            None => backoff,
        };
        let wait = match failure.wait {
            Some(StatedWait::Exactly(stated)) => stated,
            Some(StatedWait::AtLeast(floor)) => backoff.max(floor),
            None => backoff,
        };
        let stated = failure.wait.map(StatedWait::seconds);
        self.resume_at = now + wait;
        self.retry_after = stated;
        self.phase = if failure.class == Class::Final {
            Phase::Finished(Stop::Final)
        } else if failure.class != Class::InProgress
            && self.is_write()
            && (failure.replayed || repeated)
        {
            Phase::Finished(Stop::Replayed)
        } else if !self.could_write_twice(self.resume_at) {
            self.retry_after = Some(wait);
            self.send_again()
        } else if failure.class == Class::InProgress {
            Phase::Finished(Stop::Unprotected)
        } else {
            self.reconcile_at(now + stated.unwrap_or(0.0))
        };
    }

    /// Takes in an attempt whose token was refused, when another token is to be had. The next
    /// attempt is an extra one, and needs no wait, but it must be as safe as any other.
    pub fn token_expired(&mut self, failure: &Failure, now: Seconds) {
        self.record(failure.effect, now);
        self.limits.max_attempts = self.limits.max_attempts.saturating_add(1);
        self.resume_at = now;
        self.phase =
            if self.could_write_twice(now) { self.reconcile_at(now) } else { self.send_again() };
    }

    /// Ends the call for a reason of the driver's.
    pub fn interrupt(&mut self) {
        self.phase = Phase::Finished(Stop::Interrupted);
    }

    /// Takes in a look-up that did not find the write.
    pub fn looked_up(&mut self, absent: bool) {
        self.has_looked_up = true;
        if let Phase::LastLookup(stop) = self.phase {
            self.phase = Phase::Finished(stop);
        }
        let (Phase::LookingUp { asked_at }, Some(doubt_since)) =
            (self.phase, self.history.doubt_since)
        else {
            return;
        };
        let settled_at = doubt_since + self.limits.settle;
        self.phase = if !absent {
            Phase::Finished(Stop::Undecided)
        } else if !self.has_attempts_left() {
            Phase::Finished(Stop::OutOfAttempts)
        } else if asked_at < settled_at {
            Phase::Reconcile { at: settled_at }
        } else {
            self.history.doubt_since = None;
            Phase::Send { at: self.resume_at }
        };
    }

    pub fn limits(&self) -> Limits {
        self.limits
    }

    pub fn deadline(&self) -> Seconds {
        self.deadline
    }

    pub fn attempts(&self) -> u32 {
        self.attempts
    }

    /// The wait before the next attempt, if one is planned.
    pub fn planned_wait(&self, now: Seconds) -> Option<Seconds> {
        matches!(self.phase, Phase::Send { at } if at < self.deadline)
            .then(|| (self.resume_at - now).max(0.0))
    }

    /// A read has none.
    pub fn outcome(&self) -> Option<Outcome> {
        self.is_write().then_some(self.outcome)
    }

    /// How long to leave the service alone before making the call anew.
    pub fn retry_after(&self) -> Option<Seconds> {
        self.retry_after
    }

    /// False when making the same call anew, after `retry_after`, could write twice.
    pub fn safe_to_repeat(&self, now: Seconds) -> bool {
        self.outcome == Outcome::NotApplied
            || self
                .protection_at(now + self.retry_after.unwrap_or(0.0))
                .is_some_and(|protection| protection.callers_key)
    }

    /// Returns whether this is the same partial answer as before.
    fn record(&mut self, effect: Effect, now: Seconds) -> bool {
        let (outcome, fingerprint) = match effect {
            _ if !self.is_write() => return false,
            Effect::Unsent | Effect::None => return false,
            Effect::Unknown => (Outcome::Unknown, None),
            Effect::Partial { fingerprint } => (Outcome::Partial, Some(fingerprint)),
        };
        self.outcome = self.outcome.max(outcome);
        self.history.doubt_since = Some(now);
        self.history.partial |= outcome == Outcome::Partial;
        fingerprint.is_some_and(|print| self.last_partial.replace(print) == Some(print))
    }

    fn send_again(&self) -> Phase {
        if self.has_attempts_left() {
            Phase::Send { at: self.resume_at }
        } else {
            Phase::Finished(Stop::OutOfAttempts)
        }
    }

    fn reconcile_at(&self, at: Seconds) -> Phase {
        let waits_after_last = !self.has_attempts_left() && Some(at) > self.history.doubt_since;
        // Part of a partial write exists, so no look-up can make its repeat safe.
        if !self.can_reconcile() || self.outcome == Outcome::Partial {
            Phase::Finished(Stop::Unprotected)
        } else if waits_after_last {
            Phase::Finished(Stop::OutOfAttempts)
        } else {
            Phase::Reconcile { at }
        }
    }

    /// No call ends `unknown` before the look-up has had a chance to find the write.
    fn owes_lookup(&self) -> bool {
        self.outcome == Outcome::Unknown && self.can_reconcile() && !self.has_looked_up
    }

    fn can_reconcile(&self) -> bool {
        matches!(self.safety, Safety::Write { can_reconcile: true, .. })
    }

    /// Moves the deadline on by a wait that does not count.
    fn extend_deadline(&mut self, now: Seconds) {
        let Phase::Send { at } = self.phase else { return };
        if let Some(own) = &mut self.governed
            && let Some(since) = own.paused_at
        {
            self.deadline += at.max(now) - since;
            own.paused_at = (at > now).then_some(at);
        }
    }

    pub(super) fn has_attempts_left(&self) -> bool {
        self.attempts + self.skipped < self.limits.max_attempts
    }

    fn is_write(&self) -> bool {
        self.safety != Safety::Read
    }

    fn could_write_twice(&self, at: Seconds) -> bool {
        self.history.doubt_since.is_some() && self.protection_at(at).is_none()
    }

    fn protection_at(&self, at: Seconds) -> Option<Protection> {
        let Safety::Write { protection, .. } = self.safety else { return None };
        protection.filter(|protection| self.history.key_lives(protection.key_lifetime, at))
    }
}
