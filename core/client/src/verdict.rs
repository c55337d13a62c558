//! Reads one exchange: the host's value for a success, else the policy's failure and its record.

use serde_json::json;
use steadycall_policy::{
    Class, Cost, Envelope, Failure, Feedback, Judgement, Problem, Quota, Reply, Safety, Sent,
    StatedWait, Subject, judge,
};

use crate::json::{self, Decode, MAX_DEPTH};
use crate::request::Request;
use crate::secrets::Secrets;
use crate::transport::{Exchange, Fault, Head};
use crate::{ErrorKind, ErrorRecord, Json, clock};

/// How much of a server's text goes into a message, or into a log's code or request id.
const LONGEST_MESSAGE: usize = 500;
const LONGEST_LABEL: usize = 128;
/// How much of a reply's errors becomes values of the host's. The rest is only in its body.
const LARGEST_ERRORS: usize = 4 << 20;
/// A longer 2xx body shows a service at work, whatever errors it holds.
const LONGEST_REFUSAL: usize = 16 << 10;

pub(crate) struct Success<V> {
    pub data: V,
    pub extensions: Option<Json>,
}

pub(crate) struct Setback {
    pub failure: Failure,
    /// Its message is the cause in our own words, fit for a log.
    pub record: ErrorRecord,
    /// The server's words, which may quote variables.
    pub server_text: Option<String>,
    pub code_is_unlisted: bool,
}

pub(crate) fn verdict<D: Decode>(
    request: &Request,
    exchange: &Exchange,
    left: bool,
    decoder: &mut D,
) -> Result<Success<D::Value>, Box<Setback>> {
    let (head, body) = match (&exchange.head, &exchange.body) {
        (Some(head), Ok(body)) => (head, json::clean(body)),
        (head, Err(fault)) => return Err(faulted(request, head.as_ref(), fault, left)),
        (None, Ok(_)) => unreachable!("a body follows a head"),
    };
    let judged = || judge(&reply(head, &body), sent(request), &request.service.profile);
    if head.status.is_success() {
        let has_payloads = request.safety != Safety::Read
            && !request.service.profile.replies.payload_errors.is_empty();
        if let Some(judgement) = has_payloads.then(judged).flatten()
            && !is_too_deep(&body)
        {
            return Err(refused(request, head, &body, judgement));
        }
        let success = match request.is_graphql {
            true => graphql_success(&body, decoder),
            false => http_success(&body, decoder),
        };
        if let Some(success) = success {
            return Ok(success);
        }
    }
    let cause = match (!is_too_deep(&body)).then(judged) {
        Some(Some(judgement)) => return Err(refused(request, head, &body, judgement)),
        Some(None) => "the reply's data cannot be decoded".into(),
        None => format!("the reply is more than {MAX_DEPTH} levels deep"),
    };
    Err(faulted(request, Some(head), &Fault::new(ErrorKind::BadReply, cause), left))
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

/// What an exchange tells the governor, and whether it looks like a success. It needs nothing of
/// the host's, and builds no value.
pub(crate) fn feedback(request: &Request, exchange: &Exchange) -> (Feedback, bool) {
    struct Unread;
    impl Decode for Unread {
        type Value = ();
        fn decode(&mut self, _: &str, _: usize) -> Option<()> {
            Some(())
        }
    }

    let head = exchange.head.as_ref();
    let is_long = exchange.body.as_ref().is_ok_and(|body| body.len() > LONGEST_REFUSAL);
    let setback = match is_long && head.is_some_and(|head| head.status.is_success()) {
        true => None,
        false => verdict(request, exchange, true, &mut Unread).err(),
    };
    let profile = &request.service.profile;
    let quota = head.and_then(|head| Quota::read(&head.headers, &profile.waits, clock::unix_now()));
    let cost = exchange.body.as_ref().ok().filter(|_| profile.cost.is_some()).and_then(|body| {
        let read = |envelope: &str| Cost::read(&Envelope::parse(envelope), profile);
        let body = json::clean(body);
        json::split_data(&body).and_then(|(_, shell)| read(&shell)).or_else(|| read(&body))
    });
    let feedback = match setback.as_ref().map(|setback| &setback.failure) {
        Some(failure) if head.is_none() => Feedback::unanswered(failure),
        failure => Feedback::of_reply(failure, quota, cost, &profile.waits),
    };
    (feedback, setback.is_none())
}

fn graphql_success<D: Decode>(body: &str, decoder: &mut D) -> Option<Success<D::Value>> {
    let mut judge = |envelope: &str, apart: Option<&str>| {
        let envelope = Envelope::parse(envelope);
        let data = envelope.success()?;
        let extensions = envelope.extensions.map(Json::from);
        if extensions.as_ref().is_some_and(|json| json::scan(json.as_str(), MAX_DEPTH - 1).too_deep)
        {
            return None;
        }
        Some(Success {
            data: decoder.decode(apart.unwrap_or(data.get()), MAX_DEPTH - 1)?,
            extensions,
        })
    };
    json::split_data(body)
        .and_then(|(data, shell)| judge(&shell, Some(data)))
        .or_else(|| judge(body, None))
}

fn http_success<D: Decode>(body: &str, decoder: &mut D) -> Option<Success<D::Value>> {
    let data = match decoder.decode(body, MAX_DEPTH) {
        None if !is_too_deep(body) => decoder.decode("null", 0),
        decoded => decoded,
    };
    Some(Success { data: data?, extensions: None })
}

fn is_too_deep(body: &str) -> bool {
    body.trim_start().starts_with(['{', '[']) && json::scan(body, MAX_DEPTH).too_deep
}

fn faulted(request: &Request, head: Option<&Head>, fault: &Fault, left: bool) -> Box<Setback> {
    let class = if fault.is_transient() { Class::Transient } else { Class::Final };
    let mut failure = Failure::unanswered(class, head.is_some() || (left && !fault.is_unprocessed));
    if fault.kind == ErrorKind::Tls || fault.is_permanent {
        failure.subject = Subject::Access;
    }
    let mut record = ErrorRecord::new(fault.kind, &fault.cause);
    if fault.is_too_large {
        let option = request.service.options.dialect.spell("max_response_bytes");
        let limit = request.max_response_bytes;
        record.message = format!("the reply is larger than {option}, {limit} bytes");
    }
    if let Some(head) = head {
        failure.wait = StatedWait::read(
            &head.headers,
            &request.service.profile.waits,
            head.status == 429,
            clock::unix_now(),
        );
        record.status = Some(head.status.as_u16());
        record.request_id = request_id(request, head, Envelope::default);
    }
    Box::new(Setback { failure, record, server_text: None, code_is_unlisted: false })
}

fn refused(request: &Request, head: &Head, body: &str, judgement: Judgement) -> Box<Setback> {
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
    Box::new(Setback { failure, record, server_text, code_is_unlisted })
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
    let profile = &request.service.profile;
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
