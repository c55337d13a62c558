//! Tells a person why a call gave up, and what became of its write.

use steadycall_policy::{Outcome, Stop};

use crate::ErrorRecord;
use crate::options::Dialect;

pub(crate) fn extend_message(
    record: &mut ErrorRecord,
    stop: Option<Stop>,
    unprotected: bool,
    dialect: Dialect,
) {
    let mut notes = Vec::new();
    notes.extend(record.request_id.as_ref().map(|id| format!("request id {id}")));
    let attempts = record.attempts.len();
    notes.extend(match stop {
        Some(Stop::OutOfAttempts) if attempts > 1 => {
            Some(format!("gave up after {attempts} attempts"))
        }
        Some(Stop::OutOfTime) => {
            Some(format!("no time was left within {}", dialect.spell("deadline")))
        }
        Some(Stop::OverBudget) => Some("too many calls are failing for it to be retried".into()),
        Some(Stop::CircuitOpen) => Some("the circuit is open: the service has been failing".into()),
        Some(Stop::Replayed) => Some("the service replays this stored answer".into()),
        Some(Stop::Undecided) => Some("reconcile answered neither found nor absent".into()),
        _ => None,
    });
    notes.extend(record.outcome.map(|outcome| match outcome {
        Outcome::NotApplied => "the write was not applied".into(),
        Outcome::Unknown => "the write may or may not have been applied".into(),
        Outcome::Partial => "the write was partly applied".into(),
    }));
    if stop == Some(Stop::Unprotected) && record.outcome == Some(Outcome::Unknown) {
        let setting = match dialect {
            Dialect::Snake => "idempotency=\"header\"",
            Dialect::Camel => "idempotency: 'header'",
            Dialect::Flag => "--idempotency=header",
        };
        notes.push(match unprotected {
            true => format!(
                "it was not sent again, for that could write twice: set {setting} if the service honours idempotency keys, or pass {}",
                dialect.spell("reconcile")
            ),
            false => format!("it was not sent again, for its key is past {}", dialect.spell("key_lifetime")),
        });
    }
    if !notes.is_empty() {
        record.message += &format!(" [{}]", notes.join("; "));
    }
}
