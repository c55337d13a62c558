//! The one loop that sends and sleeps, cut into steps.
//!
//! A host may build values, log and run callbacks only on its own thread, outside any runtime. So
//! the loop hands control back at each of those points. A driver does what each [`Step`] asks and
//! decides nothing.

use std::fmt::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Waker};
use std::time::Duration;

use steadycall_policy::{
    Action, Caller, Class, Effect, Failure, Machine, Outcome, Protection, Rate, Safety, Seconds,
    Stop,
};

use crate::document::fingerprint;
use crate::io::{Flight, Io, Progress, jitter};
use crate::journalled::{Lease, pack_result};
use crate::json::{Decode, KeepText, MAX_DEPTH};
use crate::process::{lock, process_id};
use crate::request::{Operation, Request};
use crate::service::Service;
use crate::transport::{Exchange, Fault};
use crate::verdict::{Setback, request_id, verdict};
use crate::{Attempt, Category, Error, ErrorKind, ErrorRecord, Json, Options, Response, clock};

/// How long cancelling waits for the journal.
pub(crate) const CANCEL_PATIENCE: Seconds = 0.15;

pub enum Step<V> {
    /// Run this to its end, then step again.
    Io(Io),
    /// Log this and give it to the `on_attempt` hook, then step again.
    Failed(Attempt),
    /// Run the caller's look-up, tell [`Call::found`] or [`Call::looked_up`], and step again.
    Reconcile,
    /// The call is over. After a success, [`Call::response`] has the details.
    Done(Result<V, Error>),
}

pub struct Call {
    flight: Flight,
    attempts: Vec<Attempt>,
    last_setback: Option<Box<Setback>>,
    /// A partial answer's data stays on the error through later attempts.
    partial_data: Option<Json>,
    success: Option<Success>,
    /// The error, while the journal records it.
    ending: Option<Error>,
    /// The process of a journalled call.
    journalled_in: Option<u32>,
}

struct Success {
    /// None when no attempt of this call brought it.
    began: Option<Seconds>,
    exchange: Exchange,
    extensions: Option<Json>,
}

impl Call {
    pub fn new(
        service: &Arc<Service>,
        operation: Operation,
        options: &Options,
        can_reconcile: bool,
    ) -> Result<Self, Error> {
        Self::for_caller(Request::new(service, operation, options, can_reconcile)?, false)
    }

    pub(crate) fn for_caller(mut request: Request, in_batch: bool) -> Result<Self, Error> {
        let lease = request.draft.take().map(|draft| Lease::for_caller(&request, draft));
        Ok(Self::of(request, lease.transpose()?, in_batch))
    }

    pub(crate) fn of(request: Request, lease: Option<Lease>, in_batch: bool) -> Self {
        static CALLS: AtomicU64 = AtomicU64::new(0);
        let now = clock::now();
        let mut machine = Machine::new(request.limits, request.safety, now);
        if request.governor.is_some() {
            machine = machine.governed(Caller {
                // Steady time differs between processes, so this is unique across them too.
                id: fingerprint((
                    CALLS.fetch_add(1, Ordering::Relaxed),
                    clock::machine_now().to_bits(),
                )),
                operation: request.operation,
                gap: request.service.rate.map(Rate::gap),
                in_batch,
            });
        }
        let journalled_in = lease.is_some().then(process_id);
        let progress = Progress {
            request: Arc::new(request),
            machine,
            lease: lease.map(Box::new),
            sending: None,
            result: None,
            served: false,
            abandoned: false,
        };
        Self {
            flight: Flight(Arc::new(Mutex::new(progress))),
            attempts: Vec::new(),
            last_setback: None,
            partial_data: None,
            success: None,
            ending: None,
            journalled_in,
        }
    }

    pub fn step<D: Decode>(&mut self, decoder: &mut D) -> Step<D::Value> {
        let step = catch_unwind(AssertUnwindSafe(|| self.advance(decoder))).unwrap_or_else(|_| {
            Step::Done(Err(self.abandon(ErrorKind::Internal, "steadycall panicked")))
        });
        match step {
            Step::Done(Err(error)) if self.awaits_journal() => {
                self.ending = Some(error);
                Step::Io(Io::flight(&self.flight))
            }
            step => step,
        }
    }

