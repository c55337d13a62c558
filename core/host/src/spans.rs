//! OpenTelemetry spans for a call or a batch, and for each attempt. A host's own HTTP
//! instrumentation cannot see our sockets. Spans hold no message, because a server's text may quote
//! variables.

use serde::Serialize;
use serde_json::{Map, Value, json};
use steadycall::task::Description;
use steadycall::{Attempt, Error, TraceContext};

#[derive(Serialize)]
pub(crate) struct Span {
    name: String,
    attributes: Map<String, Value>,
    /// In seconds, for a span that has ended already.
    duration: f64,
    is_error: bool,
}

/// The span that a host has started.
pub struct SpanContext<'a> {
    /// In hexadecimal.
    pub trace_id: &'a str,
    pub span_id: &'a str,
    pub flags: u8,
    pub state: &'a str,
}

impl Span {
    fn new(name: &str, attributes: Value) -> Self {
        let Value::Object(mut attributes) = attributes else { unreachable!("they are an object") };
        attributes.retain(|_, value| !value.is_null());
        let is_error = attributes.contains_key("error.type");
        Self { name: name.into(), attributes, duration: 0.0, is_error }
    }

    pub fn of_call(call: &Description) -> Self {
        let mut words = call.name.split(' ').filter(|_| call.is_graphql);
        let attributes = json!({
            "server.address": call.host,
            "server.port": call.port,
            "http.request.method": call.method,
            "graphql.operation.type": words.next(),
            "graphql.operation.name": words.next(),
        });
        Self::new(&call.name, attributes)
    }

    pub fn of_batch() -> Self {
        Self::new("batch", json!({}))
    }

    pub fn of_attempt(attempt: &Attempt) -> Self {
        let attributes = json!({
            "steadycall.attempt": attempt.number,
            "steadycall.request_id": attempt.request_id,
            "http.response.status_code": attempt.status,
            "error.type": attempt.kind,
        });
        Self { duration: attempt.duration, ..Self::new("attempt", attributes) }
    }

    /// What is added to a span as it ends.
    pub fn ending(error: Option<&Error>) -> Self {
        let attributes = json!({
            "error.type": error.map(|error| error.kind),
            "steadycall.outcome": error.and_then(|error| error.outcome),
        });
        Self::new("", attributes)
    }
}

impl SpanContext<'_> {
    /// None for the empty context of a tracer that is not set up.
    pub(crate) fn headers(&self) -> Option<TraceContext> {
        let Self { trace_id, span_id, flags, state } = *self;
        let parent = format!("00-{trace_id}-{span_id}-{flags:02x}");
        span_id.contains(|digit| digit != '0').then(|| TraceContext { parent, state: state.into() })
    }
}
