//! Judges one exchange, once, on the thread that received it.

use bytes::Bytes;
use serde_json::json;
use steadycall_json::{self as json, Decode, MAX_DEPTH};
use steadycall_policy::{
    Class, Cost, Envelope, Failure, Feedback, Judgement, Problem, Quota, Reply, Safety, Sent,
    StatedWait, Subject, judge,
};

use crate::config::secrets::Secrets;
use crate::request::Request;
use crate::runtime::clock;
use crate::transport::{Exchange, Fault, Head};
use crate::{ErrorKind, ErrorRecord, Json, Unlogged};

/// How much of a server's text goes into a message, or into a log's code or request id.
const LONGEST_MESSAGE: usize = 500;
const LONGEST_LABEL: usize = 128;
/// How much of a reply's errors becomes values of the host's. The rest is only in its body.
const LARGEST_ERRORS: usize = 4 << 20;

pub(crate) type Verdict = Result<Success, Box<FailedAttempt>>;

/// Whether a success's `data` has been checked to be JSON.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Data {
    /// Where it ends is a guess, which decoding it will prove. That saves a pass over the reply.
    Presumed,
    Checked,
}

pub(crate) struct Success {
    /// GraphQL's `data`, or the whole body of a plain HTTP call.
    text: Bytes,
    is_graphql: bool,
    pub data: Data,
    pub extensions: Option<Json>,
    cost: Option<Cost>,
}

pub(crate) struct FailedAttempt {
    pub failure: Failure,
    /// Its message is the cause in our own words, fit for a log.
    pub record: ErrorRecord,
    /// The server's words, which may quote variables.
    pub server_text: Option<String>,
    pub code_is_unlisted: bool,
    cost: Option<Cost>,
}

impl Success {
    /// A result that no reply brought.
    pub fn of_result(result: &[u8]) -> Self {
        let text = json::clean(result).into_owned().into();
        Self { text, is_graphql: true, data: Data::Checked, extensions: None, cost: None }
    }

    pub fn decode<D: Decode>(&self, decoder: &mut D) -> Option<D::Value> {
        let text = json::from_utf8(&self.text).ok()?;
        if self.is_graphql {
            return decoder.decode(text, MAX_DEPTH - 1);
        }
        match decoder.decode(text, MAX_DEPTH) {
            None if !is_too_deep(text) => decoder.decode("null", 0),
            decoded => decoded,
        }
    }
}

pub(crate) fn verdict(
    request: &Request,
    exchange: &Exchange,
    has_left: bool,
    data: Data,
) -> Verdict {
    let verdict = match (&exchange.head, &exchange.body) {
        (Some(head), Ok(body)) => of_reply(request, head, body, data),
        (head, Err(fault)) => Err(faulted(request, head.as_ref(), fault, has_left)),
        (None, Ok(result)) => Ok(Success::of_result(result)),
    };
    verdict.map_err(|failed| with_reply(failed, request, exchange))
}

/// For a success that the host could not build.
pub(crate) fn undecodable(request: &Request, exchange: &Exchange) -> Box<FailedAttempt> {
    let fault = Fault::new(ErrorKind::BadReply, "the reply's data cannot be decoded");
    with_reply(faulted(request, exchange.head.as_ref(), &fault, true), request, exchange)
}

/// What an exchange tells the governor.
pub(crate) fn feedback(request: &Request, exchange: &Exchange, verdict: &Verdict) -> Feedback {
    let waits = &request.settings.profile.waits;
    let (failure, cost) = match verdict {
        Ok(success) => (None, success.cost),
        Err(failed) => (Some(&failed.failure), failed.cost),
    };
    match (&exchange.head, failure) {
        (None, Some(failure)) => Feedback::unanswered(failure),
        (head, _) => {
            let read = |head: &Head| Quota::read(&head.headers, waits, clock::unix_now());
            Feedback::of_reply(failure, head.as_ref().and_then(read), cost, waits)
        }
    }
}