    /// Reports a look-up that found the write. The host keeps its own value as the result; the
    /// journal gets this one, which is none if that has no JSON form.
    pub fn found(&mut self, result: Option<Json>) {
        let Progress { lease, machine, result: known, .. } = &mut *self.progress();
        let result = result.unwrap_or_else(|| ().into());
        lease.iter_mut().for_each(|lease| lease.done(pack_result(result.as_str()), machine));
        *known = Some(Exchange {
            head: None,
            body: Ok(result.into_bytes().into()),
            ended: clock::now(),
        });
    }

    /// Reports a look-up that did not find the write: explicitly `absent`, or undecided.
    pub fn looked_up(&mut self, absent: bool) {
        self.progress().machine.looked_up(absent);
    }

    /// Ends the call. What has not left by now never will; the error tells the key and outcome.
    pub fn cancel(&mut self) -> Error {
        self.cancel_within(&mut { CANCEL_PATIENCE })
    }

    /// `patience` becomes zero if the journal does not answer within it.
    pub(crate) fn cancel_within(&mut self, patience: &mut Seconds) -> Error {
        let give_up_at = clock::now() + *patience;
        self.progress().abandoned = true;
        self.block_on_journal(give_up_at);
        // A refusal that has already come leaves no doubt.
        let has_failed = {
            let progress = self.progress();
            progress.sending.is_some() && progress.result.is_some() && !progress.served
        };
        if has_failed {
            self.step(&mut KeepText);
        }
        let ending = self.ending.take();
        let mut error =
            ending.unwrap_or_else(|| self.abandon(ErrorKind::Cancelled, "the call was cancelled"));
        if !self.block_on_journal(give_up_at) {
            *patience = 0.0;
        }
        self.progress().lease.iter().for_each(|lease| lease.confirm(&mut error));
        error
    }

    /// The attempt that succeeded, for the `on_attempt` hook.
    pub fn successful_attempt(&self) -> Option<Attempt> {
        let Success { began, exchange, .. } = self.success.as_ref()?;
        let (began, head) = (began.as_ref()?, exchange.head.as_ref()?);
        let mut record =
            ErrorRecord::new(ErrorKind::Http, format!("HTTP {}", head.status.as_u16()));
        record.status = Some(head.status.as_u16());
        record.request_id = request_id(&self.request(), head);
        Some(self.attempt(&record, false, exchange.ended - began, None))
    }

    /// The details of a success, whether a reply, the look-up or the journal brought it.
    pub fn response<V>(&mut self, data: V) -> Response<V> {
        let (last, request) = (self.successful_attempt(), self.request());
        let (head, body, extensions) = match self.success.take() {
            Some(Success { exchange, extensions, .. }) => {
                (exchange.head, exchange.body.ok(), extensions)
            }
            None => (None, None, None),
        };
        let replayed = self.progress().lease.as_ref().is_some_and(|lease| lease.replayed);
        Response {
            data,
            extensions,
            status: head.as_ref().map(|head| head.status.as_u16()),
            request_id: head.as_ref().and_then(|head| request_id(&request, head)),
            reconciled: head.is_none(),
            replayed,
            body: body.filter(|_| head.is_some()).unwrap_or_default(),
            headers: head.map(|head| head.headers).unwrap_or_default(),
            attempts: self.attempts.drain(..).chain(last).collect(),
            idempotency_key: request.key.clone(),
        }
    }

    /// Whether making this call again, after it succeeded, would do no harm.
    pub fn is_repeatable(&self) -> bool {
        let protection = match self.request().safety {
            Safety::Read => return true,
            Safety::Write { protection, .. } => protection,
        };
        self.journalled_in.is_some()
            || matches!(protection, Some(Protection { callers_key: true, .. }))
    }

    pub(crate) fn request(&self) -> Arc<Request> {
        self.progress().request.clone()
    }

    /// The size of a reply that has not been judged yet, if it looks like the call's last.
    pub(crate) fn last_reply_size(&self) -> Option<usize> {
        let progress = self.progress();
        let reply = progress.result.as_ref().filter(|_| progress.served)?;
        Some(reply.body.as_ref().map_or(0, |body| body.len()))
    }

