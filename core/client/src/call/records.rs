//! What a call reports: its attempts, its response, and its error.

use std::fmt::Write;

use bytes::Bytes;
use steadycall_policy::{Class, Envelope, Failure, Outcome, Seconds, Stop};

use super::{Call, Success};
use crate::request::Request;
use crate::transport::Head;
use crate::verdict::{Setback, request_id};
use crate::{Attempt, Category, Error, ErrorKind, ErrorRecord, Response, clock};

impl Call {
    /// The attempt that succeeded, for the `on_attempt` hook.
    pub fn successful_attempt(&self) -> Option<Attempt> {
        let Success { began, exchange, .. } = self.success.as_ref()?;
        let (began, head) = (began.as_ref()?, exchange.head.as_ref()?);
        let mut record =
            ErrorRecord::new(ErrorKind::Http, format!("HTTP {}", head.status.as_u16()));
        record.status = Some(head.status.as_u16());
        record.request_id = reply_id(&self.request(), head, exchange.body.as_ref().ok());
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
            request_id: head.as_ref().and_then(|head| reply_id(&request, head, body.as_ref())),
            reconciled: head.is_none(),
            replayed,
            body: body.filter(|_| head.is_some()).unwrap_or_default(),
            headers: head.map(|head| head.headers).unwrap_or_default(),
            attempts: self.attempts.drain(..).chain(last).collect(),
            idempotency_key: request.key.clone(),
        }
    }

    pub(super) fn attempt(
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

    pub(super) fn abandon(&mut self, kind: ErrorKind, cause: &str) -> Error {
        let record = ErrorRecord::new(kind, cause);
        let sending = {
            let mut progress = self.progress();
            progress.abandoned = true;
            progress.sending.take()
        };
        if let Some((began, gate)) = sending {
            let failure = Failure::unanswered(Class::Final, gate.close());
            self.record_failure(&failure, &record, began, clock::now());
        }
        self.conclude(record, None, false)
    }

    pub(super) fn give_up(&mut self, stop: Stop) -> Error {
        if let Some(record) = self.interruption.take() {
            return self.conclude(*record, Some(stop), false);
        }
        let held_because = self.progress().machine.held_because();
        let code_is_unlisted = self.last_setback.as_ref().is_some_and(|it| it.code_is_unlisted);
        let mut record = match self.last_setback.take() {
            Some(setback) => {
                let Setback { mut record, server_text, .. } = *setback;
                record.message.extend(server_text.map(|text| format!(": {text}")));
                record
            }
            None if matches!(stop, Stop::Unprotected | Stop::Undecided) => {
                ErrorRecord::new(ErrorKind::Journal, "an earlier call left it in doubt")
            }
            None if held_because.is_some() => {
                ErrorRecord::new(ErrorKind::Throttled, "the call got no turn, and was not sent")
            }
            None => {
                ErrorRecord::new(ErrorKind::Timeout, "the deadline passed before anything was sent")
            }
        };
        if stop == Stop::CircuitOpen {
            record.kind = ErrorKind::CircuitOpen;
        }
        self.conclude(record, Some(stop), code_is_unlisted)
    }

    fn conclude(
        &mut self,
        mut record: ErrorRecord,
        stop: Option<Stop>,
        code_is_unlisted: bool,
    ) -> Error {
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
        let mut progress = self.progress();
        let is_ours = progress.lease.as_ref().is_none_or(|lease| lease.is_held());
        record.outcome.take_if(|_| !is_ours);
        crate::explain::extend_message(
            &mut record,
            stop,
            machine.held_because(),
            &request,
            code_is_unlisted,
        );
        let mut error = Error(Box::new(record));
        if let Some(lease) = &mut progress.lease {
            lease.failed(&mut error, stop, &request, &machine);
        }
        error
    }
}

fn reply_id(request: &Request, head: &Head, body: Option<&Bytes>) -> Option<String> {
    request_id(request, head, || {
        Envelope::parse(body.and_then(|body| str::from_utf8(body).ok()).unwrap_or_default())
    })
}
