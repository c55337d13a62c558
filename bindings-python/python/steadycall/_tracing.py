"""Makes the OpenTelemetry spans that the core describes."""

from __future__ import annotations

from time import time_ns
from typing import Any

from opentelemetry import trace
from opentelemetry.trace import SpanKind, StatusCode

from ._native import VERSION, Task
from ._protocol import ATTEMPT_SPAN

_tracer = trace.get_tracer("steadycall", VERSION)


class Span:
    def __init__(self, record: dict[str, Any], task: Task) -> None:
        self.span = _tracer.start_span(record["name"], None, SpanKind.CLIENT, record["attributes"])
        context = self.span.get_span_context()
        trace_id, span_id = f"{context.trace_id:032x}", f"{context.span_id:016x}"
        task.reply_span(trace_id, span_id, context.trace_flags, context.trace_state.to_header())

    def handle(self, event: int, record: dict[str, Any]) -> None:
        """Records an attempt under this span, or ends it."""
        span = self.span
        if event == ATTEMPT_SPAN:
            began = time_ns() - int(record["duration"] * 1e9)
            parent = trace.set_span_in_context(span)
            span = _tracer.start_span(record["name"], parent, start_time=began)
        span.set_attributes(record["attributes"])
        if record["is_error"]:
            span.set_status(StatusCode.ERROR)
        span.end()