    pub(crate) fn progress(&self) -> MutexGuard<'_, Progress> {
        lock(&self.flight.0)
    }

    /// Whether it is being cancelled from outside, so that its I/O would end at once.
    pub(crate) fn is_held_back(&self) -> bool {
        self.ending.is_none() && self.progress().abandoned
    }

    fn awaits_journal(&self) -> bool {
        self.journalled_in.is_some()
            && self.progress().lease.as_ref().is_some_and(|lease| lease.is_awaiting())
    }

    /// Returns whether it answered in time.
    fn block_on_journal(&self, give_up_at: Seconds) -> bool {
        while self.progress().hear_journal(&mut Context::from_waker(Waker::noop())).is_pending() {
            if clock::now() >= give_up_at {
                return false;
            }
            std::thread::sleep(Duration::from_micros(200));
        }
        true
    }

    /// What the journal has to say before the call goes on.
    fn journal_step<V>(&mut self) -> Option<Step<V>> {
        let mut progress = self.flight.progress();
        // A success does not wait twice for its record, which is on its way regardless.
        let has_success = progress.served && progress.result.is_some();
        let lease = progress.lease.as_mut()?;
        if lease.is_awaiting() && !has_success {
            return Some(Step::Io(Io::flight(&self.flight)));
        }
        if let Some(warning) = lease.warning.take() {
            let message = lease.label() + &warning;
            return Some(Step::Failed(Attempt::of_journal(message)));
        }
        self.ending.iter_mut().for_each(|error| lease.confirm(error));
        self.ending.take().or(lease.refusal.take()).map(|error| Step::Done(Err(error)))
    }

    fn advance<D: Decode>(&mut self, decoder: &mut D) -> Step<D::Value> {
        if let Some(step) = self.journalled_in.and_then(|_| self.journal_step()) {
            return step;
        }
        let mut progress = self.progress();
        let (sending, result) = (progress.sending.clone(), progress.result.take());
        // The machine stays as it is unless the next move is the host's.
        let mut ahead = progress.machine.clone();
        let action = sending.is_none().then(|| ahead.next(clock::now()));
        if matches!(action, Some(Action::Reconcile | Action::Finish(_))) {
            progress.machine = ahead;
        }
        // A host's decoder may never return, so no lock is held past here.
        drop(progress);
        match (sending, result, action) {
            (Some((began, departure)), result, _) => {
                let lost =
                    || Exchange::faulty(Fault::new(ErrorKind::Internal, "the runtime stopped"));
                self.judge(began, result.unwrap_or_else(lost), departure.hold_back(), decoder)
            }
            (_, Some(Exchange { body: Err(fault), .. }), _) => {
                Step::Done(Err(self.abandon(fault.kind, &fault.cause)))
            }
            (_, Some(known), _) => Step::Done(self.recall(known, decoder)),
            (_, _, Some(Action::Reconcile)) => Step::Reconcile,
            (_, _, Some(Action::Finish(stop))) => Step::Done(Err(self.give_up(stop))),
            _ => Step::Io(Io::flight(&self.flight)),
        }
    }

    /// Reads a result that the look-up found, or that the journal kept.
    fn recall<D: Decode>(
        &mut self,
        exchange: Exchange,
        decoder: &mut D,
    ) -> Result<D::Value, Error> {
        let read = match (&exchange.head, &exchange.body) {
            (None, Ok(body)) => {
                decoder.decode(&crate::json::clean(body), MAX_DEPTH).map(|data| (data, None))
            }
            _ => verdict(&self.request(), &exchange, true, decoder)
                .ok()
                .map(|it| (it.data, it.extensions)),
        };
        let Some((data, extensions)) = read else {
            let record = ErrorRecord::new(
                ErrorKind::BadReply,
                "the write was applied, but its result cannot be read",
            );
            return Err(Error(Box::new(ErrorRecord { category: Category::Refused, ..record })));
        };
        self.success = Some(Success { began: None, exchange, extensions });
        Ok(data)
    }

    fn judge<D: Decode>(
        &mut self,
        began: Seconds,
        exchange: Exchange,
        left: bool,
        decoder: &mut D,
    ) -> Step<D::Value> {
        let setback = match verdict(&self.request(), &exchange, left, decoder) {
            Ok(success) => {
                let extensions = success.extensions;
                self.success = Some(Success { began: Some(began), exchange, extensions });
                return Step::Done(Ok(success.data));
            }
            Err(setback) => setback,
        };
        let attempt = self.record_failure(&setback.failure, &setback.record, began, exchange.ended);
        if matches!(setback.failure.effect, Effect::Partial { .. }) {
            self.partial_data.clone_from(&setback.record.data);
        }
        self.last_setback = Some(setback);
        Step::Failed(attempt)
    }

    fn record_failure(
        &mut self,
        failure: &Failure,
        record: &ErrorRecord,
        began: Seconds,
        ended: Seconds,
    ) -> Attempt {
        let wait = {
            let mut progress = self.progress();
            progress.sending = None;
            progress.machine.failed(failure, ended, &mut jitter());
            progress.machine.planned_wait(ended)
        };
        let attempt = self.attempt(record, true, ended - began, wait);
        self.attempts.push(attempt.clone());
        attempt
    }

    fn attempt(
        &self,
        record: &ErrorRecord,
        failed: bool,
        duration: Seconds,
        wait: Option<Seconds>,
    ) -> Attempt {
        let number = self.progress().machine.attempts();
        let ending = if failed { "failed" } else { "succeeded" };
        let id = self.progress().lease.as_ref().map(|lease| lease.label());
        let mut message = id.unwrap_or_default()
            + &format!(
                "attempt {number} to {} {ending}: {}",
                self.request().service.origin(),
                record.message
            );
        if let Some(id) = &record.request_id {
            let _ = write!(message, ", request id {id}");
        }
        match wait {
            Some(0.0) => message += "; next at its turn",
            Some(wait) => drop(write!(message, "; next in {wait:.2} s")),
            None => {}
        }
        Attempt {
            number,
            kind: failed.then_some(record.kind),
            status: record.status,
            code: record.code.clone(),
            sub_code: record.sub_code.clone(),
            request_id: record.request_id.clone(),
            duration,
            wait,
            message,
        }
    }

    fn abandon(&mut self, kind: ErrorKind, cause: &str) -> Error {
        let record = ErrorRecord::new(kind, cause);
        let sending = {
            let mut progress = self.progress();
            progress.abandoned = true;
            progress.sending.take()
        };
        if let Some((began, departure)) = sending {
            let failure = Failure::unanswered(Class::Final, departure.hold_back());
            self.record_failure(&failure, &record, began, clock::now());
        }
        self.conclude(record, None)
    }

    fn give_up(&mut self, stop: Stop) -> Error {
        let mut record = match self.last_setback.take() {
            Some(setback) => {
                let Setback { mut record, server_text, .. } = *setback;
                record.message.extend(server_text.map(|text| format!(": {text}")));
                record
            }
            None if self.progress().machine.retry_after().is_some() => {
                ErrorRecord::new(ErrorKind::Throttled, "the call got no turn, and was not sent")
            }
            None => {
                ErrorRecord::new(ErrorKind::Timeout, "the deadline passed before anything was sent")
            }
        };
        if stop == Stop::CircuitOpen {
            record.kind = ErrorKind::CircuitOpen;
        }
        self.conclude(record, Some(stop))
    }

    fn conclude(&mut self, mut record: ErrorRecord, stop: Option<Stop>) -> Error {
        let machine = self.progress().machine.clone();
        record.outcome = machine.outcome();
        record.retry_after = machine.retry_after();
        record.safe_to_repeat = machine.safe_to_repeat(clock::now());
        record.data = self.partial_data.take().or(record.data);
        record.attempts = std::mem::take(&mut self.attempts);
        let request = self.request();
        record.idempotency_key.clone_from(&request.key);
        record.category = match (record.outcome, stop) {
            (Some(Outcome::Unknown | Outcome::Partial), _) => Category::InDoubt,
            (_, Some(Stop::Final | Stop::Replayed)) => Category::Refused,
            _ => Category::Unavailable,
        };
        let unprotected = matches!(request.safety, Safety::Write { protection: None, .. });
        let is_final = matches!(stop, Some(Stop::Final | Stop::Replayed));
        let mut progress = self.progress();
        let is_ours = progress.lease.as_ref().is_none_or(|lease| lease.is_held());
        record.outcome.take_if(|_| !is_ours);
        crate::explain::extend_message(
            &mut record,
            stop,
            unprotected,
            request.service.options.dialect,
        );
        let mut error = Error(Box::new(record));
        progress
            .lease
            .iter_mut()
            .for_each(|lease| lease.failed(&mut error, is_final, &request, &machine));
        error
    }
}

impl Drop for Call {
    /// Or a worker would send a write that its caller gave up.
    fn drop(&mut self) {
        let is_open = || self.progress().lease.as_ref().is_some_and(|lease| lease.is_open());
        if self.journalled_in.is_some_and(|process| process == process_id()) && is_open() {
            self.cancel();
        }
    }
}
