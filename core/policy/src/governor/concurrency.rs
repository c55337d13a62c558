//! Learns that a service accepts only so many calls at once.
//!
//! Such a service refuses exactly the calls that are sent while that many are in flight. Each
//! answer is a vote for or against that explanation, and the limit is kept while it has the votes.

use serde::{Deserialize, Serialize};

use super::queue::{Queued, WaitQueue, grace};
use super::{Answer, Role};
use crate::Seconds;

/// No higher limit is learned, which bounds the state. A pace suits such a service well enough.
const MOST_IN_FLIGHT: usize = 64;
const VOTES_TO_ENFORCE: f64 = 3.0;
const MOST_VOTES: f64 = 10.0;
/// A refusal below the limit counts against it, and a success while it is kept counts for it.
/// They balance when one call in twenty is refused anyway.
const REFUSED_BELOW: f64 = -2.0;
const SERVED_BELOW: f64 = 0.1;
/// One call too many is sent after this many others, to see whether the limit has risen. The
/// number is multiplied by four each time that call is refused.
const FIRST_PROBE_INTERVAL: u32 = 8;
const LONGEST_PROBE_INTERVAL: u32 = 128;
/// A call that is not heard from within this many usual reply times is taken to be dead.
const REPLY_TIMES_UNTIL_DEAD: f64 = 4.0;
/// The same in seconds: at least, and before any reply has been timed.
const DEAD_AFTER: Seconds = 2.0;
/// The calls at the front look for a free place this often in each reply time.
const POLLS_PER_REPLY: f64 = 50.0;
/// The weight of each new reply time in the usual one.
const LATENCY_WEIGHT: f64 = 0.1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct ConcurrencyLimit {
    in_flight: Vec<InFlight>,
    limit: u32,
    /// No limit up to this is possible, because a call was served with this many in flight.
    highest_served: Option<u32>,
    votes: f64,
    probe_interval: u32,
    sent_since_probe: u32,
    latency: Option<Seconds>,
    /// When a place was last taken, or became free while none was.
    changed_at: Seconds,
    queue: WaitQueue,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct InFlight {
    serial: u64,
    sent_at: Seconds,
    /// How many were in flight when it was sent, without those that turned out to be refused.
    others: u32,
}

impl ConcurrencyLimit {
    /// The limit, if it is in force.
    pub fn limit(&self) -> Option<u32> {
        (self.votes >= VOTES_TO_ENFORCE && self.highest_served.is_some())
            .then_some(self.limit.max(1))
    }

    /// Whether the limit is in force, and a probe has confirmed it.
    pub fn is_confirmed(&self) -> bool {
        self.limit().is_some() && self.probe_interval > FIRST_PROBE_INTERVAL
    }

    pub fn waiting(&self) -> u64 {
        self.limit().map_or(0, |_| self.queue.length())
    }

    pub fn queue(&mut self) -> &mut WaitQueue {
        &mut self.queue
    }

    pub fn take_place(
        &mut self,
        role: Role,
        number: Option<u64>,
        now: Seconds,
    ) -> Result<(), Queued> {
        let Some(limit) = self.limit() else { return Ok(()) };
        self.forget_dead_calls(now);
        let number = self.queue.join(role, number);
        let ahead = self.queue.ahead(role, number);
        let is_probe_due = self.sent_since_probe >= self.probe_interval;
        let free = self.free_places() + u64::from(is_probe_due && self.count() <= limit);
        if ahead < free || (free > 0 && now - self.changed_at > grace(ahead)) {
            self.queue.go(role, number);
            self.changed_at = now;
            return Ok(());
        }
        let latency = self.latency.unwrap_or(0.0);
        let expected = (ahead as f64 + 1.0) * latency / f64::from(limit);
        let ask_in = ((expected - latency) / 2.0).max(latency / POLLS_PER_REPLY);
        Err(Queued { number, ahead, opens_in: 0.0, ask_in, expected })
    }

    pub fn sent(&mut self, serial: u64, now: Seconds) {
        self.forget_dead_calls(now);
        let others = self.count();
        if self.in_flight.len() < 2 * MOST_IN_FLIGHT {
            self.in_flight.push(InFlight { serial, sent_at: now, others });
        }
        let is_probe = others >= self.limit;
        self.sent_since_probe = if is_probe { 0 } else { self.sent_since_probe.saturating_add(1) };
    }

    /// Returns whether the call was a probe, and was refused as the limit predicts.
    pub fn ended(&mut self, serial: u64, answer: Answer, now: Seconds) -> bool {
        let Some(index) = self.in_flight.iter().position(|call| call.serial == serial) else {
            return false;
        };
        if self.free_places() == 0 {
            self.changed_at = now;
        }
        let InFlight { sent_at, others, .. } = self.in_flight.remove(index);
        match answer {
            Answer::Served => self.served(others, now - sent_at),
            Answer::Throttled => {
                for later in &mut self.in_flight[index..] {
                    later.others = later.others.saturating_sub(1);
                }
                let was_probe = self.votes >= MOST_VOTES / 2.0 && others == self.limit;
                self.refused(others);
                return was_probe;
            }
            Answer::Failed | Answer::Nothing => {}
        }
        false
    }

    fn served(&mut self, others: u32, took: Seconds) {
        let latency = self.latency.get_or_insert(took);
        *latency += LATENCY_WEIGHT * (took - *latency);
        if others >= self.limit {
            self.votes /= 2.0;
            self.probe_interval = 0;
            return;
        }
        self.highest_served = self.highest_served.max(Some(others));
        if self.limit().is_some() {
            self.vote(SERVED_BELOW);
        }
    }

    fn refused(&mut self, others: u32) {
        if others == 0 || others as usize > MOST_IN_FLIGHT {
            self.votes = 0.0;
        } else if Some(others) > self.highest_served && self.votes >= 1.0 {
            let was_enforced =
                self.limit() == Some(others) && self.highest_served == Some(others - 1);
            self.limit = self.limit.min(others);
            self.vote(1.0);
            if was_enforced {
                self.probe_interval = (self.probe_interval.saturating_mul(4))
                    .clamp(FIRST_PROBE_INTERVAL, LONGEST_PROBE_INTERVAL);
            }
        } else if self.votes + REFUSED_BELOW >= 1.0 {
            self.vote(REFUSED_BELOW);
        } else {
            self.limit = others;
            self.highest_served = None;
            self.votes = 1.0;
            self.probe_interval = FIRST_PROBE_INTERVAL;
            self.queue = WaitQueue::default();
        }
    }

    fn vote(&mut self, votes: f64) {
        self.votes = (self.votes + votes).min(MOST_VOTES);
    }

    fn count(&self) -> u32 {
        self.in_flight.len() as u32
    }

    fn free_places(&self) -> u64 {
        self.limit.max(1).saturating_sub(self.count()).into()
    }

    fn forget_dead_calls(&mut self, now: Seconds) {
        let longest = DEAD_AFTER.max(self.latency.unwrap_or(0.0) * REPLY_TIMES_UNTIL_DEAD);
        self.in_flight.retain(|call| now - call.sent_at < longest);
    }
}
