//! The part of a call's state machine that deals with its governor.

use rand::Rng;

use super::governed::Governed;
use super::machine::{Phase, RetryMachine};
use crate::governor::Answer;
use crate::{Admission, AdmissionRequest, Caller, Feedback, Observation, Reason, Seconds};

/// A call is not sent with less than this share of its deadline left, or less than its timeout if
/// that is shorter. A write that has no time for its reply would only end in doubt.
const RESERVED_SHARE: f64 = 0.1;

impl RetryMachine {
    /// Makes the call ask its governor before each attempt.
    pub fn governed(mut self, caller: Caller) -> Self {
        let began = self.deadline - self.limits.deadline;
        self.governed = Some(Governed { caller, began, ..Governed::default() });
        self
    }

    /// Why the governor is keeping the call from being sent, if it is.
    pub fn held_because(&self) -> Option<Reason> {
        self.governed.as_ref()?.reason
    }

    /// Whether it has failed twice, or has failed and is being kept from trying again.
    pub fn is_stuck(&self) -> bool {
        self.governed.as_ref().is_some_and(|own| {
            let is_barred = matches!(own.reason, Some(Reason::OpenBreaker | Reason::SpentBudget));
            own.previous == Some(Answer::Failed) && (is_barred || self.attempts >= 2)
        })
    }

    pub fn admission_request(&self, now: Seconds) -> AdmissionRequest {
        let own = self.governed.clone().unwrap_or_default();
        let reserve = self.limits.timeout.min(self.limits.deadline * RESERVED_SHARE);
        let attempts_used = self.attempts + self.skipped;
        AdmissionRequest {
            caller: own.caller,
            lookahead: 0.0,
            age: now - own.began,
            waited: own.waiting_since.map_or(0.0, |since| now - since),
            time_left: self.deadline - reserve - now,
            previous: own.previous,
            attempts_used,
            is_last_attempt: attempts_used + 1 >= self.limits.max_attempts,
            position: own.position,
        }
    }

    pub fn handle_admission(&mut self, admission: Admission, now: Seconds, rng: &mut impl Rng) {
        let (Some(own), Phase::Send { .. }) = (&mut self.governed, self.phase) else { return };
        let waiting_since = own.waiting_since.take();
        own.position = None;
        match admission {
            Admission::Granted { permit, delay } => {
                // A call that was spared attempts gets one back, to make up for a late recovery.
                if self.skipped > 0 && !own.has_had_attempt_back {
                    self.skipped -= 1;
                    own.has_had_attempt_back = true;
                }
                own.is_admitted = true;
                own.permit = permit;
                own.reason = None;
                if delay > 0.0 {
                    self.phase = Phase::Send { at: now + delay };
                }
            }
            Admission::Wait(wait) => {
                own.paused_at = wait.pauses_deadline.then_some(now);
                own.waiting_since = waiting_since.or(Some(now));
                own.position = wait.position;
                own.reason = Some(wait.reason);
                self.phase = Phase::Send { at: now + wait.ask_in };
            }
            Admission::Skip { reason, retry_after } => {
                own.reason = Some(reason);
                self.skipped += 1;
                self.retry_after = Some(retry_after);
                let at = now + self.limits.backoff.wait(self.attempts + self.skipped, rng);
                self.phase = if self.has_attempts_left() && at < self.deadline {
                    Phase::Send { at }
                } else {
                    Phase::Finished(reason.stop())
                };
            }
            Admission::Denied { reason, retry_after } => {
                own.reason = Some(reason);
                self.retry_after = Some(retry_after);
                self.phase = Phase::Finished(reason.stop());
            }
        }
    }

    /// For the governor, when an attempt ends: on a success, or before [`failed`](Self::failed).
    pub fn observation(&self, feedback: Feedback, now: Seconds) -> Observation {
        let Governed { caller, began, previous, permit, sent_at, .. } =
            self.governed.clone().unwrap_or_default();
        let (age, took) = (now - began, now - sent_at);
        Observation { caller, label: None, age, took, previous, permit, feedback }
    }

    /// Takes in what [`Governor::observe`](crate::Governor::observe) returned.
    pub fn set_paced(&mut self, is_paced: bool) {
        if let Some(own) = &mut self.governed {
            own.is_paced = is_paced;
        }
    }
}
