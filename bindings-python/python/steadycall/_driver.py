"""Does what a task's events ask, blocking or on an event loop. It decides nothing."""

from __future__ import annotations

from sys import modules

from ._errors import InputError
from ._protocol import (
    ATTEMPT,
    DONE,
    FAILURE,
    NEED_ITEM,
    NEED_LOOKUP,
    NEED_TOKEN,
    NOTICE,
    START_SPAN,
    WAIT,
)
from ._records import Absent, Attempt, Found, Response

TYPE_CHECKING = False
if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from collections.abc import Callable
    from logging import Logger
    from typing import Any

    from ._base import BaseClient
    from ._native import Task
    from ._notifier import Notifier
    from ._tracing import Span
    from ._waker import Waker

    Hook = Callable[..., Any]

# A loop holds its tasks only weakly.
_token_fetches: set[object] = set()


class Driver:
    """One task, and the caller's functions. None of those can cost a call its result."""

    task: Task
    reconcile: Hook | None = None
    found: Found | None = None
    span: Span | None = None
    notifier: Notifier | None = None
    cause: Exception | None = None
    """What one of the caller's functions raised."""
    give_item: Hook
    """Only a batch has it."""

    def __init__(self, client: BaseClient, options: Any) -> None:
        """Takes the functions out of `options`."""
        self.client, self.on_attempt = client, client._on_attempt
        if options:
            self.on_attempt = take_hook(options, "on_attempt") or self.on_attempt
            self.reconcile = take_hook(options, "reconcile")
        # Only a program that has imported OpenTelemetry can be using it.
        has_tracer = "opentelemetry.trace" in modules
        self.hooks = self.reconcile is not None, self.on_attempt is not None, has_tracer
        self.is_observed = has_tracer or self.on_attempt is not None

    def run(self) -> tuple[int, Any]:
        """Blocks until the task's next result, or its end."""
        if self.notifier is None and "gevent" in modules:
            # Blocking this thread would stop every other greenlet.
            from ._notifier import Notifier

            self.notifier = Notifier()
        try:
            while True:
                event, value = self.task.next(self.notifier.queue if self.notifier else None)
                if event <= DONE:
                    return self.ended(event, value)
                if event == WAIT and self.notifier:
                    self.notifier.wait_in_greenlet()
                elif event == NEED_TOKEN:
                    try:
                        value.answer(self.ask(self.client._api_key))
                    finally:
                        value.release()
                elif event == NEED_LOOKUP:
                    self.reply_lookup(self.ask(self.reconcile))
                else:
                    self.handle(event, value)
        except BaseException as exception:
            self.notifier = None
            self.cancel(exception)
            raise

    async def run_on_loop(self) -> tuple[int, Any]:
        loop, waker = _current_waker()
        ticket = next(waker.tickets) & 0xFFFFFFFF
        try:
            while True:
                event, value = self.task.next(waker.queue, ticket)
                if event == WAIT:
                    woken = waker.waiting[ticket] = loop.create_future()
                    await woken
                elif event <= DONE:
                    return self.ended(event, value)
                elif event == NEED_TOKEN:
                    # In a task of its own, so that the call still keeps its deadline.
                    _token_fetches.add(fetch := loop.create_task(self.fetch_token(value)))
                    fetch.add_done_callback(_token_fetches.discard)
                elif event == NEED_LOOKUP:
                    self.reply_lookup(await self.ask_on_loop(self.reconcile))
                else:
                    self.handle(event, value)
        except BaseException as exception:
            waker.waiting.pop(ticket, None)
            self.cancel(exception)
            raise

    def data(self, result: tuple[int, Any]) -> Any:
        """Gives a result's data, or raises its error."""
        event, value = result
        if event == FAILURE:
            value.__cause__ = self.cause
            raise value
        return value if self.found is None else self.found.result

    def response(self, result: tuple[int, Any]) -> Response:
        data = self.data(result)
        record, body = self.task.response()
        attempts = [Attempt(**fields) for fields in record["attempts"]]
        return Response(**{**record, "data": data, "body": body, "attempts": attempts})

    def cancel(self, exception: BaseException | None) -> None:
        """Leaves the call's key and outcome on the exception that has cut it short."""
        error = self.task.cancel()
        if error is not None and exception is not None:
            exception.__dict__["_steadycall_error"] = error
            if error.outcome in ("unknown", "partial"):
                logger().warning("%s (idempotency key %s)", error, error.idempotency_key)
        self.take_reports()

    def ended(self, event: int, value: Any) -> tuple[int, Any]:
        if self.is_observed:
            self.take_reports()
        return event, value

    def take_reports(self) -> None:
        while report := self.task.report():
            self.handle(*report)

    def handle(self, event: int, record: Any) -> None:
        if event == NEED_ITEM:
            self.give_item()
        elif event == ATTEMPT:
            self.observe(Attempt(**record))
        elif event == NOTICE:
            logger().warning("%s", record["message"], extra={"request_id": None})
        elif event == START_SPAN:
            from ._tracing import Span

            self.span = Span(record, self.task)
        elif self.span is not None:
            self.span.handle(event, record)

    def observe(self, attempt: Attempt) -> None:
        if attempt.kind is not None:
            logger().warning("%s", attempt.message, extra={"request_id": attempt.request_id})
        try:
            if self.on_attempt is not None:
                self.on_attempt(attempt)
        except Exception as error:
            # Its text could quote variables.
            logger().error("on_attempt raised %s; the call goes on", type(error).__name__)

    def reply_lookup(self, answer: object) -> None:
        found = answer if isinstance(answer, Found) and is_value(answer.result) else None
        if self.task.reply_lookup(found and found.result, isinstance(answer, Absent)):
            self.found = found

    async def fetch_token(self, request: Any) -> None:
        try:
            request.answer(await self.ask_on_loop(self.client._api_key))
        except BaseException as exception:
            # Without an answer, the call would at once ask again.
            request.answer(exception)
            raise
        finally:
            request.release()

    def ask(self, hook: Hook | None) -> Any:
        """Gives what it returns, or what it raises."""
        try:
            return hook and hook()
        except Exception as error:
            self.cause = error
            return error

    async def ask_on_loop(self, hook: Hook | None) -> Any:
        answer = self.ask(hook)
        try:
            return await answer if hasattr(answer, "__await__") else answer
        except Exception as error:
            self.cause = error
            return error


def is_value(result: object) -> bool:
    """A look-up that was never called, or never awaited, has found nothing yet."""
    return not (callable(result) or hasattr(result, "__await__"))


def take_hook(options: dict[str, Any], name: str) -> Hook | None:
    hook: Hook | None = options.pop(name, None)
    if hook is not None and not callable(hook):
        raise InputError(f"{name} must be callable")
    return hook


def logger() -> Logger:
    import logging

    return logging.getLogger("steadycall")


def _current_waker() -> tuple[AbstractEventLoop, Waker]:
    """Imports asyncio at the first call, then steps aside for the real function."""
    from ._waker import current

    globals()["_current_waker"] = current
    return current()
