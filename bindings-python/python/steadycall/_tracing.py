"""OpenTelemetry spans for a call or a batch, and for each attempt."""

from __future__ import annotations

from time import time_ns
from typing import TYPE_CHECKING, Any

from opentelemetry import trace
from opentelemetry.trace import SpanKind, StatusCode

from ._native import VERSION

if TYPE_CHECKING:
    from ._records import Attempt

_tracer = trace.get_tracer("steadycall", VERSION)


def start(work: Any) -> Trace | None:
    described = work.span() if hasattr(work, "span") else {"name": "batch"}
    if described is None:
        return None
    span = _tracer.start_span(kind=SpanKind.CLIENT, **described)
    context = span.get_span_context()
    if context.is_valid:
        parent = f"00-{context.trace_id:032x}-{context.span_id:016x}-{context.trace_flags:02x}"
        work.trace(parent, context.trace_state.to_header())
    return Trace(span) if span.is_recording() else None


class Trace:
    """Spans hold no message, for a server's text may quote variables."""

    def __init__(self, span: trace.Span) -> None:
        self.span = span

    def add(self, attempt: Attempt) -> None:
        attributes = {
            "steadycall.attempt": attempt.number,
            "steadycall.request_id": attempt.request_id,
            "http.response.status_code": attempt.status,
        }
        span = _tracer.start_span(
            "attempt",
            trace.set_span_in_context(self.span),
            attributes={name: value for name, value in attributes.items() if value is not None},
            start_time=time_ns() - int(attempt.duration * 1e9),
        )
        Trace(span).end(attempt)

    def end(self, failure: object = None) -> None:
        if kind := getattr(failure, "kind", None):
            self.span.set_status(StatusCode.ERROR)
            self.span.set_attribute("error.type", kind)
        if outcome := getattr(failure, "outcome", None):
            self.span.set_attribute("steadycall.outcome", outcome)
        self.span.end()
