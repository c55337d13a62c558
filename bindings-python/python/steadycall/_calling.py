"""Does what each of a call's steps asks, blocking or on an event loop. It decides nothing."""

from __future__ import annotations

from sys import modules

from . import _native
from ._errors import SteadycallError, from_record
from ._hooks import Hooks, logger, take_hook
from ._records import Absent, Attempt, Found, Response

TYPE_CHECKING = False
if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from collections.abc import Mapping
    from typing import Any

    from typing_extensions import Unpack

    from ._bell import Bell
    from ._hooks import Hook
    from ._options import ClientOptions
    from ._waker import Waker

# What `Call.step` asks for; `call.rs` and `token.rs` have the same numbers.
DONE, WAIT, FAILED, RECONCILE, TOKEN = 0, 1, 2, 3, 6


class BaseClient:
    def __init__(self, endpoint: str, **options: Unpack[ClientOptions]) -> None:
        given: dict[str, Any] = dict(options)
        hooks = self._hooks = Hooks(None, given)
        hooks.api_key = given.pop("api_key") if callable(given.get("api_key")) else None
        self._service = _native.Service(endpoint, given, hooks.api_key is not None)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._service.origin!r})"

    def close(self) -> None:
        """Closes the connections that no other client is using. Later calls are refused."""
        self._service.close()

    def _graphql(self, query: str, variables: Mapping[str, Any] | None, options: Any) -> Calling:
        calling = Calling(self._hooks, options)
        calling.reconcile = take_hook(options, "reconcile") if options else None
        can_reconcile = calling.reconcile is not None
        calling.call = self._service.graphql(query, variables, options, can_reconcile)
        return calling

    def _http(self, method: str, path: str, options: Any) -> Calling:
        calling = Calling(self._hooks, options)
        calling.reconcile = take_hook(options, "reconcile")
        target = method, path, options.pop("query", None)
        json, body = options.pop("json", None), options.pop("body", None)
        can_reconcile = calling.reconcile is not None
        calling.call = self._service.http(target, json, body, options, can_reconcile)
        return calling


class Calling(Hooks):
    """One call and its hooks."""

    call: _native.Call
    reconcile: Hook | None = None
    found: Found | None = None

    def finish(self) -> Any:
        """Blocks until the call is over."""
        self.start_trace(self.call)
        bell = bell_for_greenlets()
        try:
            while True:
                step, value = self.call.step(bell.queue) if bell else self.call.step()
                if step == DONE:
                    return self.succeeded(value)
                if step == WAIT and bell:
                    bell.wait_in_greenlet()
                elif step == FAILED:
                    self.report(value)
                elif step == TOKEN:
                    self.fetch_token(value)
                else:
                    self.looked_up(self.ask(self.reconcile))
        except BaseException as exception:
            self.ended_by(exception)
            raise

    async def finish_on_loop(self) -> Any:
        loop, waker = _current_waker()
        ticket = next(waker.tickets) & 0xFFFFFFFF
        self.start_trace(self.call)
        try:
            while True:
                step, value = self.call.step(waker.queue, ticket)
                if step == WAIT:
                    woken = waker.waiting[ticket] = loop.create_future()
                    await woken
                elif step == DONE:
                    return self.succeeded(value)
                elif step == FAILED:
                    self.report(value)
                elif step == TOKEN:
                    self.fetch_token_on_loop(value)
                else:
                    self.looked_up(await self.ask_on_loop(self.reconcile))
        except BaseException as exception:
            waker.waiting.pop(ticket, None)
            self.ended_by(exception)
            raise

    def looked_up(self, answer: object) -> None:
        found = answer if isinstance(answer, Found) else None
        if self.call.looked_up(found and found.result, isinstance(answer, Absent)):
            self.found = found

    def succeeded(self, value: Any) -> Any:
        if self.on_attempt is not None or self.trace is not None:
            self.report(self.call.successful_attempt())
        if self.trace is not None:
            self.trace.end()
        return value if self.found is None else self.found.result

    def response(self, data: Any) -> Response:
        record, body = self.call.response()
        attempts = [Attempt(**fields) for fields in record["attempts"]]
        return Response(**{**record, "data": data, "body": body, "attempts": attempts})

    def ended_by(self, exception: BaseException) -> None:
        """Completes an exception that is on its way to the caller."""
        if isinstance(exception, SteadycallError):
            error = exception
            error.__cause__ = self.cause or error.__cause__
        else:
            error = exception.__dict__["_steadycall_error"] = from_record(self.call.cancel())
            if error.outcome in ("unknown", "partial"):
                logger().warning("%s (idempotency key %s)", error, error.idempotency_key)
        if self.trace is not None:
            self.trace.end(error)


def bell_for_greenlets() -> Bell | None:
    """Under gevent, blocking this thread would stop every other greenlet."""
    if "gevent" not in modules:
        return None
    from ._bell import Bell

    return Bell()


def _current_waker() -> tuple[AbstractEventLoop, Waker]:
    """Imports asyncio at the first call, then steps aside for the real function."""
    from ._waker import current

    globals()["_current_waker"] = current
    return current()
