//! The one loop that sends and sleeps, cut into steps.
//!
//! A host may build values, log and run callbacks only on its own thread, outside any runtime. So
//! the loop hands control back at each of those points. A driver does what each [`Step`] asks and
//! decides nothing.

use std::fmt::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use rand::SeedableRng;
use rand::rngs::SmallRng;
use steadycall_policy::{Action, Class, Effect, Failure, Machine, Outcome, Safety, Seconds, Stop};

use crate::io::{Flight, Io, Work};
use crate::json::Decode;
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
    request: Arc<Request>,
    machine: Machine,
    flight: Option<Arc<Flight>>,
    /// When the attempt now on the wire began.
    sending_since: Option<Seconds>,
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
        let request = Request::new(service, operation, options, can_reconcile)?;
        Ok(Self {
            machine: Machine::new(request.limits, request.safety, clock::now()),
            request: Arc::new(request),
            flight: None,
            sending_since: None,
            attempts: Vec::new(),
            last_setback: None,
            partial_data: None,
            success: None,
        })
    }

    pub fn step<D: Decode>(&mut self, decoder: &mut D) -> Step<D::Value> {
        catch_unwind(AssertUnwindSafe(|| self.advance(decoder))).unwrap_or_else(|_| {
            Step::Done(Err(self.abandon(ErrorKind::Internal, "steadycall panicked")))
        })
    }

    /// Reports a look-up that did not find the write: explicitly `absent`, or undecided.
    pub fn looked_up(&mut self, absent: bool) {
        self.machine.looked_up(absent);
    }

    /// Ends the call. What has not left by now never will; the error tells the key and outcome.
    pub fn cancel(&mut self) -> Error {
        self.abandon(ErrorKind::Cancelled, "the call was cancelled")
    }

    /// The attempt that succeeded, for the `on_attempt` hook.
    pub fn successful_attempt(&self) -> Option<Attempt> {
        let (began, exchange, _) = self.success.as_ref()?;
        let head = exchange.head.as_ref()?;
        let mut record =
            ErrorRecord::new(ErrorKind::Http, format!("HTTP {}", head.status.as_u16()));
        record.status = Some(head.status.as_u16());
        record.request_id = request_id(&self.request, head);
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
            idempotency_key: self.request.key.clone(),
            body: body.unwrap_or_default(),
        }
    }

    fn advance<D: Decode>(&mut self, decoder: &mut D) -> Step<D::Value> {
        if let Some(flight) = self.flight.clone() {
            let result = lock(&flight.result).take();
            match (self.sending_since, result) {
                (Some(began), result) => {
                    let lost =
                        || Exchange::faulty(Fault::new(ErrorKind::Internal, "the runtime stopped"));
                    return self.judge(
                        began,
                        result.unwrap_or_else(lost),
                        flight.departure.hold_back(),
                        decoder,
                    );
                }
                (None, Some(Exchange { body: Err(fault), .. })) => {
                    return Step::Done(Err(self.abandon(fault.kind, &fault.cause)));
                }
                (None, _) => self.flight = None,
            }
        }
        let now = clock::now();
        let work = match self.machine.next(now) {
            Action::Send { timeout } => {
                self.sending_since = Some(now);
                Work::Send { request: self.request.clone(), timeout }
            }
            Action::WaitUntil(at) => Work::SleepUntil(at),
            Action::Reconcile => return Step::Reconcile,
            Action::Finish(stop) => return Step::Done(Err(self.give_up(stop))),
        };
        Step::Io(Io { work, flight: self.flight.insert(Arc::default()).clone() })
    }

    fn judge<D: Decode>(
        &mut self,
        began: Seconds,
        exchange: Exchange,
        left: bool,
        decoder: &mut D,
    ) -> Step<D::Value> {
        let setback = match verdict(&self.request, &exchange, left, decoder) {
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
        // Seeded for each wait, so that forked siblings do not draw the same jitter.
        let mut rng = SmallRng::seed_from_u64(getrandom::u64().unwrap_or(ended.to_bits()));
        self.machine.failed(failure, ended, &mut rng);
        (self.flight, self.sending_since) = (None, None);
        let attempt = self.attempt(record, true, ended - began, self.machine.planned_wait(ended));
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
        let number = self.machine.attempts();
        let ending = if failed { "failed" } else { "succeeded" };
        let mut message = format!(
            "attempt {number} to {} {ending}: {}",
            self.request.service.origin(),
            record.message
        );
        if let Some(id) = &record.request_id {
            let _ = write!(message, ", request id {id}");
        }
        if let Some(wait) = wait {
            let _ = write!(message, "; next in {wait:.2} s");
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
        if let (Some(began), Some(flight)) = (self.sending_since, &self.flight) {
            let failure = Failure::unanswered(Class::Final, flight.departure.hold_back());
            self.record_failure(&failure, &record, began, clock::now());
        }
        self.conclude(record, None)
    }

    fn give_up(&mut self, stop: Stop) -> Error {
        let record = match self.last_setback.take() {
            Some(setback) => {
                let Setback { mut record, server_text, .. } = *setback;
                record.message.extend(server_text.map(|text| format!(": {text}")));
                record
            }
            None => {
                ErrorRecord::new(ErrorKind::Timeout, "the deadline passed before anything was sent")
            }
        };
        self.conclude(record, Some(stop))
    }

    fn conclude(&mut self, mut record: ErrorRecord, stop: Option<Stop>) -> Error {
        record.outcome = self.machine.outcome();
        record.retry_after = self.machine.retry_after();
        record.safe_to_repeat = self.machine.safe_to_repeat(clock::now());
        record.data = self.partial_data.take().or(record.data);
        record.attempts = std::mem::take(&mut self.attempts);
        record.idempotency_key.clone_from(&self.request.key);
        record.category = match (record.outcome, stop) {
            (Some(Outcome::Unknown | Outcome::Partial), _) => Category::InDoubt,
            (_, Some(Stop::Final | Stop::Replayed)) => Category::Refused,
            _ => Category::Unavailable,
        };
        let unprotected = matches!(self.request.safety, Safety::Write { protection: None, .. });
        crate::explain::extend_message(
            &mut record,
            stop,
            unprotected,
            self.request.service.options.dialect,
        );
        Error(Box::new(record))
    }
}

/// A call that its host dropped must not be sent afterwards.
impl Drop for Call {
    fn drop(&mut self) {
        if let Some(flight) = &self.flight {
            flight.departure.hold_back();
        }
    }
}
