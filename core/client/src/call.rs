//! The one loop that sends and sleeps, cut into steps.
//!
//! A host may build values, log and run callbacks only on its own thread, outside any runtime. So
//! the loop hands control back at each of those points. A driver does what each [`Step`] asks and
//! decides nothing.

use std::fmt::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use steadycall_policy::{
    Action, Caller, Class, Effect, Failure, Machine, Outcome, Protection, Rate, Safety, Seconds,
    Stop,
};

use crate::document::fingerprint;
use crate::io::{Flight, Io, Progress, jitter};
use crate::json::{Decode, KeepText};
use crate::process::lock;
use crate::request::{Operation, Request};
use crate::service::Service;
use crate::transport::{Exchange, Fault};
use crate::verdict::{Setback, request_id, verdict};
use crate::{Attempt, Category, Error, ErrorKind, ErrorRecord, Json, Options, Response, clock};

pub enum Step<V> {
    /// Run this to its end, then step again.
    Io(Io),
    /// Log this and give it to the `on_attempt` hook, then step again.
    Failed(Attempt),
    /// Run the caller's look-up. If it finds the write, the call is over; otherwise tell
    /// [`Call::looked_up`] and step again.
    Reconcile,
    /// The call is over. After a success, [`Call::response`] has the details.
    Done(Result<V, Error>),
}

pub struct Call {
    flight: Arc<Flight>,
    attempts: Vec<Attempt>,
    last_setback: Option<Box<Setback>>,
    /// A partial answer's data stays on the error through later attempts.
    partial_data: Option<Json>,
    success: Option<(Seconds, Exchange, Option<Json>)>,
}

impl Call {
    pub fn new(
        service: &Arc<Service>,
        operation: Operation,
        options: &Options,
        can_reconcile: bool,
    ) -> Result<Self, Error> {
        Ok(Self::of(Request::new(service, operation, options, can_reconcile)?, false))
    }

    pub(crate) fn of(request: Request, in_batch: bool) -> Self {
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
        let progress =
            Progress { machine, sending: None, result: None, served: false, abandoned: false };
        Self {
            flight: Arc::new(Flight { request, progress: Mutex::new(progress) }),
            attempts: Vec::new(),
            last_setback: None,
            partial_data: None,
            success: None,
        }
    }

    pub fn step<D: Decode>(&mut self, decoder: &mut D) -> Step<D::Value> {
        catch_unwind(AssertUnwindSafe(|| self.advance(decoder))).unwrap_or_else(|_| {
            Step::Done(Err(self.abandon(ErrorKind::Internal, "steadycall panicked")))
        })
    }

    /// Reports a look-up that did not find the write: explicitly `absent`, or undecided.
    pub fn looked_up(&mut self, absent: bool) {
        self.progress().machine.looked_up(absent);
    }

    /// Ends the call. What has not left by now never will; the error tells the key and outcome.
    pub fn cancel(&mut self) -> Error {
        // A refusal that has already come leaves no doubt.
        let has_failed = {
            let mut progress = self.progress();
            progress.abandoned = true;
            progress.result.is_some() && !progress.served
        };
        if has_failed {
            self.step(&mut KeepText);
        }
        self.abandon(ErrorKind::Cancelled, "the call was cancelled")
    }

    /// The attempt that succeeded, for the `on_attempt` hook.
    pub fn successful_attempt(&self) -> Option<Attempt> {
        let (began, exchange, _) = self.success.as_ref()?;
        let head = exchange.head.as_ref()?;
        let mut record =
            ErrorRecord::new(ErrorKind::Http, format!("HTTP {}", head.status.as_u16()));
        record.status = Some(head.status.as_u16());
        record.request_id = request_id(self.request(), head);
        Some(self.attempt(&record, false, exchange.ended - began, None))
    }

    /// The details of a success, whether a reply or the look-up brought it.
    pub fn response<V>(&mut self, data: V) -> Response<V> {
        let last = self.successful_attempt();
        let (head, body, extensions) = match self.success.take() {
            Some((_, exchange, extensions)) => (exchange.head, exchange.body.ok(), extensions),
            None => (None, None, None),
        };
        Response {
            data,
            extensions,
            status: last.as_ref().and_then(|attempt| attempt.status),
            request_id: last.as_ref().and_then(|attempt| attempt.request_id.clone()),
            reconciled: last.is_none(),
            headers: head.map(|head| head.headers).unwrap_or_default(),
            attempts: self.attempts.drain(..).chain(last).collect(),
            idempotency_key: self.request().key.clone(),
            body: body.unwrap_or_default(),
        }
    }

    /// Whether making this call again, after it succeeded, would do no harm.
    pub fn is_repeatable(&self) -> bool {
        let protection = match self.flight.request.safety {
            Safety::Read => return true,
            Safety::Write { protection, .. } => protection,
        };
        matches!(protection, Some(Protection { callers_key: true, .. }))
    }

    pub(crate) fn request(&self) -> &Request {
        &self.flight.request
    }

    /// The size of a reply that has not been judged yet, if it looks like the call's last.
    pub(crate) fn last_reply_size(&self) -> Option<usize> {
        let progress = self.progress();
        let reply = progress.result.as_ref().filter(|_| progress.served)?;
        Some(reply.body.as_ref().map_or(0, |body| body.len()))
    }

    fn progress(&self) -> MutexGuard<'_, Progress> {
        lock(&self.flight.progress)
    }

    fn advance<D: Decode>(&mut self, decoder: &mut D) -> Step<D::Value> {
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
            (_, _, Some(Action::Reconcile)) => Step::Reconcile,
            (_, _, Some(Action::Finish(stop))) => Step::Done(Err(self.give_up(stop))),
            _ => Step::Io(Io(self.flight.clone())),
        }
    }

    fn judge<D: Decode>(
        &mut self,
        began: Seconds,
        exchange: Exchange,
        left: bool,
        decoder: &mut D,
    ) -> Step<D::Value> {
        let setback = match verdict(self.request(), &exchange, left, decoder) {
            Ok(success) => {
                self.success = Some((began, exchange, success.extensions));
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
        let mut message = format!(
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
        record.idempotency_key.clone_from(&self.flight.request.key);
        record.category = match (record.outcome, stop) {
            (Some(Outcome::Unknown | Outcome::Partial), _) => Category::InDoubt,
            (_, Some(Stop::Final | Stop::Replayed)) => Category::Refused,
            _ => Category::Unavailable,
        };
        let unprotected = matches!(self.request().safety, Safety::Write { protection: None, .. });
        crate::explain::extend_message(
            &mut record,
            stop,
            unprotected,
            self.request().service.options.dialect,
        );
        Error(Box::new(record))
    }
}
