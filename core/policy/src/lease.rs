//! A call's hold on its journal entry. Nothing is sent unless the entry is ours, and *armed*:
//! written as if the request had left and its reply had been lost.
//!
//! The journal has a clock of its own. So each [`History`] that passes between the two is by a
//! clock on which it is now zero.

use crate::Seconds;
use crate::history::History;
use crate::retry::{Action, Protection, RetryMachine};

/// A lease lasts this much longer than an attempt may.
const MARGIN: Seconds = 8.0;
/// An attempt begins only this soon after a renewal, so that it ends well inside the lease.
const FRESH_FOR: Seconds = MARGIN / 2.0;
/// During a longer wait the entry is disarmed, at the cost of two more commits. A crash then
/// leaves no doubt.
const LONGEST_ARMED_WAIT: Seconds = 0.25;
/// A caller asks again for an entry that another holds after this share of its wait so far.
const POLL_SHARE: f64 = 0.25;
const SHORTEST_POLL: Seconds = 0.005;
const LONGEST_POLL: Seconds = 0.25;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    /// It asks for the entry, and waits for the result even if another gets it.
    Caller,
    /// It starts with the entry, and gives up if another takes it.
    Worker,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum JournalRequest {
    /// Each needs a holder token of its own, because the journal may yet undo an earlier one.
    Acquire {
        number: u32,
    },
    Renew {
        known: History,
        arms: bool,
    },
    Release {
        known: History,
        attempts: u32,
        ending: Ending,
    },
}

/// How a lease ends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Succeeded,
    Refused,
    /// It could succeed after this long.
    Later(Seconds),
    Cancelled,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum JournalAnswer {
    Granted(Grant),
    /// Another holds the entry, or has taken it over.
    HeldElsewhere,
    /// The write was applied earlier, and its result is stored.
    Done,
    Denied(Denial),
    Renewed,
    /// `is_queued` says that a worker will send it.
    Released {
        is_queued: bool,
    },
    Failed {
        may_have_committed: bool,
        is_permanent: bool,
    },
}

/// A lease that has just begun.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grant {
    /// As it was before this lease.
    pub history: History,
    /// How long the service remembers the entry's key, if it does.
    pub key_lifetime: Option<Seconds>,
    pub is_armed: bool,
    pub earlier_attempts: u32,
}

/// Why a call may not have its entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Denial {
    /// It is finished or parked, or its id stands for another write.
    Closed,
    BehindGroup,
    TakenOver,
    JournalFailed {
        may_have_committed: bool,
    },
}

/// Why a write may yet be applied, whatever this call's own attempts did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    HeldElsewhere,
    BehindGroup,
    MayBeEnqueued,
    EndingNotRecorded,
    StillQueued,
}

#[derive(Clone, Debug)]
pub struct Lease {
    holder: Holder,
    duration: Seconds,
    created_at: Seconds,
    requests: u32,
    earlier_attempts: u32,
    state: State,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Wanted {
        ask_at: Seconds,
    },
    Acquiring {
        asked_at: Seconds,
    },
    Held(Hold),
    Renewing {
        hold: Hold,
        asked_at: Seconds,
        arms: bool,
    },
    Releasing,
    Released {
        is_queued: bool,
    },
    /// The journal failed, or another had taken the entry.
    NotReleased,
    /// The entry was done already.
    Replayed,
    Denied(Denial),
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Hold {
    since: Seconds,
    /// How many attempts had been made when the entry was armed, if it is.
    armed_after: Option<u32>,
}

/// What must happen before the retry machine's next action.
pub(crate) enum Precondition {
    Ask(JournalRequest),
    WaitUntil(Seconds),
}

impl Lease {
    /// How long a lease must last for attempts with this timeout.
    pub fn duration(timeout: Seconds) -> Seconds {
        timeout + MARGIN
    }

    /// A worker's lease awaits the answer to the claim that it made at `now`.
    pub(crate) fn new(holder: Holder, timeout: Seconds, now: Seconds) -> Self {
        let state = match holder {
            Holder::Caller => State::Wanted { ask_at: now },
            Holder::Worker => State::Acquiring { asked_at: now },
        };
        let duration = Self::duration(timeout);
        Self { holder, duration, created_at: now, requests: 0, earlier_attempts: 0, state }
    }

    pub fn holder(&self) -> Holder {
        self.holder
    }

    pub fn is_held(&self) -> bool {
        matches!(self.state, State::Held(_))
    }

    pub fn awaits_answer(&self) -> bool {
        matches!(self.state, State::Acquiring { .. } | State::Renewing { .. } | State::Releasing)
    }

    pub(crate) fn earlier_attempts(&self) -> u32 {
        self.earlier_attempts
    }

    pub fn is_replayed(&self) -> bool {
        self.state == State::Replayed
    }

    pub fn denial(&self) -> Option<Denial> {
        if let State::Denied(denial) = self.state { Some(denial) } else { None }
    }

    /// Whether the entry was ours to the end, so that our attempts tell the write's outcome.
    pub(crate) fn was_held_to_the_end(&self) -> bool {
        use State::*;
        matches!(self.state, Held(_) | Renewing { .. } | Releasing | Released { .. } | NotReleased)
    }

