//! What all the callers of one service decide together: whose turn it is, whether the service is
//! down, and whether it can bear another retry.
//!
//! A [`Governor`] is plain data. Each caller loads it, [`ask`](Governor::ask)s or
//! [`report`](Governor::report)s, and stores it again. No step needs a later one, so a caller may
//! die at any instant. Callers tell only durations, so their clocks need not agree with its own.

mod breaker;
mod bucket;
mod budget;
mod descent;
mod gauge;
mod learner;
mod line;
mod messages;
mod pace;

use serde::{Deserialize, Serialize};

use crate::{Seconds, Stop};
use breaker::Breaker;
use bucket::Bucket;
use budget::Budget;
use learner::{Learner, Sent};
use line::Line;
pub use messages::{Answer, Ask, Caller, News, Pass, Report, Status, Ticket, Turn};

/// State that nobody has touched for this long is forgotten.
pub const EXPIRY: Seconds = 900.0;
/// How long one caller's stated wait holds the others.
const LONGEST_HOLD: Seconds = 300.0;
/// How long the others wait for the probe that follows a longer one.
const PROBE_TIME: Seconds = 10.0;
/// A waiting caller asks again this often, for the state may have changed.
const LONGEST_SLEEP: Seconds = 1.0;
/// Requests do not arrive as evenly as they leave, so a declared gap is widened a little.
const DECLARED_MARGIN: f64 = 1.05;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Governor {
    /// The last call heard from, and when; and when any other call was last heard from.
    last_call: u64,
    touched: Seconds,
    other_touched: Option<Seconds>,
    /// How many attempts have left, and when the last did.
    sent: u64,
    last_sent: Seconds,
    /// A slow declared rate needs remembering for longer than the rest.
    keep_until: Seconds,
    hold: Option<Hold>,
    line: Line,
    learner: Learner,
    bucket: Option<Bucket>,
    breaker: Breaker,
    budget: Budget,
}

/// A wait that the service stated.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Hold {
    since: Seconds,
    until: Seconds,
    /// The service asked for longer, so only one call may go when it ends.
    cut_short: bool,
}

impl Governor {
    /// Answers a call that is ready to send. One told to wait asks again, with the ticket.
    pub fn ask(&mut self, ask: &Ask, now: Seconds) -> Turn {
        match self.decide(ask, now) {
            // Only a damaged state gives such a time, and a call would spin on it.
            Turn::Wait { seconds, .. } | Turn::Denied { retry_after: seconds, .. }
                if !seconds.is_finite() =>
            {
                *self = Self::default();
                self.decide(ask, now)
            }
            turn => turn,
        }
    }

    fn decide(&mut self, ask: &Ask, now: Seconds) -> Turn {
        // Its own backoff spaces a lone call's attempts.
        let lone_retry = self.hear(ask.caller, ask.age, now) && ask.after.is_some();
        let charged = ask.after == Some(Answer::Failed) && !lone_retry;
        if let Some(wait) = self.breaker.bars(ask.caller.operation, now).filter(|_| !lone_retry) {
            return match ask.caller.in_batch && wait < ask.time_left {
                true => {
                    Turn::Wait { seconds: wait.min(LONGEST_SLEEP / 4.0), ticket: None, free: false }
                }
                false => Turn::Denied { stop: Stop::CircuitOpen, retry_after: wait },
            };
        }
        if charged && !self.budget.allows(now - self.last_sent) {
            return Turn::Skip;
        }

        let declared = ask.caller.gap.map_or(0.0, |gap| gap * DECLARED_MARGIN);
        let (learned, pause) =
            if lone_retry { (0.0, 0.0) } else { self.learner.spacing(ask.is_last_retry) };
        let short = self.bucket.filter(|bucket| bucket.opens() > now || self.line.length() > 0);
        let gap = declared.max(learned).max(short.map_or(0.0, Bucket::gap));
        let held_until = self.hold.map_or(pause, |hold| hold.until.max(pause));
        let not_before = short.map_or(held_until, |bucket| bucket.opens().max(held_until));
        if (gap > 0.0 || now < not_before)
            && let Err(turn) = self.take_turn(ask, gap, not_before, now >= held_until, now)
        {
            return turn;
        }

        self.hold = self.hold.filter(|hold| hold.cut_short);
        self.hold.iter_mut().for_each(|hold| hold.until = now + PROBE_TIME);
        self.keep_until = self.keep_until.max(now + declared);
        self.bucket.iter_mut().for_each(|bucket| bucket.charge(now));
        self.breaker.sent(now);
        self.budget.sent(ask.after.is_none(), charged);
        self.count(1, now);
        let held_back = ask.ticket.is_some() && learned > declared;
        Turn::Go(Pass { serial: Some(self.sent), held_back, declared_gap: declared })
    }

