//! A call's dealings with its governor.

use rand::Rng;

use super::{Machine, Phase, Stop};
use crate::governor::{Answer, Pass, Ticket};
use crate::{Ask, Caller, Failure, News, Report, Seconds, Turn};

/// After this many attempts a throttled call backs off even when paced, so that its attempts
/// outlast a long refusal.
const PACED_ATTEMPTS: u32 = 2;

#[derive(Clone, Debug, Default)]
pub(super) struct Standing {
    caller: Caller,
    began: Seconds,
    /// Since when the deadline has not been running.
    paused_at: Option<Seconds>,
    /// How the previous attempt ended.
    after: Option<Answer>,
    ticket: Option<Ticket>,
    has_turn: bool,
    pass: Pass,
    sent_at: Seconds,
    paced: bool,
}

impl Standing {
    /// Uses up the turn, if the call has one.
    pub fn leaves(&mut self, now: Seconds) -> bool {
        self.sent_at = now;
        std::mem::take(&mut self.has_turn)
    }

    /// Returns whether the shared pace stands in for the backoff.
    pub fn failed(&mut self, failure: &Failure, attempts: u32) -> bool {
        self.after = Some(Answer::of(failure));
        std::mem::take(&mut self.paced) && attempts <= PACED_ATTEMPTS
    }
}

impl Machine {
    /// Makes the call ask for a turn before each attempt.
    pub fn governed(self, caller: Caller) -> Self {
        let began = self.deadline - self.limits.deadline;
        Self { standing: Some(Standing { caller, began, ..Standing::default() }), ..self }
    }

    /// Moves the deadline on by a wait that does not count.
    pub(super) fn excuse_wait(&mut self, now: Seconds) {
        let Phase::Send { at } = self.phase else { return };
        if let Some(own) = &mut self.standing
            && let Some(since) = own.paused_at
        {
            self.deadline += at.max(now) - since;
            own.paused_at = (at > now).then_some(at);
        }
    }

    pub fn ask(&self, now: Seconds) -> Ask {
        let Standing { caller, after, ticket, .. } = self.standing.clone().unwrap_or_default();
        // A write sent with no time left for its reply would only end in doubt.
        let reserve = self.limits.timeout.min(self.limits.deadline / 10.0);
        let is_last_retry =
            after.is_some() && self.attempts + self.skipped + 1 == self.limits.max_attempts;
        Ask {
            caller,
            is_last_retry,
            age: self.age(now),
            time_left: self.deadline - reserve - now,
            after,
            ticket,
        }
    }

    pub fn told(&mut self, turn: Turn, now: Seconds, rng: &mut impl Rng) {
        let (Some(own), Phase::Send { .. }) = (&mut self.standing, self.phase) else { return };
        own.ticket = None;
        match turn {
            Turn::Go(pass) => (own.has_turn, own.pass) = (true, pass),
            Turn::Wait { seconds, ticket, free } => {
                own.paused_at = free.then_some(now);
                own.ticket = ticket;
                self.phase = Phase::Send { at: now + seconds };
            }
            Turn::Skip => {
                self.skipped += 1;
                let wait = self.limits.backoff.wait(self.attempts + self.skipped, rng);
                self.retry_after = Some(wait);
                self.phase = match self.has_attempts_left() {
                    true => Phase::Send { at: now + wait },
                    false => Phase::Finished(Stop::OverBudget),
                };
            }
            Turn::Denied { stop, retry_after } => {
                self.retry_after = Some(retry_after);
                self.phase = Phase::Finished(stop);
            }
        }
    }

    /// For the governor, as an attempt ends: before [`failed`](Self::failed), or on a success.
    pub fn report(&self, news: News, now: Seconds) -> Report {
        let Standing { caller, after, pass, sent_at, .. } =
            self.standing.clone().unwrap_or_default();
        Report { caller, age: self.age(now), took: now - sent_at, after, pass, news }
    }

    /// Takes in what the governor returned.
    pub fn reported(&mut self, paced: bool) {
        self.standing.iter_mut().for_each(|own| own.paced = paced);
    }

    fn age(&self, now: Seconds) -> Seconds {
        self.standing.as_ref().map_or(0.0, |own| now - own.began)
    }
}