    pub(crate) fn doubt(&self) -> Option<Doubt> {
        match self.state {
            State::Wanted { .. } if self.requests == 0 => None,
            State::Wanted { .. } | State::Acquiring { .. } | State::Replayed => {
                Some(Doubt::HeldElsewhere)
            }
            State::Denied(Denial::BehindGroup) => Some(Doubt::BehindGroup),
            State::Denied(Denial::JournalFailed { may_have_committed: true }) => {
                Some(Doubt::MayBeEnqueued)
            }
            // It had found the entry in other hands before the journal failed.
            State::Denied(Denial::JournalFailed { .. }) if self.requests > 1 => {
                Some(Doubt::HeldElsewhere)
            }
            State::Denied(_) | State::Released { is_queued: false } => None,
            _ if self.holder == Holder::Worker => None,
            State::Released { is_queued: true } => Some(Doubt::StillQueued),
            State::Held(_) | State::Renewing { .. } | State::Releasing | State::NotReleased => {
                Some(Doubt::EndingNotRecorded)
            }
        }
    }

    /// `planned` is what the retry machine would do now. None lets it go ahead.
    pub(crate) fn before(
        &mut self,
        planned: Action,
        retry: &RetryMachine,
        now: Seconds,
    ) -> Option<Precondition> {
        match (self.state, planned) {
            (State::Wanted { ask_at }, _) if now < ask_at => Some(Precondition::WaitUntil(ask_at)),
            (State::Wanted { .. }, _) => {
                self.requests += 1;
                self.state = State::Acquiring { asked_at: now };
                Some(Precondition::Ask(JournalRequest::Acquire { number: self.requests }))
            }
            (State::Held(hold), Action::Send { .. }) => {
                let is_ready = hold.armed_after.is_some() && now - hold.since < FRESH_FOR;
                (!is_ready).then(|| self.renew(hold, true, retry, now))
            }
            (State::Held(hold), Action::WaitUntil(until)) => {
                let renew_at = hold.since + self.duration / 2.0;
                let is_needlessly_armed = retry.history().doubt_since.is_none()
                    && hold.armed_after.is_some_and(|attempts| {
                        attempts < retry.attempts() || until - hold.since > LONGEST_ARMED_WAIT
                    });
                Some(if is_needlessly_armed || now >= renew_at {
                    self.renew(hold, false, retry, now)
                } else {
                    Precondition::WaitUntil(until.min(renew_at))
                })
            }
            _ => None,
        }
    }

    pub(crate) fn release(
        &mut self,
        ending: Ending,
        retry: &RetryMachine,
        now: Seconds,
    ) -> JournalRequest {
        self.state = State::Releasing;
        JournalRequest::Release { known: known(retry, now), attempts: retry.attempts(), ending }
    }

    pub(crate) fn handle_answer(
        &mut self,
        answer: JournalAnswer,
        retry: &mut RetryMachine,
        now: Seconds,
    ) {
        use JournalAnswer::*;
        self.state = match (self.state, answer) {
            (State::Acquiring { asked_at }, Granted(grant)) => {
                self.take_over(grant, retry, asked_at, now)
            }
            (State::Acquiring { .. }, Done) => State::Replayed,
            (State::Acquiring { .. }, Denied(denial)) => State::Denied(denial),
            // Whoever holds the entry may be holding the journal's lock too.
            (State::Acquiring { .. }, Failed { is_permanent: false, .. }) if self.requests > 1 => {
                self.wait_for_other_holder(now)
            }
            (State::Acquiring { .. }, Failed { may_have_committed, .. }) => {
                State::Denied(Denial::JournalFailed { may_have_committed })
            }
            (State::Acquiring { .. } | State::Renewing { .. }, HeldElsewhere) => {
                self.wait_for_other_holder(now)
            }
            (State::Renewing { hold, arms: true, .. }, Failed { .. }) => {
                retry.interrupt();
                State::Held(hold)
            }
            // A lease that lapses during a wait does no harm, because arming it meets the fence.
            (State::Renewing { asked_at, arms, .. }, Renewed | Failed { .. }) => {
                State::Held(Hold { since: asked_at, armed_after: arms.then_some(retry.attempts()) })
            }
            (State::Releasing, Released { is_queued }) => State::Released { is_queued },
            (State::Releasing, _) => State::NotReleased,
            (state, _) => state,
        };
    }

    fn take_over(
        &mut self,
        grant: Grant,
        retry: &mut RetryMachine,
        asked_at: Seconds,
        now: Seconds,
    ) -> State {
        // The journal's "now" fell between the request and the answer. Each time takes the end
        // that is safer for it.
        let history = History {
            first_sent: grant.history.first_sent.map(|at| asked_at + at),
            doubt_since: grant.history.doubt_since.map(|at| now + at.min(0.0)),
            ..grant.history
        };
        let protection =
            grant.key_lifetime.map(|key_lifetime| Protection { key_lifetime, callers_key: true });
        retry.resume(history, protection, asked_at);
        self.earlier_attempts = grant.earlier_attempts;
        State::Held(Hold {
            since: asked_at,
            armed_after: grant.is_armed.then_some(retry.attempts()),
        })
    }

    fn wait_for_other_holder(&self, now: Seconds) -> State {
        let pause = ((now - self.created_at) * POLL_SHARE).clamp(SHORTEST_POLL, LONGEST_POLL);
        match self.holder {
            Holder::Caller => State::Wanted { ask_at: now + pause },
            Holder::Worker => State::Denied(Denial::TakenOver),
        }
    }

    fn renew(
        &mut self,
        hold: Hold,
        arms: bool,
        retry: &RetryMachine,
        now: Seconds,
    ) -> Precondition {
        self.state = State::Renewing { hold, asked_at: now, arms };
        Precondition::Ask(JournalRequest::Renew { known: known(retry, now), arms })
    }
}

fn known(retry: &RetryMachine, now: Seconds) -> History {
    retry.history().shifted_by(-now)
}
