//! What a call reports: its attempts, its response, and its error.

use steadycall_policy::{
    Denial, Doubt, Envelope, Outcome, Protection, Report, Safety, Seconds, Stop,
};

use super::state::{CallState, Received, Source, Stage};
use crate::engine::explain::extend_message;
use crate::engine::verdict::request_id;
use crate::request::Request;
use crate::runtime::clock;
use crate::stored::{MAY_BE_ENQUEUED, journal_error};
use crate::{Attempt, Category, Error, ErrorKind, ErrorRecord, Response};

/// What a tracer may know of a call. It holds no path, token or variable.
pub struct Description {
    /// Such as `mutation CreateOrder`, or `POST`.
    pub name: String,
    pub is_graphql: bool,
    pub method: String,
    pub host: Option<String>,
    pub port: Option<u16>,
}

impl Description {
    pub(super) fn of(request: &Request) -> Self {
        Self {
            name: request.name().into(),
            is_graphql: request.is_graphql,
            method: request.method.to_string(),
            host: request.url.host_str().map(Into::into),
            port: request.url.port_or_known_default(),
        }
    }
}

impl CallState {
    pub fn successful_attempt(&self) -> Option<Attempt> {
        let Stage::Over(Some(received)) = &self.stage else { return None };
        let Source::Attempt { began } = received.source else { return None };
        let status = received.exchange.head.as_ref()?.status.as_u16();
        let mut record = ErrorRecord::new(ErrorKind::Http, format!("HTTP {status}"));
        record.status = Some(status);
        record.request_id = self.request_id(received);
        Some(self.attempt(&record, None, received.exchange.ended - began, None))
    }

    pub fn was_found(&self) -> bool {
        matches!(&self.stage, Stage::Received(it) | Stage::Over(Some(it)) if it.source == Source::Lookup)
    }

    pub fn response<V>(&mut self, data: V) -> Response<V> {
        let last = self.successful_attempt();
        let mut response = Response {
            data,
            extensions: None,
            status: None,
            headers: Default::default(),
            request_id: None,
            attempts: self.failures.attempts.drain(..).chain(last).collect(),
            idempotency_key: self.request.key.clone(),
            reconciled: true,
            replayed: false,
            safe_to_repeat: self.is_repeatable(),
            body: Default::default(),
        };
        let Stage::Over(Some(received)) = std::mem::replace(&mut self.stage, Stage::Over(None))
        else {
            return response;
        };
        response.request_id = self.request_id(&received);
        response.replayed = received.source == Source::Journal;
        response.extensions = received.success.extensions;
        if let (Some(head), Ok(body)) = (received.exchange.head, received.exchange.body) {
            response.status = Some(head.status.as_u16());
            response.headers = head.headers;
            response.body = body;
            response.reconciled = false;
        }
        response
    }

    /// `kind` is none for a success.
    pub fn attempt(
        &self,
        record: &ErrorRecord,
        kind: Option<ErrorKind>,
        duration: Seconds,
        wait: Option<Seconds>,
    ) -> Attempt {
        let label = self.journal.as_ref().map(|entry| entry.label()).unwrap_or_default();
        let (number, origin) = (self.machine.retry().attempts(), self.service.origin());
        let ending = if kind.is_some() { "failed" } else { "succeeded" };
        let mut message =
            format!("{label}attempt {number} to {origin} {ending}: {}", record.message);
        if let Some(id) = &record.request_id {
            message += &format!(", request id {id}");
        }
        match wait {
            Some(0.0) => message += "; next at its turn",
            Some(wait) => message += &format!("; next in {wait:.2} s"),
            None => {}
        }
        Attempt {
            number,
            kind,
            status: record.status,
            code: record.code.clone(),
            sub_code: record.sub_code.clone(),
            request_id: record.request_id.clone(),
            duration,
            wait,
            message,
        }
    }

    /// The error of a call that has ended. `stop` is none unless it gave up by itself.
    pub fn error(&mut self, stop: Option<Stop>) -> Error {
        let report = self.machine.report();
        let mut error = self.denial(report).unwrap_or_else(|| self.own_error(stop, report.outcome));
        if let Some(doubt) = report.doubt {
            error.put_in_doubt(match doubt {
                Doubt::HeldElsewhere => "it is in other hands, or was just finished",
                Doubt::BehindGroup => "a worker will send it",
                Doubt::MayBeEnqueued => MAY_BE_ENQUEUED,
                Doubt::EndingNotRecorded => {
                    "the journal did not record that, so a worker may yet send it"
                }
                Doubt::StillQueued => "it stays in the outbox, so a worker will send it",
            });
        }
        error
    }

