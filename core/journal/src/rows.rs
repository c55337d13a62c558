//! Entries as rows.

use serde::Deserialize;
use serde::de::IntoDeserializer;
use serde::de::value::Error as Unreadable;
use steadycall_policy::{History, Seconds};

use crate::database::{Row, Value};
use crate::error::Kind;
use crate::{Entry, Error, Id, Result, State, Text};

type Column = (&'static str, fn(&Entry) -> Value);

/// Written when the entry is first stored; the request, again only if it changes.
pub(crate) const FIXED: [Column; 5] = [
    ("operation_id", |entry| (&entry.id.operation).into()),
    ("scope", |entry| (&entry.id.scope).into()),
    ("origin", |entry| (&entry.origin).into()),
    ("created_at", |entry| time(Some(entry.created_at))),
    ("request", |entry| Value::Text(entry.request.clone())),
];

pub(crate) const CHANGING: [Column; 17] = [
    ("credential", |entry| (&entry.credential).into()),
    ("content", |entry| (&entry.content).into()),
    ("group_name", |entry| Value::Text(entry.group.clone())),
    ("queued", |entry| i64::from(entry.queued).into()),
    ("state", |entry| Value::Text(Some(entry.state.name().into()))),
    ("idempotency_key", |entry| Value::Text(entry.key.clone())),
    ("key_lifetime", |entry| time(entry.key_lifetime)),
    ("attempts", |entry| i64::from(entry.attempts).into()),
    ("first_sent_at", |entry| time(entry.history.first_sent)),
    ("doubt_until", |entry| time(entry.history.doubt_since)),
    ("partly_applied", |entry| i64::from(entry.history.partial).into()),
    ("holder", |entry| Value::Text(entry.holder.clone())),
    ("due_at", |entry| time(entry.due_at)),
    ("reply", |entry| Value::Text(entry.reply.clone())),
    ("problem", |entry| Value::Text(entry.problem.clone())),
    ("updated_at", |entry| time(Some(entry.updated_at))),
    ("open_group", |entry| Value::Text(entry.open_group().cloned())),
];

/// Stored in milliseconds.
pub(crate) fn time(seconds: Option<Seconds>) -> Value {
    Value::Integer(seconds.map(|seconds| (seconds * 1000.0).round() as i64))
}

pub(crate) fn columns() -> impl Iterator<Item = &'static Column> {
    FIXED.iter().chain(&CHANGING)
}

/// What [`read`] expects to have been selected.
pub(crate) fn selection(with_bodies: bool) -> String {
    let wanted = |&(name, _): &Column| match name {
        "request" | "reply" if !with_bodies => "NULL",
        name => name,
    };
    columns().map(wanted).chain(["seq"]).collect::<Vec<_>>().join(", ")
}

pub(crate) fn read(row: Row) -> Result<Entry> {
    let damaged = || Error::of(Kind::Setup, "it is corrupt: a row cannot be read");
    read_fields(Fields(row.into_iter())).ok_or_else(damaged)
}

fn read_fields(mut row: Fields) -> Option<Entry> {
    let state = |name: Text| -> std::result::Result<_, Unreadable> {
        State::deserialize(name.as_ref().into_deserializer())
    };
    // In the order of the columns. A second `?` refuses NULL.
    Some(Entry {
        id: Id { operation: row.text()??, scope: row.text()?? },
        origin: row.text()??,
        created_at: row.time()??,
        request: row.text()?,
        credential: row.text()??,
        content: row.text()??,
        group: row.text()?,
        queued: row.integer()?? != 0,
        state: state(row.text()??).ok()?,
        key: row.text()?,
        key_lifetime: row.time()?,
        attempts: row.integer()??.try_into().ok()?,
        history: History {
            first_sent: row.time()?,
            doubt_since: row.time()?,
            partial: row.integer()?? != 0,
        },
        holder: row.text()?,
        due_at: row.time()?,
        reply: row.text()?,
        problem: row.text()?,
        updated_at: row.time()??,
        seq: row.0.last()?.integer()?,
    })
}

/// Each method gives none for a value of the wrong type, which must not pass for NULL.
struct Fields(std::vec::IntoIter<Value>);

impl Fields {
    fn text(&mut self) -> Option<Option<Text>> {
        match self.0.next()? {
            Value::Text(text) => Some(text),
            Value::Integer(integer) => integer.is_none().then_some(None),
        }
    }

    fn integer(&mut self) -> Option<Option<i64>> {
        match self.0.next()? {
            Value::Integer(integer) => Some(integer),
            Value::Text(text) => text.is_none().then_some(None),
        }
    }

    fn time(&mut self) -> Option<Option<Seconds>> {
        Some(self.integer()?.map(|milliseconds| milliseconds as f64 / 1000.0))
    }
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Sending => "sending",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::InDoubt => "in_doubt",
            Self::Discarded => "discarded",
        }
    }
}
