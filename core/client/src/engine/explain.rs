//! Tells a person why a call gave up, and what became of its write.

use steadycall_policy::{Outcome, Reason, Safety, Stop};

use crate::ErrorRecord;
use crate::request::Request;

/// `code_is_unlisted` says that listing the error's code as a refusal would have ended the doubt.
pub(crate) fn extend_message(
    record: &mut ErrorRecord,
    stop: Option<Stop>,
    held_because: Option<Reason>,
    request: &Request,
    code_is_unlisted: bool,
) {
    let dialect = request.settings.options.dialect;
    let mut notes = Vec::new();
    notes.extend(record.request_id.as_ref().map(|id| format!("request id {id}")));
    notes.extend(held_because.map(|reason| reason.to_string()));
    let attempts = record.attempts.len();
    notes.extend(match stop {
        Some(Stop::OutOfAttempts) if attempts > 1 => {
            Some(format!("gave up after {attempts} attempts"))
        }
        Some(Stop::OutOfTime) => {
            Some(format!("no time was left within {}", dialect.spell("deadline")))
        }
        Some(Stop::Replayed) => Some("the service replays this stored answer".into()),
        Some(Stop::Undecided) => Some("reconcile answered neither found nor absent".into()),
        _ => None,
    });
    notes.extend(record.outcome.map(|outcome| match outcome {
        Outcome::NotApplied => "the write was not applied".into(),
        Outcome::Unknown => "the write may or may not have been applied".into(),
        Outcome::Partial => "the write was partly applied".into(),
    }));
    if record.outcome == Some(Outcome::Unknown) {
        if stop == Some(Stop::Unprotected) {
            notes.push(format!("it was not sent again, because {}", why_unprotected(request)));
        }
        if let Some(code) = record.code.as_ref().filter(|_| code_is_unlisted) {
            notes.push(format!(
                "if the service gives {code} only before it writes, list it under codes.refusal in a profile"
            ));
        }
    }
    if !notes.is_empty() {
        record.message += &format!(" [{}]", notes.join("; "));
    }
}

fn why_unprotected(request: &Request) -> String {
    let (settings, dialect) = (&request.settings, request.settings.options.dialect);
    if !matches!(request.safety, Safety::Write { protection: None, .. }) {
        return format!("its key is past {}", dialect.spell("key_lifetime"));
    }
    let outline = request.document.as_ref().and_then(|document| document.outline());
    let remedy = match (&settings.profile.writes.key_directive, outline) {
        (Some(directive), Some(outline)) if directive.is_supported_by(outline) => {
            format!("put @{}({}:) on each root field, or ", directive.name, directive.argument)
        }
        (Some(directive), Some(_)) => {
            format!("@{} does not protect this mutation, so ", directive.name)
        }
        _ if settings.ignores_key_header() => String::new(),
        _ => format!(
            "set {} if the service honours idempotency keys, or ",
            dialect.header_idempotency()
        ),
    };
    format!("that could write twice: {remedy}pass {}", dialect.spell("reconcile"))
}
