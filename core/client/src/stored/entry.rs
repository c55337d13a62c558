//! An entry as people and programs see it.

use serde::Serialize;
use serde_json::value::RawValue;
use steadycall_journal::{Id, State, Text};
use steadycall_policy::{Envelope, Outcome, Seconds};

use super::packing::unpack;
use super::scope::ENDPOINT_DIGITS;
use crate::Json;
use steadycall_json::clean;

/// A write in the journal. Times are seconds since 1970. Only `data` and `errors` can hold a customer's values.
#[derive(Clone, Serialize)]
#[non_exhaustive]
pub struct Entry {
    pub operation_id: String,
    pub state: State,
    /// None once it is done, and while it is being sent.
    pub outcome: Option<Outcome>,
    pub origin: String,
    pub account: Option<String>,
    pub group: Option<String>,
    pub idempotency_key: Option<String>,
    pub attempt_count: u32,
    pub created_at: Seconds,
    pub first_sent_at: Option<Seconds>,
    pub updated_at: Seconds,
    pub due_at: Option<Seconds>,
    pub problem: Option<String>,
    pub data: Option<Json>,
    pub errors: Vec<Json>,
    #[serde(skip)]
    pub(crate) id: Id,
    #[serde(skip)]
    packed_request: Option<Text>,
}

impl Entry {
    pub(crate) fn of(entry: &steadycall_journal::Entry, now: Seconds) -> Self {
        let state = entry.state(now);
        let account = entry.id.scope.get(ENDPOINT_DIGITS..).filter(|name| !name.is_empty());
        let stored = entry.reply.as_deref().map(answer);
        let damage = matches!(stored, Some(None)).then_some("its stored answer cannot be read");
        let (data, errors) = stored.flatten().unwrap_or_default();
        Self {
            operation_id: entry.id.operation.to_string(),
            state,
            outcome: (!matches!(state, State::Done | State::Sending))
                .then(|| entry.history.outcome()),
            origin: entry.origin.to_string(),
            account: account.map(Into::into),
            group: entry.group.as_deref().map(Into::into),
            idempotency_key: entry.key.as_deref().map(Into::into),
            attempt_count: entry.attempts,
            created_at: entry.created_at,
            first_sent_at: entry.history.first_sent,
            updated_at: entry.updated_at,
            due_at: entry.due_at.filter(|_| state != State::InDoubt),
            problem: entry.problem.as_deref().or(damage).map(Into::into),
            data,
            errors,
            id: entry.id.clone(),
            packed_request: entry.request.clone(),
        }
    }

    /// The same without the service's answer, which may hold a customer's values.
    pub fn without_answer(self) -> Self {
        Self { data: None, errors: Vec::new(), ..self }
    }

    /// The body that was or will be sent, unless it was pruned.
    pub fn request(&self) -> Option<String> {
        Some(String::from_utf8_lossy(&unpack(self.packed_request.as_ref()?)?.1).into_owned())
    }
}

fn answer(packed: &str) -> Option<(Option<Json>, Vec<Json>)> {
    let (label, body) = unpack(packed)?;
    let body = clean(&body);
    if !label.envelope {
        return Some((serde_json::from_str::<&RawValue>(&body).ok().map(Json::from), Vec::new()));
    }
    let envelope = Envelope::parse(&body);
    Some((
        envelope.any_data().map(Json::from),
        envelope.listed_errors().into_iter().map(Json::from).collect(),
    ))
}