fn of_reply(request: &Request, head: &Head, bytes: &Bytes, data: Data) -> Verdict {
    let (body, profile) = (json::clean(bytes), &request.settings.profile);
    let may_have_payload_errors =
        request.safety != Safety::Read && !profile.replies.payload_errors.is_empty();
    let is_plain = head.status.is_success() && !may_have_payload_errors;
    if is_plain && let Some(success) = success(request, bytes, &body, data) {
        return Ok(success);
    }
    let bad = |cause| faulted(request, Some(head), &Fault::new(ErrorKind::BadReply, cause), true);
    if is_too_deep(&body) {
        return Err(bad(format!("the reply is more than {MAX_DEPTH} levels deep")));
    }
    match judge(&reply(head, &body), sent(request), profile) {
        Some(judgement) => Err(refused(request, head, &body, judgement)),
        None => success(request, bytes, &body, data)
            .ok_or_else(|| bad("the reply's data cannot be decoded".into())),
    }
}

/// None unless the body has the form of a success. `body` is `bytes` as text.
fn success(request: &Request, bytes: &Bytes, body: &str, data: Data) -> Option<Success> {
    if data == Data::Checked && is_too_deep(body) {
        return None;
    }
    let share = |text: &str| {
        let is_part = bytes.as_ptr_range().contains(&text.as_ptr());
        if is_part { bytes.slice_ref(text.as_bytes()) } else { text.to_owned().into() }
    };
    if !request.is_graphql {
        let text = share(body);
        return Some(Success { text, is_graphql: false, data, extensions: None, cost: None });
    }
    let read = |envelope: &str, data_apart: Option<&str>| {
        let envelope = Envelope::parse(envelope);
        let text = envelope.success()?.get();
        let extensions = envelope.extensions.map(Json::from);
        if extensions.as_ref().is_some_and(|it| json::scan(it.as_str(), MAX_DEPTH - 1).too_deep) {
            return None;
        }
        let cost = Cost::read(&envelope, &request.settings.profile);
        Some(Success {
            text: share(data_apart.unwrap_or(text)),
            is_graphql: true,
            data,
            extensions,
            cost,
        })
    };
    let split = if data == Data::Presumed { json::split_data(body) } else { None };
    split.and_then(|(data, rest)| read(&rest, Some(data))).or_else(|| read(body, None))
}

fn with_reply(
    mut failed: Box<FailedAttempt>,
    request: &Request,
    exchange: &Exchange,
) -> Box<FailedAttempt> {
    let secrets = request.secrets();
    if let Some(head) = &exchange.head {
        failed.record.headers = Unlogged(secrets.mask_headers(&head.headers));
    }
    if let Ok(body) = &exchange.body {
        failed.record.body = Unlogged(secrets.mask_body(body));
    }
    failed.record.concerns_every_call = failed.failure.subject != Subject::Request;
    failed
}

fn reply<'a>(head: &'a Head, body: &'a str) -> Reply<'a> {
    Reply { status: head.status, headers: &head.headers, body, unix_now: clock::unix_now() }
}

fn sent(request: &Request) -> Sent<'_> {
    let is_protected = matches!(request.safety, Safety::Write { protection: Some(_), .. });
    let variables = str::from_utf8(&request.variables).expect("they were made from text");
    Sent {
        graphql: request.document.as_deref().map(|document| (document, variables)),
        has_key: request.key.is_some(),
        is_protected_by_header: is_protected && !request.key_in_body,
    }
}

fn is_too_deep(body: &str) -> bool {
    body.trim_start().starts_with(['{', '[']) && json::scan(body, MAX_DEPTH).too_deep
}

fn faulted(
    request: &Request,
    head: Option<&Head>,
    fault: &Fault,
    has_left: bool,
) -> Box<FailedAttempt> {
    let class = if fault.is_transient() { Class::Transient } else { Class::Final };
    let mut failure =
        Failure::unanswered(class, head.is_some() || (has_left && !fault.is_unprocessed));
    if fault.kind == ErrorKind::Tls || fault.is_permanent {
        failure.subject = Subject::Access;
    }
    let mut record = ErrorRecord::new(fault.kind, &fault.cause);
    if fault.is_too_large {
        let option = request.settings.options.dialect.spell("max_response_bytes");
        let limit = request.max_response_bytes;
        record.message = format!("the reply is larger than {option}, {limit} bytes");
    }
    if let Some(head) = head {
        failure.wait = StatedWait::read(
            &head.headers,
            &request.settings.profile.waits,
            head.status == 429,
            clock::unix_now(),
        );
        record.status = Some(head.status.as_u16());
        record.request_id = request_id(request, head, Envelope::default);
    }
    Box::new(FailedAttempt {
        failure,
        record,
        server_text: None,
        code_is_unlisted: false,
        cost: None,
    })
}

