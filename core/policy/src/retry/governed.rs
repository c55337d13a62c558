//! What a call remembers of its dealings with the governor.

use crate::governor::Answer;
use crate::{Caller, Failure, Permit, QueuePosition, Reason, Seconds};

#[derive(Clone, Debug, Default)]
pub(super) struct Governed {
    pub caller: Caller,
    pub began: Seconds,
    /// Since when the deadline has not been running.
    pub paused_at: Option<Seconds>,
    /// How the previous attempt ended.
    pub previous: Option<Answer>,
    pub waiting_since: Option<Seconds>,
    pub position: Option<QueuePosition>,
    /// Why the governor is keeping the call from being sent.
    pub reason: Option<Reason>,
    pub is_admitted: bool,
    pub permit: Permit,
    pub sent_at: Seconds,
    pub is_paced: bool,
    /// The backoffs that a shared pace has replaced.
    pub spared: Seconds,
    pub has_had_attempt_back: bool,
}

impl Governed {
    /// Uses up the call's admission, if it has one.
    pub fn take_admission(&mut self, now: Seconds) -> bool {
        self.sent_at = now;
        std::mem::take(&mut self.is_admitted)
    }

    /// Gives the backoff that the call should have, in place of its usual one.
    ///
    /// A shared pace spaces a throttled call's attempts, so it needs none. The backoffs that it is
    /// spared are added to its last, so that its attempts still outlast a long refusal.
    pub fn backoff_after(
        &mut self,
        failure: &Failure,
        usual: Seconds,
        attempts_left: u32,
    ) -> Seconds {
        self.previous = Some(Answer::of(failure));
        let is_paced = std::mem::take(&mut self.is_paced);
        if attempts_left == 1 {
            return usual + std::mem::take(&mut self.spared);
        }
        if is_paced && attempts_left > 1 {
            self.spared += usual;
            return 0.0;
        }
        usual
    }
}
