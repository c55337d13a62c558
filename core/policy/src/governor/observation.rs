//! Passes the end of each attempt to the parts of the governor that learn from it.

use super::bucket::{Bucket, highest_cost};
use super::hold::{Cause, Hold};
use super::pace::Sample;
use super::{Answer, Governor, Observation, Role, SHORT_WAIT, Successes};
use crate::Seconds;

/// A quota that is renewed this soon is a rate limit, and spending it starts a pace.
const LONGEST_PACED_QUOTA: Seconds = 10.0;
/// `steadycall status` shows no more of an operation's name.
const LONGEST_LABEL: usize = 48;

impl Governor {
    /// Takes in how an attempt ended. Returns whether a shared pace now spaces this call's retry
    /// from other calls, so that it needs no backoff of its own.
    pub fn observe(&mut self, observation: &Observation, now: Seconds) -> bool {
        let Observation { caller, feedback, permit, .. } = *observation;
        let is_alone = self.touch(caller, observation.age, now);
        let sent_at = now - observation.took;
        let mut was_probe = false;
        match permit.serial {
            Some(serial) => was_probe = self.concurrency.ended(serial, feedback.answer, now),
            None => self.sent = self.sent.saturating_add(1),
        }
        let operation = self.operations.entry(caller.operation, now);
        if let Some(label) = &observation.label {
            operation.label = Some(label[..label.floor_char_boundary(LONGEST_LABEL)].to_owned());
        }
        if let Some(cost) = feedback.cost {
            operation.highest_cost = Some(highest_cost(operation.highest_cost, cost));
            let sent_since = permit.serial.map_or(0, |serial| self.sent.saturating_sub(serial));
            self.bucket = Some(Bucket::after(self.bucket, cost, sent_since as f64, now));
        }
        match feedback.answer {
            Answer::Nothing => return false,
            Answer::Failed => self.breakers.failed(observation, sent_at, now),
            Answer::Served | Answer::Throttled => self.breakers.answered(observation),
        }
        let is_throttled = feedback.answer == Answer::Throttled;
        // If the bucket explains a throttle, there is nothing else to learn from it.
        if is_throttled && feedback.cost.is_some_and(|cost| cost.wait() > 0.0) {
            return false;
        }
        let operation = self.operations.entry(caller.operation, now);
        if is_throttled {
            operation.count_throttle(now);
        }
        let has_spent_quota = feedback.quota_resets_in.is_some();
        if is_throttled || has_spent_quota || feedback.stated_wait.is_some() {
            operation.count_pushback(caller.request, has_spent_quota, now);
        }
        // A call that went round the pace says nothing about it.
        let went_round =
            operation.pacer.rate().is_some() && operation.concerns_only_others(caller.request);
        let began_hold = self.update_holds(observation, sent_at, now);
        if feedback.has_reply && !was_probe && !went_round {
            self.update_paces(observation, began_hold, sent_at, now);
        }
        let own_pacer = &self.operations.entry(caller.operation, now).pacer;
        let is_paced = own_pacer.is_at_limit() || self.pacer.is_at_limit();
        is_throttled && !is_alone && (is_paced || self.concurrency.is_confirmed())
    }

    pub fn observe_successes(&mut self, successes: Successes, now: Seconds) {
        self.forget_old_state(now);
        let Successes { operation, count, age } = successes;
        let operation = self.operations.entry(operation, now);
        operation.count_served(count, now - age);
        operation.pacer.observe_successes(count, now - age);
        self.pacer.observe_successes(count, now - age);
        self.sent = self.sent.saturating_add(count);
        self.last_held = None;
    }

