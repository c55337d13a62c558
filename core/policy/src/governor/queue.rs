//! The order in which waiting calls go.
//!
//! A call holds a number, not a time, so a change of pace reaches those that already wait. The
//! queue is not told when a caller dies: if a turn goes unused, the next call takes it.

use serde::{Deserialize, Serialize};

use super::Role;
use crate::Seconds;

/// Single calls go first, but after this many in a row, a batch or a worker gets a turn.
const SINGLE_CALLS_IN_A_ROW: u64 = 3;
/// About how long an unused turn is kept for its owner.
const GRACE: Seconds = 0.1;
/// Timers wake late. This much of that is made up for, so that the pace is kept.
const TIMER_SLACK: Seconds = 0.0015;
/// At gaps as short as the system's scheduling delays, more is made up for.
const SHORT_GAP: Seconds = 0.004;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct WaitQueue {
    single: Lane,
    bulk: Lane,
    single_calls_in_a_row: u64,
    last_turn: Option<Seconds>,
}

/// The numbers from `front` up to `next` are waiting.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Lane {
    front: u64,
    next: u64,
}

/// When turns are given.
#[derive(Clone, Copy)]
pub(super) struct Schedule {
    pub gap: Seconds,
    pub not_before: Seconds,
}

/// A call that has to wait.
pub(super) struct Queued {
    pub number: u64,
    pub ahead: u64,
    /// The time until the next turn, whoever takes it.
    pub opens_in: Seconds,
    pub ask_in: Seconds,
    pub expected: Seconds,
}

impl Lane {
    fn length(self) -> u64 {
        self.next.saturating_sub(self.front)
    }
}

impl WaitQueue {
    /// Gives the time of the call's turn, if that is no later than `now + lookahead`.
    pub fn take_turn(
        &mut self,
        role: Role,
        number: Option<u64>,
        Schedule { gap, not_before }: Schedule,
        lookahead: Seconds,
        now: Seconds,
    ) -> Result<Seconds, Queued> {
        let number = self.join(role, number);
        let ahead = self.ahead(role, number);
        let opens = self.last_turn.map_or(not_before, |last| not_before.max(last + gap));
        let behind_others = ahead as f64 * gap;
        let ask_in = opens + behind_others.min(grace(ahead)) - lookahead - now;
        if ask_in > 0.0 {
            let opens_in = (opens - now).max(0.0);
            let expected = opens_in + behind_others;
            return Err(Queued { number, ahead, opens_in, ask_in, expected });
        }
        let slack = if gap < SHORT_GAP { 2.0 * SHORT_GAP } else { TIMER_SLACK };
        let turn = opens.max(now - slack);
        self.last_turn = Some(turn);
        self.go(role, number);
        Ok(turn.max(now))
    }

    /// Gives the call its number. One that this queue never gave is from before a reset.
    pub fn join(&mut self, role: Role, number: Option<u64>) -> u64 {
        let (own, _) = self.lanes(role);
        number.filter(|number| *number < own.next).unwrap_or_else(|| {
            let number = own.next;
            own.next = number.saturating_add(1);
            number
        })
    }

    /// How many calls go before this one.
    pub fn ahead(&mut self, role: Role, number: u64) -> u64 {
        let (own, _) = self.lanes(role);
        number.saturating_sub(own.front).saturating_add(self.ahead_in_other_lane(role, number))
    }

    /// Takes the call out of the queue, and any that missed their turn before it.
    pub fn go(&mut self, role: Role, number: u64) {
        let passed = self.ahead_in_other_lane(role, number);
        let (own, other) = self.lanes(role);
        own.front = own.front.max(number.saturating_add(1));
        other.front += passed;
        let delayed_bulk = role == Role::Single && passed == 0 && self.bulk.length() > 0;
        let in_a_row = self.single_calls_in_a_row.saturating_add(1);
        self.single_calls_in_a_row = if delayed_bulk { in_a_row } else { 0 };
    }

    /// Takes back the number of a call that gave up, if no call has joined behind it.
    pub fn leave(&mut self, role: Role, number: u64) {
        let (own, _) = self.lanes(role);
        if own.length() > 0 && number == own.next - 1 {
            own.next = number;
        }
    }

    pub fn length(&self) -> u64 {
        self.single.length().saturating_add(self.bulk.length())
    }

    fn ahead_in_other_lane(&mut self, role: Role, number: u64) -> u64 {
        let in_a_row = self.single_calls_in_a_row.min(SINGLE_CALLS_IN_A_ROW);
        let (own, other) = self.lanes(role);
        let place = number.saturating_sub(own.front);
        let turns = if role == Role::Single {
            place.saturating_add(in_a_row) / SINGLE_CALLS_IN_A_ROW
        } else {
            place.saturating_add(1).saturating_mul(SINGLE_CALLS_IN_A_ROW) - in_a_row
        };
        turns.min(other.length())
    }

    /// The call's own lane, and the other.
    fn lanes(&mut self, role: Role) -> (&mut Lane, &mut Lane) {
        match role {
            Role::Single => (&mut self.single, &mut self.bulk),
            Role::BatchItem | Role::Worker => (&mut self.bulk, &mut self.single),
        }
    }
}

/// How long a call leaves a free turn to those ahead of it. It grows slowly, so that even a long
/// queue of dead callers delays nobody for more than a second.
pub(super) fn grace(ahead: u64) -> Seconds {
    GRACE * (ahead as f64).ln_1p()
}
