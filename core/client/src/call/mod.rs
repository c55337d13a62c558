//! The one loop that sends and sleeps, cut into steps.
//!
//! A host may build values, log and run callbacks only on its own thread, outside any runtime. So
//! the loop hands control back at each of those points. A driver does what each [`Step`] asks and
//! decides nothing.

mod cancel;
mod records;
mod trace;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use steadycall_policy::{
    Action, Caller, Effect, Failure, Machine, Protection, Rate, Role, Safety, Seconds, Subject,
};

use crate::document::fingerprint;
use crate::hooks::LookupAnswer;
use crate::io::{Flight, Io, Progress, jitter};
use crate::journalled::{Lease, pack_result};
use crate::json::{Decode, MAX_DEPTH};
use crate::process::{lock, process_id};
use crate::request::{Operation, Request};
use crate::service::Service;
use crate::tokens::{Asking, Holding, Offer};
use crate::transport::{Exchange, Fault};
use crate::verdict::{Setback, verdict};
use crate::{
    Attempt, Category, Error, ErrorKind, ErrorRecord, Json, Lookup, Options, Unlogged, clock,
};
pub(crate) use cancel::CANCEL_PATIENCE;

pub enum Step<V> {
    /// Run this to its end, then step again.
    Io(Io),
    /// Log this and give it to the `on_attempt` hook, then step again.
    Failed(Attempt),
    /// Run the caller's look-up, tell [`Call::looked_up`], and step again.
    Reconcile,
    /// Run the function in `api_key`, answer with what it gives, and step again.
    Token(Asking),
    /// The call is over. After a success, [`Call::response`] has the details.
    Done(Result<V, Error>),
}

impl<V> Step<V> {
    pub(crate) fn and_then<W>(self, convert: impl FnOnce(V) -> Result<W, Error>) -> Step<W> {
        match self {
            Self::Io(io) => Step::Io(io),
            Self::Failed(attempt) => Step::Failed(attempt),
            Self::Reconcile => Step::Reconcile,
            Self::Token(asking) => Step::Token(asking),
            Self::Done(result) => Step::Done(result.and_then(convert)),
        }
    }
}

