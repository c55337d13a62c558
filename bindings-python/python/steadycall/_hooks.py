"""The caller's functions, and the log. None of them can cost a call its result."""

from __future__ import annotations

from sys import modules

from ._errors import InputError
from ._records import Attempt

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from logging import Logger
    from typing import Any

    from ._tracing import Trace

    Hook = Callable[..., Any]


# A loop holds its tasks only weakly.
_fetches: set[object] = set()


def logger() -> Logger:
    import logging

    return logging.getLogger("steadycall")


def take_hook(options: dict[str, Any], name: str) -> Hook | None:
    hook: Hook | None = options.pop(name, None)
    if hook is not None and not callable(hook):
        raise InputError(f"{name} must be callable")
    return hook


class Hooks:
    """Those of a client, or of one of its calls, which takes its own out of `options`."""

    on_attempt: Hook | None = None
    api_key: Hook | None = None
    trace: Trace | None = None
    cause: Exception | None = None
    """What one of the caller's functions raised."""

    def __init__(self, client: Hooks | None, options: dict[str, Any] | None) -> None:
        if client is not None:
            self.on_attempt, self.api_key = client.on_attempt, client.api_key
        if options:
            self.on_attempt = take_hook(options, "on_attempt") or self.on_attempt

    def start_trace(self, work: Any) -> None:
        """Only a program that has imported OpenTelemetry can be using it."""
        if "opentelemetry.trace" in modules:
            from ._tracing import start

            self.trace = start(work)

    def report(self, record: dict[str, Any] | None) -> None:
        if record is None:
            return
        attempt = Attempt(**record)
        if attempt.number == 0 and attempt.kind is None:
            logger().warning("%s", attempt.message, extra={"request_id": None})
            return
        if attempt.kind is not None:
            logger().warning("%s", attempt.message, extra={"request_id": attempt.request_id})
        if self.trace is not None:
            self.trace.add(attempt)
        if self.on_attempt is not None:
            try:
                self.on_attempt(attempt)
            except Exception as error:
                # Its text could quote variables.
                logger().error("on_attempt raised %s; the call goes on", type(error).__name__)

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

    def fetch_token(self, asking: Any) -> None:
        try:
            asking.answer(self.ask(self.api_key))
        finally:
            asking.release()

    def fetch_token_on_loop(self, asking: Any) -> None:
        """In a task of its own, so that the call still keeps its deadline."""
        from asyncio import ensure_future

        async def fetch() -> None:
            try:
                asking.answer(await self.ask_on_loop(self.api_key))
            finally:
                asking.release()

        _fetches.add(task := ensure_future(fetch()))
        task.add_done_callback(_fetches.discard)
