//! What callers and the governor tell each other.

use serde::Serialize;

use crate::{Class, Cost, Effect, Failure, Quota, Seconds, StatedWait, Stop};

/// With more than this left, a quota cannot be spent before we next hear of it.
pub(super) const AMPLE_QUOTA: f64 = 500.0;

/// What stays the same throughout a call.
#[derive(Clone, Copy, Debug, Default)]
pub struct Caller {
    /// Tells this call from others.
    pub id: u64,
    /// Tells its operation from others.
    pub operation: u64,
    /// The time between calls at the declared rate.
    pub gap: Option<Seconds>,
    /// It waits out an open breaker, and its deadline does not run while it first stands in line.
    pub in_batch: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Ask {
    pub(crate) caller: Caller,
    /// How long ago the call began.
    pub(crate) age: Seconds,
    pub(crate) time_left: Seconds,
    /// How its previous attempt ended.
    pub(crate) after: Option<Answer>,
    pub(crate) is_last_retry: bool,
    pub(crate) ticket: Option<Ticket>,
}

impl Ask {
    /// Whether a calm governor need not be asked.
    pub fn is_routine(&self) -> bool {
        self.after.is_none() && self.caller.gap.is_none() && self.ticket.is_none()
    }
}

/// A place in the line.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ticket(pub(super) u64);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Turn {
    Go(Pass),
    Wait {
        seconds: Seconds,
        ticket: Option<Ticket>,
        /// This wait does not count towards the deadline.
        free: bool,
    },
    /// The retry budget is spent: let this attempt pass, as if it had failed.
    Skip,
    Denied {
        stop: Stop,
        retry_after: Seconds,
    },
}

/// The default is that of a call which did not ask.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pass {
    pub(super) serial: Option<u64>,
    /// The learned pace made it wait, so its success is a reason to go faster.
    pub(super) held_back: bool,
    pub(super) declared_gap: Seconds,
}

/// What an attempt says of the service's health.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    /// It did its job, though that may have been to refuse.
    Served,
    Throttled,
    Failed,
    /// The fault was ours, such as a certificate that we do not trust.
    Nothing,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct News {
    pub(super) answer: Answer,
    pub(super) wait: Option<Seconds>,
    pub(super) quota: Option<Quota>,
    pub(super) cost: Option<Cost>,
}

impl News {
    /// `failure` is none for a success.
    pub fn of(failure: Option<&Failure>, replied: bool, quota: Option<Quota>) -> Self {
        let answer = failure.map_or(Answer::Served, |failure| match failure.class {
            Class::Final if !replied => Answer::Nothing,
            _ => Answer::of(failure),
        });
        // Any other wait concerns one request, not the service.
        let wait = failure.filter(|_| matches!(answer, Answer::Throttled | Answer::Failed));
        Self {
            answer,
            wait: wait.and_then(|failure| failure.wait).map(StatedWait::seconds),
            quota,
            cost: None,
        }
    }

    pub fn with_cost(self, cost: Option<Cost>) -> Self {
        Self { cost, ..self }
    }

    pub fn is_served(&self) -> bool {
        self.answer == Answer::Served
    }

    /// Whether a calm governor need not hear of it at once.
    pub fn is_routine(&self) -> bool {
        self.is_served()
            && self.cost.is_none()
            && self.quota.is_none_or(|quota| quota.remaining > AMPLE_QUOTA)
    }
}

impl Answer {
    pub(crate) fn of(failure: &Failure) -> Self {
        match failure.class {
            Class::Throttled => Self::Throttled,
            Class::Transient if !matches!(failure.effect, Effect::Partial { .. }) => Self::Failed,
            _ => Self::Served,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Report {
    pub(crate) caller: Caller,
    pub(crate) age: Seconds,
    /// How long ago the attempt left.
    pub(crate) took: Seconds,
    pub(crate) after: Option<Answer>,
    pub(crate) pass: Pass,
    pub(crate) news: News,
}

impl Report {
    /// Whether a calm governor may hear of it later, by
    /// [`served_quietly`](super::Governor::served_quietly).
    pub fn is_routine(&self) -> bool {
        self.pass.serial.is_none() && self.news.is_routine()
    }
}

/// A governor's state, for people.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Status {
    /// Calls a second.
    pub learned_rate: Option<f64>,
    pub held_for: Option<Seconds>,
    pub waiting: u64,
    pub circuit_open: bool,
    pub retries_left: u64,
    pub sent: u64,
    pub idle_for: Seconds,
}
