//! Gives out turns, evenly spaced, in the order that callers first asked.
//!
//! A ticket is a place, not a time, so a change of pace reaches those who already wait. Nobody is
//! told of a caller's death: when a turn goes unused, the next in line take it a moment later.

use serde::{Deserialize, Serialize};

use super::messages::Ticket;
use crate::Seconds;

/// How long an unused turn is kept for its owner, before the callers behind close up.
const GRACE: Seconds = 0.1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Line {
    front: u64,
    next_ticket: u64,
    last_turn: Option<Seconds>,
}

pub(super) struct Spot {
    pub ticket: Ticket,
    pub ahead: u64,
    /// Until the next turn, whoever takes it.
    pub opens_in: Seconds,
    pub ask_in: Seconds,
}

impl Line {
    /// Takes the turn if it has come, or else says where the caller stands.
    pub fn advance(
        &mut self,
        ticket: Option<Ticket>,
        gap: Seconds,
        not_before: Seconds,
        now: Seconds,
    ) -> Option<Spot> {
        // A ticket that we never gave is from before a reset.
        let ticket = ticket.filter(|ticket| ticket.0 < self.next_ticket).unwrap_or_else(|| {
            self.next_ticket = self.next_ticket.saturating_add(1);
            Ticket(self.next_ticket - 1)
        });
        let ahead = ticket.0.saturating_sub(self.front);
        let opens = self.last_turn.map_or(not_before, |last| not_before.max(last + gap));
        let due = opens + (ahead as f64 * gap).min(GRACE * (ahead as f64).ln_1p());
        if due > now {
            let opens_in = (opens - now).max(0.0);
            return Some(Spot { ticket, ahead, opens_in, ask_in: due - now });
        }
        // Timers wake late. A little of that is made up, or fast rates could not be kept.
        let made_up = if gap < 0.004 { 0.008 } else { 0.0015 };
        self.last_turn = Some(opens.max(now - made_up));
        self.front = self.front.max(ticket.0 + 1);
        None
    }

    /// A place beside the front. Only in a short line: all who stand there compete for each turn.
    pub fn shortcut(&self) -> Option<Ticket> {
        self.front.checked_sub(1).filter(|_| self.length() < 64).map(Ticket)
    }

    pub fn leave(&mut self, ticket: Ticket) {
        if ticket.0 + 1 == self.next_ticket && ticket.0 >= self.front {
            self.next_ticket -= 1;
        }
    }

    pub fn length(&self) -> u64 {
        self.next_ticket.saturating_sub(self.front)
    }
}
