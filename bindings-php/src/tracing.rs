//! Makes the OpenTelemetry spans that the core describes. Whatever the tracer throws is dropped.

use std::time::UNIX_EPOCH;

use ext_php_rs::convert::IntoZvalDyn;
use ext_php_rs::types::Zval;
use ext_php_rs::zend::ExecutorGlobals;
use steadycall_host::{EventKind, SpanContext, Task};

use crate::arguments::member;
use crate::engine::{self, ToZval};

const KIND_CLIENT: i64 = 1;

pub struct Span {
    tracer: Zval,
    span: Zval,
}

/// A program that traces has loaded this class. Asking the autoloaders would cost every call.
pub fn is_loaded() -> bool {
    let globals = ExecutorGlobals::get();
    globals
        .class_table()
        .is_some_and(|classes| classes.get("opentelemetry\\api\\globals").is_some())
}

impl Span {
    pub fn start(record: &Zval, task: &mut Task) -> Option<Self> {
        let provider =
            engine::call(&"OpenTelemetry\\API\\Globals::tracerProvider".zval(), vec![]).ok()?;
        let tracer = send(&provider, "getTracer", &[&"steadycall", &env!("CARGO_PKG_VERSION")])?;
        let builder = send(&builder(&tracer, record)?, "setSpanKind", &[&KIND_CLIENT])?;
        let span = send(&builder, "startSpan", &[])?;
        let context = send(&span, "getContext", &[])?;
        let get = |method| send(&context, method, &[]);
        let state =
            get("getTraceState").and_then(|state| send(&state, "__toString", &[])?.string());
        task.reply_span(&SpanContext {
            trace_id: get("getTraceId")?.str()?,
            span_id: get("getSpanId")?.str()?,
            flags: get("getTraceFlags")?.long()? as u8,
            state: &state.unwrap_or_default(),
        });
        Some(Self { tracer, span })
    }

    /// Records an attempt under this span, or ends it.
    pub fn handle(&self, kind: EventKind, record: &Zval) -> Option<Zval> {
        let mut span = self.span.shallow_clone();
        if kind == EventKind::AttemptSpan {
            let began =
                UNIX_EPOCH.elapsed().ok()?.as_secs_f64() - member(record, "duration")?.double()?;
            let current =
                engine::call(&"OpenTelemetry\\Context\\Context::getCurrent".zval(), vec![]).ok()?;
            let parent = send(&span, "storeInContext", &[&current])?;
            let builder = send(&builder(&self.tracer, record)?, "setParent", &[&parent])?;
            let builder = send(&builder, "setStartTimestamp", &[&((began * 1e9) as i64)])?;
            span = send(&builder, "startSpan", &[])?;
        } else {
            send(&span, "setAttributes", &[member(record, "attributes")?]);
        }
        if member(record, "is_error")?.is_true() {
            send(&span, "setStatus", &[&"Error"]);
        }
        send(&span, "end", &[])
    }
}

fn builder(tracer: &Zval, record: &Zval) -> Option<Zval> {
    let builder = send(tracer, "spanBuilder", &[member(record, "name")?])?;
    send(&builder, "setAttributes", &[member(record, "attributes")?])
}

fn send(object: &Zval, method: &str, arguments: &[&dyn IntoZvalDyn]) -> Option<Zval> {
    object.object()?;
    engine::call(&vec![object.shallow_clone(), method.zval()].zval(), arguments.to_vec()).ok()
}