    /// Takes in how an attempt ended. Returns whether the shared pace now spaces this call's retry
    /// from those of others, so that it needs no backoff of its own.
    pub fn report(&mut self, report: &Report, now: Seconds) -> bool {
        let alone = self.hear(report.caller, report.age, now);
        let Report { news, pass, after, .. } = *report;
        let sent_at = now - report.took;
        if pass.serial.is_none() {
            self.budget.sent(after.is_none(), false);
            self.count(1, sent_at);
        }
        self.hold.take_if(|hold| hold.cut_short && sent_at > hold.since);
        let serial = pass.serial.unwrap_or(self.sent).min(self.sent);
        let sent = Sent { pass, at: sent_at, serial, followed_by: self.sent - serial };
        let spent_for = match news.cost {
            // A service that tells its bucket leaves nothing to guess.
            Some(cost) => {
                self.bucket = Some(Bucket::after(self.bucket, cost, sent.followed_by as f64, now));
                None
            }
            None => self.learner.learn(&news, sent, now),
        };
        if let Some(wait) = news.wait.or(spent_for) {
            let until = now + wait.min(LONGEST_HOLD);
            if self.hold.is_none_or(|hold| hold.until < until) {
                self.hold = Some(Hold { since: now, until, cut_short: wait > LONGEST_HOLD });
            }
        }
        match news.answer {
            Answer::Failed => self.breaker.failed(report, sent_at, now),
            Answer::Throttled => self.breaker.close(),
            Answer::Served => {
                self.breaker.close();
                self.budget.served(1, after == Some(Answer::Failed));
            }
            Answer::Nothing => {}
        }
        news.answer == Answer::Throttled && !alone && self.learner.rate().is_some()
    }

    /// While it is calm, first attempts with no declared rate may go without asking, and their
    /// [`routine`](News::is_routine) successes may be told later, together.
    pub fn is_calm(&self) -> bool {
        self.hold.is_none()
            && self.bucket.is_none()
            && self.learner.is_calm()
            && self.breaker.is_calm()
    }

    /// Takes in such successes.
    pub fn served_quietly(&mut self, calls: u64, now: Seconds) {
        self.forget_the_old(now);
        (0..calls.min(1000)).for_each(|_| self.budget.sent(true, false));
        self.budget.served(calls, false);
        self.count(calls, now);
    }

    /// None once the state has expired.
    pub fn status(&self, now: Seconds) -> Option<Status> {
        let left = |until: Seconds| Some(until - now).filter(|left| *left > 0.0);
        (!self.is_stale(now)).then(|| Status {
            learned_rate: self.learner.rate(),
            held_for: self.hold.and_then(|hold| left(hold.until)),
            waiting: if now - self.touched > 2.0 * LONGEST_SLEEP { 0 } else { self.line.length() },
            circuit_open: self.breaker.is_open(),
            retries_left: self.budget.left(),
            sent: self.sent,
            idle_for: (now - self.touched).max(0.0),
        })
    }

    /// How much longer a store must keep this.
    pub fn lifetime(&self, now: Seconds) -> Seconds {
        self.keep_until.max(self.touched + EXPIRY) - now
    }

    fn take_turn(
        &mut self,
        ask: &Ask,
        gap: Seconds,
        not_before: Seconds,
        is_only_paced: bool,
        now: Seconds,
    ) -> Result<(), Turn> {
        // Going round a short line, one call could meet the end of every window.
        let ticket = ask.ticket.or_else(|| self.line.shortcut().filter(|_| ask.is_last_retry));
        let Some(spot) = self.line.advance(ticket, gap, not_before, now) else { return Ok(()) };
        // Any reply may refill a bucket, and those in front must be the first to notice.
        let attention = self.bucket.map_or(LONGEST_SLEEP, |_| 0.05 * (spot.ahead + 1) as f64);
        let seconds = spot.ask_in.min(attention).min(LONGEST_SLEEP);
        // A batch's own concurrency makes the line, so its items are not admitted until they leave it.
        let free = ask.caller.in_batch && ask.after.is_none() && is_only_paced;
        // Those ahead may be dead, so only the next turn's time can show that it is too late.
        if free || spot.opens_in < ask.time_left {
            let seconds = if free { seconds } else { seconds.min(ask.time_left) };
            return Err(Turn::Wait { seconds, ticket: Some(spot.ticket), free });
        }
        self.line.leave(spot.ticket);
        let retry_after = spot.opens_in + spot.ahead as f64 * gap;
        Err(Turn::Denied { stop: Stop::OutOfTime, retry_after })
    }

    fn count(&mut self, attempts: u64, at: Seconds) {
        self.learner.sending(self.sent, at - self.last_sent, at);
        self.sent = self.sent.saturating_add(attempts);
        self.last_sent = self.last_sent.max(at);
    }

    /// Returns whether no other call has been heard from since this one began.
    fn hear(&mut self, caller: Caller, age: Seconds, now: Seconds) -> bool {
        self.forget_the_old(now);
        if std::mem::replace(&mut self.last_call, caller.id) != caller.id && self.sent > 0 {
            self.other_touched = Some(self.touched);
        }
        self.touched = now;
        self.other_touched.is_none_or(|other| other < now - age)
    }

    fn forget_the_old(&mut self, now: Seconds) {
        if self.is_stale(now) {
            *self = Self { touched: now, ..Self::default() };
        }
        self.learner.forget_the_old(now);
        self.breaker.forget_the_old(now);
    }

    /// A state from the future is from before a restart, or a jump of the clock.
    fn is_stale(&self, now: Seconds) -> bool {
        !(self.touched - 1.0 <= now && self.lifetime(now) > 0.0)
    }
}
