//! The records that hosts are given. Their classes and stubs are generated from these tables.

use serde::Serialize;
use steadycall::Error;
use steadycall_json::{Decode, MAX_DEPTH};

use Type::*;

pub struct Record {
    pub name: &'static str,
    pub fields: &'static [Field],
}

pub struct Field {
    pub name: &'static str,
    pub kind: Type,
    pub is_optional: bool,
    pub doc: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    Text,
    Choice(&'static [&'static str]),
    Count,
    Bool,
    /// A duration, or a time since 1970. Node has it in milliseconds.
    Seconds,
    /// The service's `data`, of the type that the caller asked for.
    Data,
    Json,
    Errors,
    Headers,
    Attempts,
    Bytes,
}

const fn field(name: &'static str, kind: Type, doc: &'static str) -> Field {
    Field { name, kind, is_optional: false, doc }
}

const fn optional(name: &'static str, kind: Type, doc: &'static str) -> Field {
    Field { name, kind, is_optional: true, doc }
}

const OUTCOME: Type = Choice(&["not_applied", "partial", "unknown"]);
const STATE: Type = Choice(&["pending", "sending", "done", "failed", "in_doubt", "discarded"]);

pub const ATTEMPT: Record = Record {
    name: "Attempt",
    fields: &[
        field("number", Count, "From 1; 0 for a warning about the journal."),
        optional("kind", Text, "What went wrong, unless it succeeded."),
        optional("status", Count, ""),
        optional("code", Text, ""),
        optional("sub_code", Text, ""),
        optional("request_id", Text, ""),
        field("duration", Seconds, ""),
        optional("wait", Seconds, "The wait before the next attempt, if one is planned."),
        field("message", Text, ""),
    ],
};

pub const RESPONSE: Record = Record {
    name: "Response",
    fields: &[
        field("data", Data, "GraphQL's `data`; for `http`, the body if it is JSON."),
        field("extensions", Json, ""),
        optional("status", Count, "There is none when `reconcile` found the result."),
        field("headers", Headers, "With lower-case names."),
        optional("request_id", Text, ""),
        field("attempts", Attempts, ""),
        optional("idempotency_key", Text, ""),
        field("reconciled", Bool, "Whether the result came from `reconcile`."),
        field(
            "replayed",
            Bool,
            "Whether it came from the journal, so that this call sent nothing.",
        ),
        field("body", Bytes, ""),
    ],
};

pub const ENTRY: Record = Record {
    name: "Entry",
    fields: &[
        field("operation_id", Text, ""),
        field("state", STATE, ""),
        optional("outcome", OUTCOME, "There is none once it is done, or while it is being sent."),
        field("origin", Text, ""),
        optional("account", Text, ""),
        optional("group", Text, ""),
        optional("idempotency_key", Text, ""),
        field("attempt_count", Count, ""),
        field("created_at", Seconds, ""),
        optional("first_sent_at", Seconds, ""),
        field("updated_at", Seconds, ""),
        optional("due_at", Seconds, ""),
        optional("problem", Text, ""),
        optional("data", Data, ""),
        field("errors", Errors, ""),
    ],
};

pub const DRAINED: Record = Record {
    name: "Drained",
    fields: &[
        field("delivered", Count, ""),
        field("failed", Count, ""),
        field("in_doubt", Count, ""),
        field(
            "waiting",
            Count,
            "Not yet due, behind a failed or parked write, or another token's.",
        ),
    ],
};

/// Its `message` and `category` become the exception's own message and class.
pub const ERROR: Record = Record {
    name: "SteadycallError",
    fields: &[
        field("kind", Text, ""),
        optional("code", Text, ""),
        optional("sub_code", Text, ""),
        field("params", Json, ""),
        optional("request_id", Text, ""),
        optional("status", Count, ""),
        field("headers", Headers, "Of the last reply, with lower-case names."),
        field("body", Bytes, "The last reply's body, with any token masked."),
        field("errors", Errors, ""),
        field("data", Json, ""),
        optional("outcome", OUTCOME, "What became of a write. A read has none."),
        field("attempts", Attempts, ""),
        optional("idempotency_key", Text, ""),
        optional("retry_after", Seconds, "How long to leave the service alone."),
        field("safe_to_repeat", Bool, "False when making the same call again could write twice."),
    ],
};

pub const ALL: [Record; 5] = [ATTEMPT, RESPONSE, ENTRY, DRAINED, ERROR];

/// Gives a host one of our records as its own plain value.
pub fn record<D: Decode>(decoder: &mut D, record: &impl Serialize) -> Option<D::Value> {
    // An error holds each of the reply's errors a level deeper than the reply did.
    decoder.decode(&serde_json::to_string(record).ok()?, MAX_DEPTH + 2)
}

/// As [`record`]. The service's values are left out if the host cannot build them.
pub fn error_record<D: Decode>(decoder: &mut D, error: &Error) -> Option<D::Value> {
    record(decoder, error).or_else(|| record(decoder, &error.without_service_values()))
}