fn refused(request: &Request, head: &Head, body: &str, judgement: Judgement) -> Box<FailedAttempt> {
    let Head { status, headers } = head;
    let Judgement { failure, problems, data, has_graphql_errors, code_is_unlisted } = judgement;
    let secrets = request.secrets();
    let label = |text: &String| one_line(&secrets.mask(text), LONGEST_LABEL);
    let first = problems.first();
    let kind = match failure.class {
        Class::Throttled => ErrorKind::Throttled,
        _ if has_graphql_errors => ErrorKind::Graphql,
        _ if status.is_success() => ErrorKind::BadReply,
        _ => ErrorKind::Http,
    };
    let mut record = ErrorRecord {
        code: first.and_then(|problem| problem.codes.first().map(label)),
        sub_code: first.and_then(|problem| problem.sub_code.as_ref().map(label)),
        params: first_that_fit(&problems)
            .next()
            .and_then(|it| it.params)
            .map(|params| secrets.mask_json(params)),
        request_id: request_id(request, head, || Envelope::parse(body)),
        status: Some(status.as_u16()),
        errors: first_that_fit(&problems).map(|problem| as_object(problem, &secrets)).collect(),
        data: data.map(Json::from),
        ..ErrorRecord::new(kind, "")
    };
    let codes: Vec<_> =
        [record.code.as_deref(), record.sub_code.as_deref()].into_iter().flatten().collect();
    record.message = match kind {
        _ if !codes.is_empty() => format!("{} (HTTP {})", codes.join("/"), status.as_u16()),
        ErrorKind::BadReply => {
            format!("the reply is not a GraphQL result (HTTP {})", status.as_u16())
        }
        ErrorKind::Graphql => format!("GraphQL error (HTTP {})", status.as_u16()),
        _ => format!("HTTP {}", status.as_u16()),
    };
    let server_text = match headers.get("location").filter(|_| status.is_redirection()) {
        Some(to) => Some(format!(
            "redirects are not followed; the new address is {}",
            String::from_utf8_lossy(to.as_bytes())
        )),
        None => first.and_then(|problem| problem.message.clone()),
    };
    let server_text = server_text.map(|text| one_line(&secrets.mask(&text), LONGEST_MESSAGE));
    let profile = &request.settings.profile;
    let cost = profile.cost.as_ref().and_then(|_| Cost::read(&Envelope::parse(body), profile));
    Box::new(FailedAttempt { failure, record, server_text, code_is_unlisted, cost })
}

fn first_that_fit<'a, 'b>(problems: &'a [Problem<'b>]) -> impl Iterator<Item = &'a Problem<'b>> {
    let mut size = 0;
    problems.iter().take_while(move |problem| {
        size += problem.raw.get().len();
        size <= LARGEST_ERRORS
    })
}

fn as_object(problem: &Problem, secrets: &Secrets) -> Json {
    match problem.raw.get() {
        object if object.starts_with('{') => secrets.mask_json(problem.raw),
        other => {
            json!({ "message": secrets.mask(problem.message.as_deref().unwrap_or(other)) }).into()
        }
    }
}

pub(crate) fn request_id<'a>(
    request: &Request,
    head: &Head,
    envelope: impl FnOnce() -> Envelope<'a>,
) -> Option<String> {
    let profile = &request.settings.profile;
    let id = match profile.replies.request_id_headers.iter().find_map(|name| head.headers.get(name))
    {
        Some(value) => String::from_utf8_lossy(value.as_bytes()).into_owned(),
        None if profile.replies.request_id_paths.is_empty() => return None,
        None => envelope().request_id(profile)?,
    };
    Some(one_line(&request.secrets().mask(&id), LONGEST_LABEL))
}

/// A server's text must not forge log lines or drive a terminal.
fn one_line(text: &str, longest: usize) -> String {
    text.chars().take(longest).map(|c| if c.is_control() { ' ' } else { c }).collect()
}