    /// Returns whether the reply holds other calls.
    fn update_holds(&mut self, observation: &Observation, sent_at: Seconds, now: Seconds) -> bool {
        let Observation { caller, feedback, .. } = *observation;
        let operation = self.operations.entry(caller.operation, now);
        if feedback.answer == Answer::Served {
            operation.count_served(1, sent_at);
            operation.holds.served(sent_at, now);
            self.last_held = None;
        }
        if feedback.answer == Answer::Failed && feedback.stated_wait.is_none() {
            operation.holds.failed(caller.id);
        }
        // A pace that has a queue does better than a reset that has been rounded up.
        let is_paced = operation.pacer.waiting() > 0;
        if let Some(reset) = feedback.quota_resets_in
            && !(is_paced && reset <= SHORT_WAIT)
        {
            let wait = feedback.stated_wait.unwrap_or(reset);
            operation.holds.start(Hold::new(wait, Cause::SpentQuota, now), now);
            return true;
        }
        let Some(wait) = feedback.stated_wait else { return false };
        if !operation.holds.count_stated_wait(caller.id) && !feedback.wait_is_for_all {
            return false;
        }
        let cause = if feedback.wait_is_for_all { Cause::Profile } else { Cause::StatedWait };
        operation.holds.start(Hold::new(wait, cause, now), now);

        // A declared rate is one limit for the whole service, so a throttle is about that.
        let is_declared = caller.gap.is_some() && feedback.answer == Answer::Throttled;
        let other = self.last_held.replace(caller.operation).filter(|id| *id != caller.operation);
        let other_wait =
            other.and_then(|id| Some(self.operations.get(id)?.holds.active(now)?.until));
        let hold = if feedback.wait_is_for_all || is_declared {
            Hold::new(wait, cause, now)
        } else if let Some(until) = other_wait {
            Hold::new(wait.min(until - now), Cause::OtherOperations, now)
        } else {
            return true;
        };
        if self.hold.is_none_or(|current| current.until < hold.until) {
            self.hold = Some(hold);
        }
        true
    }

    /// Learns the paces from a success or a throttle.
    fn update_paces(
        &mut self,
        observation: &Observation,
        began_hold: bool,
        sent_at: Seconds,
        now: Seconds,
    ) {
        let Observation { caller, feedback, permit, .. } = *observation;
        let is_refused = feedback.answer == Answer::Throttled;
        let spent_quota =
            feedback.quota_resets_in.is_some_and(|reset| reset <= LONGEST_PACED_QUOTA);
        let sample = Sample {
            is_refused,
            spent_quota,
            began_hold: began_hold && feedback.answer != Answer::Failed,
            stated_wait: feedback.stated_wait.or(feedback.quota_resets_in).unwrap_or(0.0),
            was_delayed: permit.was_delayed,
            is_bulk_retry: caller.role != Role::Single
                && observation.previous == Some(Answer::Throttled),
            sent_at,
        };
        let operation = self.operations.entry(caller.operation, now);
        // An operation that is refused whatever it does says nothing about the others.
        let is_member = !operation.pacer.is_closed();
        // Pushback counts against the service if the previous one was another operation's, and
        // otherwise against its own operation.
        let mut is_shared = false;
        if (is_refused || spent_quota) && is_member {
            is_shared = self
                .last_throttled
                .replace(caller.operation)
                .is_some_and(|id| id != caller.operation);
            operation.count_throttle(now);
        }
        let plain = Sample { spent_quota: false, began_hold: false, ..sample };
        if !is_shared || operation.pacer.is_closed() {
            operation.pacer.observe(sample, now);
        } else if !is_refused {
            operation.pacer.observe(plain, now);
        }
        let was_closed = self.pacer.is_closed();
        if !is_refused && !operation.was_throttled_lately(now) {
            self.pacer.observe_successes(1, sent_at);
        } else if is_shared || (was_closed && is_member) {
            self.pacer.observe(sample, now);
        } else if !is_refused {
            self.pacer.observe(plain, now);
        }
        if was_closed && !self.pacer.is_closed() {
            for operation in self.operations.iter_mut() {
                operation.pacer.shorten_pause();
            }
        }
    }
}
