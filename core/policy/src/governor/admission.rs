//! Decides whether a call may send an attempt now.

use super::SHORT_WAIT;
use super::breaker::{Advice, Barred};
use super::hold::{Cause, Standing};
use super::messages::Stage;
use super::pacer::Pacer;
use super::queue::{Queued, Schedule, WaitQueue};
use super::{Admission, AdmissionRequest, Governor, Permit, QueuePosition, Reason, Role, Wait};
use crate::Seconds;

/// A waiting call asks again at least this often, because the state may have changed.
const LONGEST_SLEEP: Seconds = 1.0;
/// And at most this often, so that it never spins.
const SHORTEST_SLEEP: Seconds = 0.0002;
/// How often the first waiting call asks when any reply could end its wait.
const ALERT_SLEEP: Seconds = 0.05;
/// Held calls, which cannot tell who is first, together ask about this often in a second.
const POLLS_WHILE_HELD: f64 = 1000.0;
/// A hold is tested early, so they ask less often as it gets older.
const POLLS_PER_AGE_OF_HOLD: f64 = 20.0;
/// How often a batch's items look for the end of an outage.
const OUTAGE_SLEEP: Seconds = 0.25;
/// Requests do not arrive as evenly as they leave, so a declared gap is widened a little.
const DECLARED_MARGIN: f64 = 1.05;

/// A request on its way through the stages.
struct Passage<'a> {
    request: &'a AdmissionRequest,
    now: Seconds,
    /// The time of the latest turn that it has been given.
    send_at: Seconds,
}

impl Governor {
    /// Answers a call that is ready to send. One that is told to wait asks again.
    pub fn admit(&mut self, request: &AdmissionRequest, now: Seconds) -> Admission {
        let admission = self.decide(request, now).unwrap_or_else(|refusal| refusal);
        let (Admission::Granted { delay: seconds, .. }
        | Admission::Wait(Wait { expected: seconds, .. })
        | Admission::Skip { retry_after: seconds, .. }
        | Admission::Denied { retry_after: seconds, .. }) = admission;
        if seconds.is_finite() {
            return admission;
        }
        // Only a damaged state gives such a time.
        *self = Self::default();
        self.decide(request, now).unwrap_or_else(|refusal| refusal)
    }

    fn decide(&mut self, request: &AdmissionRequest, now: Seconds) -> Result<Admission, Admission> {
        let caller = request.caller;
        // A call that competes with no other is spaced by its own backoff.
        let is_alone = self.touch(caller, request.age, now) && request.previous.is_some();
        let mut passage = Passage { request, now, send_at: now };
        if !is_alone {
            let last_served = self.operations.entry(caller.operation, now).last_served;
            self.breakers
                .check(request, last_served, now)
                .map_err(|barred| passage.barred(barred))?;
        }
        self.pass_hold(&passage)?;

        let operation = self.operations.entry(caller.operation, now);
        let was_throttled = operation.was_throttled_lately(now);
        let is_paced = !is_alone && !operation.concerns_only_others(caller.request);
        if is_paced {
            passage.pass_pace(Stage::OperationPace, &mut operation.pacer)?;
        }
        if is_paced && was_throttled && !operation.pacer.is_closed() {
            passage.pass_pace(Stage::ServicePace, &mut self.pacer)?;
            self.pass_concurrency_limit(&passage)?;
        }
        let was_delayed = request.position.is_some() || passage.send_at > now;
        self.pass_allowance(&mut passage)?;

        let is_counted = !self.is_calm(caller.operation, now)
            && (was_throttled || !self.operations.entry(caller.operation, now).has_record());
        self.sent = self.sent.saturating_add(1);
        self.breakers.sent(request, now);
        if is_counted {
            self.concurrency.sent(self.sent, now);
        }
        let permit = Permit { serial: Some(self.sent), is_counted, was_delayed };
        Ok(Admission::Granted { permit, delay: passage.send_at - now })
    }

    fn pass_hold(&mut self, passage: &Passage) -> Result<(), Admission> {
        let Passage { request, now, .. } = *passage;
        let operation = self.operations.entry(request.caller.operation, now);
        if let Some(hold) = self.hold {
            let is_unaffected = operation.last_served.is_some_and(|sent| sent > hold.since);
            if hold.cause == Cause::Profile || !is_unaffected {
                operation.holds.start(hold, now);
            }
        }
        // Near a known limit, a short wait is believed.
        let is_short = operation.holds.active(now).is_some_and(|it| it.until - now <= SHORT_WAIT);
        let has_record = operation.has_record() && !(is_short && operation.pacer.is_at_limit());
        let is_unlike = operation.last_served.is_some()
            && operation.concerns_only_others(request.caller.request);
        let standing = match (is_unlike, has_record) {
            (true, _) => Standing::UnlikeThoseRefused,
            (false, true) => Standing::UsuallyServed,
            (false, false) => Standing::Unproven,
        };
        let is_paced = operation.pacer.rate().is_some() || request.caller.gap.is_some();
        // A pace spreads the calls that a hold releases, so they can all start for it at once.
        let number = passage.number(Stage::Hold).map(|number| if is_paced { 0 } else { number });
        let Err(held) = operation.holds.check(request.caller.id, number, standing, now) else {
            return Ok(());
        };
        if held.remaining >= request.time_left {
            return Err(Admission::Denied { reason: held.reason, retry_after: held.remaining });
        }
        let alert_sleep = ALERT_SLEEP.max(held.held_calls as f64 / POLLS_WHILE_HELD);
        let ask_in = held.testable_for.map_or(held.remaining, |age| {
            held.remaining.min(alert_sleep.max(age / POLLS_PER_AGE_OF_HOLD))
        });
        let position = QueuePosition { stage: Stage::Hold, number: held.number };
        Err(Admission::Wait(wait(held.reason, ask_in, held.remaining, Some(position))))
    }

