//! What calls and the governor tell each other.

use serde::{Deserialize, Serialize};

use super::Reason;
use crate::profile::Waits;
use crate::{Class, Cost, Effect, Failure, Quota, Seconds, StatedWait};

/// What stays the same throughout a call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Caller {
    /// Tells this call from others.
    pub id: u64,
    /// Tells its operation or path from others.
    pub operation: u64,
    /// Tells its request from others. It is the same when a request is made again.
    pub request: u32,
    /// Tells apart clients that could fail on their own: by machine, proxy and timeout.
    pub client: u32,
    /// A proxy stands between this client and the service, and may answer in its place.
    pub is_proxied: bool,
    /// The time between calls at the declared rate.
    pub gap: Option<Seconds>,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// A single call, which somebody is probably waiting for. It goes first.
    #[default]
    Single,
    /// An item of a batch. It waits for an outage to end, instead of using up its attempts.
    BatchItem,
    /// A write from the outbox.
    Worker,
}

/// A call asks whether it may send an attempt.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct AdmissionRequest {
    pub caller: Caller,
    /// How early a turn may be given. A distant store sets it, to make up for its round trip.
    pub lookahead: Seconds,
    /// How long ago the call began.
    pub(crate) age: Seconds,
    /// How long this attempt has waited.
    pub(crate) waited: Seconds,
    pub(crate) time_left: Seconds,
    /// How the previous attempt ended.
    pub(crate) previous: Option<Answer>,
    /// How many attempts the call has sent or skipped.
    pub(crate) attempts_used: u32,
    pub(crate) is_last_attempt: bool,
    pub(crate) position: Option<QueuePosition>,
}

impl AdmissionRequest {
    pub fn waited(&self) -> Seconds {
        self.waited
    }

    pub(super) fn is_first_retry(&self) -> bool {
        self.previous == Some(Answer::Failed) && self.attempts_used == 1
    }

    /// Whether a calm governor need not be asked.
    pub fn is_routine(&self) -> bool {
        self.previous.is_none() && self.caller.gap.is_none() && self.position.is_none()
    }
}

/// The things that a call may have to wait for, in the order that it meets them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Stage {
    Hold,
    OperationPace,
    ServicePace,
    Concurrency,
    /// The declared rate and the bucket of points.
    Allowance,
}

/// Where a waiting call stands.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct QueuePosition {
    pub(super) stage: Stage,
    pub(super) number: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Admission {
    /// Send after `delay`, which is at most the request's lookahead.
    Granted {
        permit: Permit,
        delay: Seconds,
    },
    Wait(Wait),
    /// Count this attempt as failed, without sending it.
    Skip {
        reason: Reason,
        retry_after: Seconds,
    },
    /// End the call.
    Denied {
        reason: Reason,
        retry_after: Seconds,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wait {
    pub reason: Reason,
    /// When to ask again.
    pub ask_in: Seconds,
    /// The whole wait, if nothing changes.
    pub expected: Seconds,
    pub position: Option<QueuePosition>,
    /// The call's deadline does not run during this wait.
    pub pauses_deadline: bool,
}

/// What the governor knew when it let an attempt go. The default is for one that did not ask.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Permit {
    /// How many attempts had been sent, with this one.
    pub(super) serial: Option<u64>,
    /// It is counted among the calls in flight, so its end must be reported at once.
    pub(super) is_counted: bool,
    /// It had to wait for its turn, so its success is a reason to go faster.
    pub(super) was_delayed: bool,
}

/// What an attempt says about the service's health.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Answer {
    /// The service did its job, even if that was to reject the request.
    Served,
    Throttled,
    Failed,
    /// The fault was ours, such as a certificate that we do not trust.
    Nothing,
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

/// What the governor needs to know about a reply, or about the lack of one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Feedback {
    pub(super) answer: Answer,
    pub(super) has_reply: bool,
    pub(super) stated_wait: Option<Seconds>,
    /// The profile says that the stated wait is for every operation.
    pub(super) wait_is_for_all: bool,
    /// The time until a quota that is spent is renewed.
    pub(super) quota_resets_in: Option<Seconds>,
    pub(super) cost: Option<Cost>,
}

impl Feedback {
    pub fn unanswered(failure: &Failure) -> Self {
        let is_our_fault = failure.class == Class::Final;
        Self {
            answer: if is_our_fault { Answer::Nothing } else { Answer::of(failure) },
            has_reply: false,
            stated_wait: None,
            wait_is_for_all: false,
            quota_resets_in: None,
            cost: None,
        }
    }

    /// `failure` is none for a success.
    pub fn of_reply(
        failure: Option<&Failure>,
        quota: Option<Quota>,
        cost: Option<Cost>,
        waits: &Waits,
    ) -> Self {
        let answer = failure.map_or(Answer::Served, Answer::of);
        let spent = quota.filter(|quota| quota.remaining < 1.0 && quota.reset > 0.0);
        // Any other wait is about one request, such as one that is still in progress.
        let pushback = failure.filter(|_| matches!(answer, Answer::Throttled | Answer::Failed));
        Self {
            answer,
            has_reply: true,
            stated_wait: pushback.and_then(|failure| failure.wait).map(StatedWait::seconds),
            wait_is_for_all: waits.hold_all && answer == Answer::Throttled && spent.is_none(),
            quota_resets_in: spent.map(|quota| quota.reset),
            cost,
        }
    }

    /// Whether it is a plain success.
    pub fn is_routine(&self) -> bool {
        self.answer == Answer::Served && self.cost.is_none() && self.quota_resets_in.is_none()
    }

    /// Whether the attempt met a fault, as opposed to an answer or a throttle.
    pub fn is_failure(&self) -> bool {
        self.answer == Answer::Failed
    }
}

/// An attempt that has ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Observation {
    pub caller: Caller,
    /// What `steadycall status` calls the operation. It must hold no secret.
    pub label: Option<String>,
    pub(crate) age: Seconds,
    /// How long ago the attempt was sent.
    pub(crate) took: Seconds,
    pub(crate) previous: Option<Answer>,
    pub(crate) permit: Permit,
    pub(crate) feedback: Feedback,
}

impl Observation {
    /// Whether a calm governor may be told of it later, among other [`Successes`].
    pub fn is_routine(&self) -> bool {
        !self.permit.is_counted && self.feedback.is_routine()
    }
}

/// Plain successes of one operation, reported together.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Successes {
    pub operation: u64,
    pub count: u64,
    /// How long ago the last of them ended.
    pub age: Seconds,
}