    /// The failure that ended the call, before its outcome is known.
    pub fn cause(&self) -> ErrorRecord {
        let failures = &self.failures;
        let mut record = match (&failures.interruption, &failures.last) {
            (Some(interruption), _) => ErrorRecord::clone(interruption),
            (None, Some(failed)) => {
                let mut record = failed.record.clone();
                record.message.extend(failed.server_text.as_ref().map(|text| format!(": {text}")));
                record
            }
            _ if self.machine.retry().held_because().is_some() => {
                ErrorRecord::new(ErrorKind::Throttled, "the call got no turn, and was not sent")
            }
            _ => {
                ErrorRecord::new(ErrorKind::Timeout, "the deadline passed before anything was sent")
            }
        };
        record.data = failures.partial_data.clone().or(record.data);
        record
    }

    pub fn unreadable_result(&self) -> Error {
        let message = "the write was applied, but its result cannot be read";
        Error::new(Category::Refused, ErrorKind::BadReply, message)
    }

    /// The journal's own reason for ending the call, if it had one.
    fn denial(&mut self, report: Report) -> Option<Error> {
        let (lease, entry) = (self.machine.lease()?, self.journal.as_mut()?);
        match lease.denial() {
            Some(Denial::TakenOver) => {
                Some(journal_error(Category::Unavailable, "another worker took it over".into()))
            }
            Some(Denial::JournalFailed { .. }) if report.doubt.is_none() => {
                let mut error = entry.denial.take()?;
                error.0.message += " [nothing was sent]";
                Some(error)
            }
            Some(_) => entry.denial.take(),
            None => entry.denial.take_if(|_| lease.is_replayed()),
        }
    }

    fn own_error(&mut self, stop: Option<Stop>, outcome: Option<Outcome>) -> Error {
        let (mut record, retry) = (self.cause(), self.machine.retry());
        let last = self.failures.last.as_ref().filter(|_| self.failures.interruption.is_none());
        let is_inherited =
            last.is_none() && matches!(stop, Some(Stop::Unprotected | Stop::Undecided));
        if is_inherited && self.failures.interruption.is_none() {
            record = ErrorRecord::new(ErrorKind::Journal, "an earlier call left it in doubt");
        }
        if stop == Some(Stop::CircuitOpen) {
            record.kind = ErrorKind::CircuitOpen;
        }
        record.outcome = outcome;
        record.retry_after = retry.retry_after();
        record.attempts = std::mem::take(&mut self.failures.attempts);
        record.safe_to_repeat = match outcome {
            Some(Outcome::Unknown) if retry.outcome() != outcome => self.is_repeatable(),
            _ => self.journal.is_some() || retry.safe_to_repeat(clock::now()),
        };
        // Until it has the entry, a journalled call does not know which key that has.
        if self.journal.is_none() || outcome.is_some() || retry.attempts() > 0 {
            record.idempotency_key.clone_from(&self.request.key);
        }
        record.category = match (outcome, stop) {
            (Some(Outcome::Unknown | Outcome::Partial), _) => Category::InDoubt,
            (_, Some(Stop::Final | Stop::Replayed)) => Category::Refused,
            _ => Category::Unavailable,
        };
        let code_is_unlisted = last.is_some_and(|failed| failed.code_is_unlisted);
        extend_message(&mut record, stop, retry.held_because(), &self.request, code_is_unlisted);
        Error(Box::new(record))
    }

    /// Whether making this call again, after it succeeded, would do no harm.
    fn is_repeatable(&self) -> bool {
        match self.request.safety {
            Safety::Read => true,
            Safety::Write { protection: Some(Protection { callers_key: true, .. }), .. } => true,
            Safety::Write { .. } => self.journal.is_some(),
        }
    }

    fn request_id(&self, received: &Received) -> Option<String> {
        request_id(&self.request, received.exchange.head.as_ref()?, || {
            let body = received.exchange.body.as_ref().ok();
            Envelope::parse(body.and_then(|body| str::from_utf8(body).ok()).unwrap_or_default())
        })
    }
}