pub struct Call {
    flight: Flight,
    attempts: Vec<Attempt>,
    last_setback: Option<Box<Setback>>,
    /// Why the call was ended early.
    interruption: Option<Box<ErrorRecord>>,
    /// A partial answer's data stays on the error through later attempts.
    partial_data: Option<Json>,
    success: Option<Success>,
    /// The error, while the journal records it.
    ending: Option<Error>,
    /// The process of a journalled call.
    journalled_in: Option<u32>,
    /// None unless `api_key` is a function.
    token: Option<Holding>,
    has_renewed_token: bool,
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
        Self::for_caller(Request::new(service, operation, options, can_reconcile)?, Role::Single)
    }

    pub(crate) fn for_caller(mut request: Request, role: Role) -> Result<Self, Error> {
        let lease = request.draft.take().map(|draft| Lease::for_caller(&request, draft));
        Ok(Self::of(request, lease.transpose()?, role))
    }

    pub(crate) fn of(request: Request, lease: Option<Lease>, role: Role) -> Self {
        static CALLS: AtomicU64 = AtomicU64::new(0);
        let now = clock::now();
        let mut machine = Machine::new(request.limits, request.safety, now);
        if request.governor.is_some() {
            let route = &request.service.route;
            machine = machine.governed(Caller {
                // Steady time differs between processes, so this is unique across them too.
                id: fingerprint((
                    CALLS.fetch_add(1, Ordering::Relaxed),
                    clock::machine_now().to_bits(),
                )),
                operation: request.operation,
                request: fingerprint((request.url.as_str(), &request.body)) as u32,
                client: fingerprint((route.fingerprint, request.limits.timeout.to_bits())) as u32,
                is_proxied: route.is_proxied(),
                gap: request.service.rate.map(Rate::gap),
                role,
            });
        }
        let journalled_in = lease.is_some().then(process_id);
        let has_own_token = request.headers.contains_key(&request.service.token_header);
        let token =
            request.service.tokens.as_ref().filter(|_| !has_own_token).map(|tokens| tokens.lack());
        let progress = Progress {
            request: Arc::new(request),
            machine,
            lease: lease.map(Box::new),
            sending: None,
            result: None,
            served: false,
            in_batch: role != Role::Single,
            abandoned: false,
            send_slots: None,
            notices: Vec::new(),
            has_failed: false,
            needs_new_connection: false,
        };
        Self {
            flight: Flight(Arc::new(Mutex::new(progress))),
            attempts: Vec::new(),
            last_setback: None,
            interruption: None,
            partial_data: None,
            success: None,
            ending: None,
            journalled_in,
            token,
            has_renewed_token: false,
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

    /// Takes the look-up's answer, and returns whether it found the write. If it did, the host
    /// keeps its own value as the result.
    pub fn looked_up(&mut self, answer: LookupAnswer) -> bool {
        let Progress { lease, machine, result: known, .. } = &mut *self.progress();
        let result = match answer.read() {
            Lookup::Found(result) => result,
            other => {
                machine.looked_up(matches!(other, Lookup::Absent));
                return false;
            }
        };
        if let Some(lease) = lease {
            lease.done(pack_result(result.as_str()), machine);
        }
        let body = Ok(result.into_bytes().into());
        *known = Some(Exchange { head: None, body, ended: clock::now() });
        true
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

    fn awaits_journal(&self) -> bool {
        self.journalled_in.is_some()
            && self.progress().lease.as_ref().is_some_and(|lease| lease.is_awaiting())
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
        if let Some(notice) = progress.notices.pop() {
            return Step::Failed(notice);
        }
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
            (Some((began, gate)), result, _) => {
                let lost =
                    || Exchange::faulty(Fault::new(ErrorKind::Internal, "the runtime stopped"));
                self.judge(began, result.unwrap_or_else(lost), gate.close(), decoder)
            }
            (_, Some(Exchange { body: Err(fault), .. }), _) if fault.kind == ErrorKind::Journal => {
                self.interrupt(fault.kind, fault.cause);
                self.advance(decoder)
            }
            (_, Some(Exchange { body: Err(fault), .. }), _) => {
                Step::Done(Err(self.abandon(fault.kind, &fault.cause)))
            }
            (_, Some(known), _) => Step::Done(self.recall(known, decoder)),
            (_, _, Some(Action::Reconcile)) => Step::Reconcile,
            (_, _, Some(Action::Finish(stop))) => Step::Done(Err(self.give_up(stop))),
            _ => match self.token_step() {
                Ok(step) => step.unwrap_or_else(|| Step::Io(Io::flight(&self.flight))),
                Err(cause) => {
                    self.interrupt(ErrorKind::Token, cause);
                    self.advance(decoder)
                }
            },
        }
    }

    /// Ends the call, though a write in doubt is still looked up.
    fn interrupt(&mut self, kind: ErrorKind, cause: String) {
        self.interruption = Some(Box::new(ErrorRecord::new(kind, cause)));
        self.progress().machine.interrupt();
    }

    /// None once the request carries a token. The error says why it cannot have one.
    fn token_step<V>(&mut self) -> Result<Option<Step<V>>, String> {
        let Some(Holding::Lacks(earlier_failures)) = self.token else { return Ok(None) };
        let request = self.request();
        let service = &request.service;
        let Some(tokens) = &service.tokens else { return Ok(None) };
        match tokens.offer(earlier_failures) {
            Offer::Token(token) => {
                Arc::make_mut(&mut self.progress().request).carry(&token);
                self.token = Some(Holding::Has(token));
                Ok(None)
            }
            Offer::Failure(why) => {
                let option = service.options.dialect.spell("api_key");
                Err(format!("the function in {option} gave no token: {why}"))
            }
            Offer::Wait(changes) => {
                let Progress { machine, in_batch, .. } = &*self.progress();
                let (timeout, deadline) = (request.limits.timeout, machine.deadline());
                if !in_batch && let Some(asking) = Asking::claim(service, timeout, deadline) {
                    return Ok(Some(Step::Token(asking)));
                }
                let until = deadline.min(tokens.ask_again_at(timeout));
                Ok(Some(Step::Io(Io::token(service, changes, until))))
            }
        }
    }

    /// After the token was refused. Returns whether the call goes on with another token.
    fn renew_token(&mut self) -> bool {
        let request = self.request();
        let (Some(tokens), Some(Holding::Has(token))) = (&request.service.tokens, &self.token)
        else {
            return false;
        };
        tokens.expire(token);
        self.token = Some(tokens.lack());
        !std::mem::replace(&mut self.has_renewed_token, true)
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
            let message = "the write was applied, but its result cannot be read";
            return Err(Error::new(Category::Refused, ErrorKind::BadReply, message));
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
        let mut setback = match verdict(&self.request(), &exchange, left, decoder) {
            Ok(success) => {
                let extensions = success.extensions;
                self.success = Some(Success { began: Some(began), exchange, extensions });
                return Step::Done(Ok(success.data));
            }
            Err(setback) => setback,
        };
        let secrets = self.request().secrets();
        if let Some(head) = &exchange.head {
            setback.record.headers = Unlogged(secrets.mask_headers(&head.headers));
        }
        if let Ok(body) = &exchange.body {
            setback.record.body = Unlogged(secrets.mask_body(body));
        }
        setback.record.concerns_every_call = setback.failure.subject != Subject::Request;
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
        let goes_on = failure.subject == Subject::Token && self.renew_token();
        let wait = {
            let mut progress = self.progress();
            progress.sending = None;
            match goes_on {
                true => progress.machine.token_expired(failure, ended),
                false => progress.machine.failed(failure, ended, &mut jitter()),
            }
            progress.machine.planned_wait(ended)
        };
        let attempt = self.attempt(record, true, ended - began, wait);
        self.attempts.push(attempt.clone());
        attempt
    }
}
