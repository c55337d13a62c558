"""Does what each of a call's steps asks, blocking or on an event loop. It decides nothing."""

from __future__ import annotations

from . import _native
from ._errors import InputError, SteadycallError, from_record
from ._records import Absent, Attempt, Found, Response

TYPE_CHECKING = False
if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from collections.abc import Callable, Mapping
    from logging import Logger
    from typing import Any

    from typing_extensions import Unpack

    from ._options import ClientOptions
    from ._waker import Waker

    Hook = Callable[..., Any]

# What `Call.step` asks for; `call.rs` has the same numbers.
DONE, WAIT, FAILED, RECONCILE = range(4)


def logger() -> Logger:
    import logging

    return logging.getLogger("steadycall")


def report(record: dict[str, Any] | None, on_attempt: Hook | None) -> None:
    if record is None:
        return
    attempt = Attempt(**record)
    if attempt.kind is not None:
        logger().warning("%s", attempt.message, extra={"request_id": attempt.request_id})
    if on_attempt is not None:
        try:
            on_attempt(attempt)
        except Exception as error:
            # Its text could quote variables, and it must not cost the caller a result.
            logger().error("on_attempt raised %s; the call goes on", type(error).__name__)


def take_hook(options: dict[str, Any], name: str) -> Hook | None:
    hook: Hook | None = options.pop(name, None)
    if hook is not None and not callable(hook):
        raise InputError(f"{name} must be callable")
    return hook


class BaseClient:
    def __init__(self, endpoint: str, **options: Unpack[ClientOptions]) -> None:
        given: dict[str, Any] = dict(options)
        self._on_attempt = take_hook(given, "on_attempt")
        self._service = _native.Service(endpoint, given)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._service.origin!r})"

    def _graphql(self, query: str, variables: Mapping[str, Any] | None, options: Any) -> Calling:
        calling = Calling(self._on_attempt, options)
        can_reconcile = calling.reconcile is not None
        calling.call = self._service.graphql(query, variables, options, can_reconcile)
        return calling

    def _http(self, method: str, path: str, options: Any) -> Calling:
        calling = Calling(self._on_attempt, options)
        target = method, path, options.pop("query", None)
        json, body = options.pop("json", None), options.pop("body", None)
        can_reconcile = calling.reconcile is not None
        calling.call = self._service.http(target, json, body, options, can_reconcile)
        return calling


class Calling:
    """One call and its hooks."""

    call: _native.Call
    reconcile: Hook | None = None
    lookup_error: Exception | None = None
    found: Found | None = None

    def __init__(self, on_attempt: Hook | None, options: dict[str, Any]) -> None:
        self.on_attempt = on_attempt
        if options:
            self.on_attempt = take_hook(options, "on_attempt") or on_attempt
            self.reconcile = take_hook(options, "reconcile")

    def look_up(self) -> Any:
        try:
            return self.reconcile and self.reconcile()
        except Exception as error:
            self.lookup_error = error
            return None

    def looked_up(self, answer: object) -> None:
        """Passes on a look-up's answer. `Found(None)` is a miss that somebody forgot to check."""
        if isinstance(answer, Found) and answer.result is not None and answer.result is not False:
            self.found = answer
            self.call.found(answer.result)
        else:
            self.call.looked_up(isinstance(answer, Absent))

    def response(self, data: Any) -> Response:
        record, body = self.call.response()
        attempts = [Attempt(**fields) for fields in record["attempts"]]
        return Response(**{**record, "data": data, "body": body, "attempts": attempts})

    def ended_by(self, exception: BaseException) -> None:
        """Completes an exception that is on its way to the caller."""
        if isinstance(exception, SteadycallError):
            exception.__cause__ = self.lookup_error or exception.__cause__
            return
        record = self.call.cancel()
        error = exception.__dict__["_steadycall_error"] = from_record(record)
        if error.outcome in ("unknown", "partial"):
            logger().warning("%s (idempotency key %s)", error, error.idempotency_key)


def finish(calling: Calling) -> Any:
    """Blocks until the call is over."""
    try:
        while True:
            step, value = calling.call.step()
            if step == DONE:
                if calling.on_attempt is not None:
                    report(calling.call.successful_attempt(), calling.on_attempt)
                return value if calling.found is None else calling.found.result
            if step == FAILED:
                report(value, calling.on_attempt)
            else:
                calling.looked_up(calling.look_up())
    except BaseException as exception:
        calling.ended_by(exception)
        raise


async def finish_on_loop(calling: Calling) -> Any:
    loop, waker = _current_waker()
    ticket = next(waker.tickets) & 0xFFFFFFFF
    try:
        while True:
            step, value = calling.call.step(waker.queue, ticket)
            if step == WAIT:
                woken = waker.waiting[ticket] = loop.create_future()
                await woken
            elif step == DONE:
                if calling.on_attempt is not None:
                    report(calling.call.successful_attempt(), calling.on_attempt)
                return value if calling.found is None else calling.found.result
            elif step == FAILED:
                report(value, calling.on_attempt)
            else:
                calling.looked_up(await _look_up(calling))
    except BaseException as exception:
        waker.waiting.pop(ticket, None)
        calling.ended_by(exception)
        raise


async def _look_up(calling: Calling) -> Any:
    answer = calling.look_up()
    try:
        return await answer if hasattr(answer, "__await__") else answer
    except Exception as error:
        calling.lookup_error = error
        return None


def _current_waker() -> tuple[AbstractEventLoop, Waker]:
    """Imports asyncio at the first call, then steps aside for the real function."""
    from ._waker import current

    globals()["_current_waker"] = current
    return current()
