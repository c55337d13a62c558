//! What a host's tracer needs of a call. Its own HTTP instrumentation cannot see our sockets.

use std::sync::Arc;

use http::HeaderValue;
use serde::Serialize;
use serde_json::{Map, Value};

use super::Call;

/// Under OpenTelemetry's names. It holds no path, token or variable.
#[derive(Serialize)]
pub struct Span {
    pub name: String,
    pub attributes: Map<String, Value>,
}

impl Call {
    pub fn span(&self) -> Span {
        let request = self.request();
        let mut words = request.title.iter().flat_map(|title| title.split(' '));
        let attributes = [
            ("server.address", request.url.host_str().map(Value::from)),
            ("server.port", request.url.port_or_known_default().map(Value::from)),
            ("http.request.method", Some(request.method.as_str().into())),
            ("graphql.operation.type", words.next().map(Value::from)),
            ("graphql.operation.name", words.next().map(Value::from)),
        ];
        Span {
            name: request.name().into(),
            attributes: attributes
                .into_iter()
                .filter_map(|(name, value)| Some((name.into(), value?)))
                .collect(),
        }
    }

    /// Sends the span's context with every attempt, unless the caller gave a `traceparent`.
    pub fn trace(&mut self, traceparent: &str, tracestate: &str) {
        let mut progress = self.progress();
        let headers = Arc::make_mut(&mut Arc::make_mut(&mut progress.request).headers);
        if headers.contains_key("traceparent") {
            return;
        }
        for (name, text) in [("traceparent", traceparent), ("tracestate", tracestate)] {
            if let Some(value) = HeaderValue::from_str(text).ok().filter(|value| !value.is_empty())
            {
                headers.insert(name, value);
            }
        }
    }
}