    fn pass_concurrency_limit(&mut self, passage: &Passage) -> Result<(), Admission> {
        let stage = Stage::Concurrency;
        let Some(limit) = self.concurrency.limit().filter(|_| !passage.has_passed(stage)) else {
            return Ok(());
        };
        let role = passage.request.caller.role;
        self.concurrency.take_place(role, passage.number(stage), passage.now).map_err(|queued| {
            passage.queued(stage, Reason::Concurrency(limit), self.concurrency.queue(), queued)
        })
    }

    /// Keeps the declared rate, and waits for the bucket of points.
    fn pass_allowance(&mut self, passage: &mut Passage) -> Result<(), Admission> {
        let Passage { request, now, .. } = *passage;
        let declared_gap =
            request.caller.gap.map_or(0.0, |gap| gap * DECLARED_MARGIN) / self.share.unwrap_or(1.0);
        let cost = self.operations.entry(request.caller.operation, now).highest_cost;
        let low_bucket =
            self.bucket.filter(|bucket| bucket.opens(cost) > now || self.queue.length() > 0);
        if let Some(bucket) = low_bucket {
            let gap = declared_gap.max(bucket.gap());
            let schedule = Schedule { gap, not_before: bucket.opens(cost) };
            let reason = if gap > bucket.gap() { Reason::DeclaredRate } else { Reason::Bucket };
            passage.take_turn(Stage::Allowance, reason, &mut self.queue, schedule, ALERT_SLEEP)?;
        } else if request.caller.gap.is_some() {
            let schedule = Schedule { gap: declared_gap, not_before: 0.0 };
            let reason = Reason::DeclaredRate;
            passage.take_turn(Stage::Allowance, reason, &mut self.queue, schedule, f64::MAX)?;
        }
        if request.caller.gap.is_some() {
            self.keep_until = self.keep_until.max(now + declared_gap);
        }
        if let Some(bucket) = &mut self.bucket {
            bucket.charge(now);
        }
        Ok(())
    }
}

impl Passage<'_> {
    fn has_passed(&self, stage: Stage) -> bool {
        self.request.position.is_some_and(|position| position.stage > stage)
    }

    /// The call's number in this stage's queue, if it is waiting there.
    fn number(&self, stage: Stage) -> Option<u64> {
        let position = self.request.position?;
        (position.stage == stage).then_some(position.number)
    }

    fn pass_pace(&mut self, stage: Stage, pacer: &mut Pacer) -> Result<(), Admission> {
        let sleep = if pacer.is_closed() { ALERT_SLEEP } else { f64::MAX };
        match pacer.rate().zip(pacer.queue()) {
            Some((rate, queue)) if !self.has_passed(stage) => {
                let schedule = Schedule { gap: 1.0 / rate, not_before: 0.0 };
                self.take_turn(stage, Reason::LearnedPace(rate), queue, schedule, sleep)
            }
            _ => Ok(()),
        }
    }

    /// The first call in the queue sleeps for at most `sleep`, the second for twice that, and so on.
    fn take_turn(
        &mut self,
        stage: Stage,
        reason: Reason,
        queue: &mut WaitQueue,
        schedule: Schedule,
        sleep: Seconds,
    ) -> Result<(), Admission> {
        let AdmissionRequest { caller, lookahead, .. } = *self.request;
        match queue.take_turn(caller.role, self.number(stage), schedule, lookahead, self.now) {
            Ok(turn) => {
                self.send_at = self.send_at.max(turn);
                Ok(())
            }
            Err(queued) => {
                let ask_in = queued.ask_in.min(sleep * (queued.ahead as f64 + 1.0));
                Err(self.queued(stage, reason, queue, Queued { ask_in, ..queued }))
            }
        }
    }

    fn queued(&self, stage: Stage, reason: Reason, queue: &mut WaitQueue, at: Queued) -> Admission {
        let AdmissionRequest { caller, time_left, previous, .. } = *self.request;
        // A batch makes its own queue, so an item's time starts when it first leaves the queue.
        let pauses_deadline = caller.role != Role::Single && previous.is_none();
        // The calls ahead may be dead, so only the next turn's time can show that it is too late.
        if !pauses_deadline && at.opens_in >= time_left {
            queue.leave(caller.role, at.number);
            return Admission::Denied { reason, retry_after: at.expected };
        }
        let ask_in = if pauses_deadline { at.ask_in } else { at.ask_in.min(time_left) };
        let position = Some(QueuePosition { stage, number: at.number });
        Admission::Wait(Wait { pauses_deadline, ..wait(reason, ask_in, at.expected, position) })
    }

    fn barred(&self, Barred { reason, next_probe_in, advice }: Barred) -> Admission {
        let sleep = match advice {
            Advice::AwaitProbe => ALERT_SLEEP,
            Advice::AwaitRecovery => OUTAGE_SLEEP,
            Advice::Skip => return Admission::Skip { reason, retry_after: next_probe_in },
            Advice::GiveUp => return Admission::Denied { reason, retry_after: next_probe_in },
        };
        if sleep >= self.request.time_left {
            return Admission::Denied { reason, retry_after: next_probe_in };
        }
        Admission::Wait(wait(reason, sleep.min(next_probe_in), next_probe_in, None))
    }
}

fn wait(reason: Reason, ask_in: Seconds, expected: Seconds, at: Option<QueuePosition>) -> Wait {
    let ask_in = if ask_in < LONGEST_SLEEP { ask_in.max(SHORTEST_SLEEP) } else { LONGEST_SLEEP };
    Wait { reason, ask_in, expected, position: at, pauses_deadline: false }
}
