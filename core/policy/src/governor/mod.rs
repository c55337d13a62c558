//! What all the callers of one service decide together: whose turn it is, and whether an
//! operation that is failing should be spared. docs/pacing.md describes the rules.
//!
//! A [`Governor`] is plain data. Each caller loads it, calls [`admit`](Governor::admit) or
//! [`observe`](Governor::observe), and stores it again. No step needs a later one, so a caller may
//! die at any moment. Callers give only durations, so their clocks need not agree with its own.

mod admission;
mod breaker;
mod bucket;
mod concurrency;
mod detector;
mod event;
mod hold;
mod limit;
mod messages;
mod meter;
mod observation;
mod operations;
mod pace;
mod pacer;
mod queue;
mod reason;
mod status;

use serde::{Deserialize, Serialize};

use crate::Seconds;
use breaker::Breakers;
use bucket::Bucket;
use concurrency::ConcurrencyLimit;
pub use event::{Decision, Event};
use hold::Hold;
pub use messages::{
    Admission, AdmissionRequest, Answer, Caller, Feedback, Observation, Permit, QueuePosition,
    Role, Successes, Wait,
};
use operations::Operations;
use pacer::Pacer;
use queue::WaitQueue;
pub use reason::Reason;
pub use status::Status;

/// State that nobody has touched for this long is forgotten.
pub const EXPIRY: Seconds = 900.0;
/// A stated wait or reset that is no longer than this may be mostly rounding.
const SHORT_WAIT: Seconds = 2.0;
/// Clocks that are read in different processes may disagree by this much.
const CLOCK_TOLERANCE: Seconds = 1.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Governor {
    /// The last call that was heard from, and when.
    last_call: Option<u64>,
    touched: Seconds,
    /// When any other call was last heard from.
    touched_by_other: Option<Seconds>,
    /// How many attempts have been sent.
    sent: u64,
    /// A slow declared rate must be remembered for longer than the rest. It is zero without one.
    keep_until: Seconds,
    /// The share of the declared rate that this governor gives out, if not all of it.
    share: Option<f64>,

    operations: Operations,
    breakers: Breakers,

    /// A hold on every operation.
    hold: Option<Hold>,
    /// The operation that was last told to wait, unless a call has been served since.
    last_held: Option<u64>,
    /// The pace of all the operations that have been throttled lately.
    pacer: Pacer,
    last_throttled: Option<u64>,
    concurrency: ConcurrencyLimit,
    bucket: Option<Bucket>,
    /// For the declared rate and the bucket.
    queue: WaitQueue,
}

impl Governor {
    /// While it is calm for an operation, routine requests may go without asking, and routine
    /// observations may be reported later, as [`Successes`].
    pub fn is_calm(&self, operation: u64, now: Seconds) -> bool {
        let Some(own) = self.operations.get(operation) else { return false };
        let is_limited = !self.pacer.is_calm() || self.concurrency.limit().is_some();
        own.has_record()
            && own.holds.is_calm(now)
            && own.pacer.is_calm()
            && !(is_limited && own.was_throttled_lately(now))
            && self.breakers.is_calm(operation)
            && self.hold.is_none()
            && self.bucket.is_none()
    }

    /// Whether it keeps any rate, limit or wait.
    pub fn has_limits(&self, now: Seconds) -> bool {
        let has_allowance = self.keep_until > 0.0 || self.bucket.is_some();
        has_allowance
            || !self.pacer.is_calm()
            || self.concurrency.limit().is_some()
            || self.hold.is_some()
            || self.operations.iter().any(|own| !own.holds.is_calm(now) || !own.pacer.is_calm())
    }

    /// A copy for callers that have lost touch with the others, and had this share of the turns.
    pub fn into_share(mut self, share: f64) -> Self {
        self.share = Some(share * self.share.unwrap_or(1.0));
        self.queue = WaitQueue::default();
        self.concurrency = ConcurrencyLimit::default();
        self.pacer.keep_share(share);
        for operation in self.operations.iter_mut() {
            operation.pacer.keep_share(share);
        }
        self
    }

    /// How many attempts have been sent.
    pub fn sent(&self) -> u64 {
        self.sent
    }

    /// How much longer a store must keep this.
    pub fn lifetime(&self, now: Seconds) -> Seconds {
        self.keep_until.max(self.touched + EXPIRY) - now
    }

    /// Notes that a call is active. Returns whether no other has been since this one began.
    fn touch(&mut self, caller: Caller, age: Seconds, now: Seconds) -> bool {
        self.forget_old_state(now);
        if self.last_call.replace(caller.id).is_some_and(|last| last != caller.id) {
            self.touched_by_other = Some(self.touched);
        }
        self.touched = now;
        self.touched_by_other.is_none_or(|other| other < now - age)
    }

    fn forget_old_state(&mut self, now: Seconds) {
        if self.is_stale(now) {
            *self = Self { touched: now, ..Self::default() };
        }
        self.hold.take_if(|hold| now >= hold.until);
        self.pacer.drop_unused_pace(now);
        self.breakers.forget_old_failures(now);
    }

    /// A state from the future is from before a restart, or a jump of the clock.
    fn is_stale(&self, now: Seconds) -> bool {
        !(self.touched - CLOCK_TOLERANCE <= now && self.lifetime(now) > 0.0)
    }
}
