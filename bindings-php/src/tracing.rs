//! OpenTelemetry spans for a call or a batch, and for each attempt. They hold no message, for a
//! server's text may quote variables. Whatever the tracer throws is dropped.

use std::time::{Duration, UNIX_EPOCH};

use ext_php_rs::convert::IntoZvalDyn;
use ext_php_rs::types::Zval;
use ext_php_rs::zend::ExecutorGlobals;
use serde_json::json;
use steadycall::host::{Batch, Call};
use steadycall::{Attempt, Error};

use crate::decode::record;
use crate::engine::{self, ToZval};

const KIND_CLIENT: i64 = 1;

pub struct Trace {
    tracer: Zval,
    span: Zval,
}

impl Trace {
    pub fn of_call(call: &mut Call) -> Option<Self> {
        let (tracer, described) = (tracer()?, call.span());
        let trace = Self::start(tracer, &described.name, &record(&described.attributes))?;
        trace.context().inspect(|(parent, state)| call.trace(parent, state));
        Some(trace)
    }

    pub fn of_batch(batch: &mut Batch) -> Option<Self> {
        let trace = Self::start(tracer()?, "batch", &record(&json!({})))?;
        trace.context().into_iter().for_each(|(parent, state)| batch.trace(parent, state));
        Some(trace)
    }

    pub fn add(&self, attempt: &Attempt) -> Option<()> {
        let attributes = record(&json!({
            "steadycall.attempt": attempt.number,
            "steadycall.request_id": attempt.request_id,
            "http.response.status_code": attempt.status,
        }));
        let began = UNIX_EPOCH
            .elapsed()
            .ok()?
            .checked_sub(Duration::try_from_secs_f64(attempt.duration).ok()?)?;
        let current =
            engine::call(&"OpenTelemetry\\Context\\Context::getCurrent".zval(), vec![]).ok()?;
        let builder = send(&self.tracer, "spanBuilder", &[&"attempt"])?;
        let builder =
            send(&builder, "setParent", &[&send(&self.span, "storeInContext", &[&current])?])?;
        let builder = send(&builder, "setStartTimestamp", &[&(began.as_nanos() as i64)])?;
        let span = send(&send(&builder, "setAttributes", &[&attributes])?, "startSpan", &[])?;
        end(&span, &record(&attempt.kind), &Zval::null())
    }

    pub fn end(&self, error: Option<&Error>) -> Option<()> {
        end(
            &self.span,
            &record(&error.map(|it| it.kind)),
            &record(&error.and_then(|it| it.outcome)),
        )
    }

    fn start(tracer: Zval, name: &str, attributes: &Zval) -> Option<Self> {
        let builder =
            send(&send(&tracer, "spanBuilder", &[&name])?, "setSpanKind", &[&KIND_CLIENT])?;
        let span = send(&send(&builder, "setAttributes", &[attributes])?, "startSpan", &[])?;
        Some(Self { tracer, span })
    }

    fn context(&self) -> Option<(String, String)> {
        let context = send(&self.span, "getContext", &[])?;
        let get = |method| send(&context, method, &[]);
        get("isValid").filter(Zval::is_true)?;
        let (trace, span) = (get("getTraceId")?.string()?, get("getSpanId")?.string()?);
        let state =
            get("getTraceState").and_then(|state| send(&state, "__toString", &[])?.string());
        Some((
            format!("00-{trace}-{span}-{:02x}", get("getTraceFlags")?.long()?),
            state.unwrap_or_default(),
        ))
    }
}

/// A program that traces has loaded this class. Asking the autoloaders would cost every call.
fn tracer() -> Option<Zval> {
    ExecutorGlobals::get().class_table()?.get("opentelemetry\\api\\globals")?;
    let provider =
        engine::call(&"OpenTelemetry\\API\\Globals::tracerProvider".zval(), vec![]).ok()?;
    send(&provider, "getTracer", &[&"steadycall", &env!("CARGO_PKG_VERSION")])
}

fn end(span: &Zval, kind: &Zval, outcome: &Zval) -> Option<()> {
    if !kind.is_null() {
        send(span, "setStatus", &[&"Error"]);
        send(span, "setAttribute", &[&"error.type", kind]);
        send(span, "setAttribute", &[&"steadycall.outcome", outcome]);
    }
    send(span, "end", &[]).map(drop)
}

fn send(object: &Zval, method: &str, arguments: &[&dyn IntoZvalDyn]) -> Option<Zval> {
    object.object()?;
    engine::call(&vec![object.shallow_clone(), method.zval()].zval(), arguments.to_vec()).ok()
}
