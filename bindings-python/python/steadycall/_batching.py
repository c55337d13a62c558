"""Drives a batch, blocking or on an event loop."""

from __future__ import annotations

from ._calling import DONE, FAILED, TOKEN, WAIT, bell_for_greenlets
from ._errors import InputError
from ._hooks import Hooks, logger

TYPE_CHECKING = False
if TYPE_CHECKING:
    from asyncio import Future
    from collections.abc import AsyncGenerator, Generator
    from typing import Any

    from . import _native
    from ._bell import Bell
    from ._hooks import Hook

# What only `Batch.step` asks for; `batch.rs` has the same numbers.
WANTED, RESULT = 4, 5


class Batching(Hooks):
    batch: _native.Batch
    forgotten = False
    source_error: Exception | None = None

    def __init__(self, items: Any, hooks: Hooks, options: Any) -> None:
        super().__init__(hooks, options)
        self.items, self.options = items, options

    def __del__(self) -> None:
        if self.forgotten:
            from warnings import warn

            warn("a batch was never iterated, so it sent nothing", RuntimeWarning, stacklevel=2)

    def blocking(self, service: _native.Service) -> Generator[Any]:
        self.take_items("__iter__")
        bell = bell_for_greenlets()
        self.batch = service.batch(self.options, bell.queue if bell else None)
        self.forgotten = True
        return self._blocking(bell)

    def on_loop(self, service: _native.Service) -> AsyncGenerator[Any]:
        self.take_items("__aiter__", "__iter__")
        # Only to refuse bad options now, for there may be no loop yet.
        service.batch(self.options)
        self.forgotten = True
        return self._on_loop(service)

    def take_items(self, *protocols: str) -> None:
        start = next(filter(None, (getattr(self.items, name, None) for name in protocols)), None)
        if start is None or isinstance(self.items, (str, bytes)) or hasattr(self.items, "keys"):
            raise InputError("items must be an iterable of mappings")
        self.items = start()

    def _blocking(self, bell: Bell | None) -> Generator[Any]:
        self.forgotten = False
        self.start_trace(self.batch)
        try:
            while True:
                step, value = self.batch.step(True)
                if step == WANTED:
                    self.pull(self.items.__next__)
                elif step == WAIT and bell:
                    bell.wait_in_greenlet()
                elif step == TOKEN:
                    self.fetch_token(value)
                elif step == DONE:
                    break
                elif self.is_result(step, value):
                    yield value
        finally:
            self.close()
        if self.source_error is not None:
            raise self.source_error

    async def _on_loop(self, service: _native.Service) -> AsyncGenerator[Any]:
        from asyncio import FIRST_COMPLETED, ensure_future, wait

        from ._waker import current

        loop, waker = current()
        ticket = next(waker.tickets) & 0xFFFFFFFF
        self.batch, self.forgotten = service.batch(self.options, waker.queue, ticket), False
        coming: Future[Any] | None = None
        self.start_trace(self.batch)
        try:
            while True:
                step, value = self.batch.step(coming is None or coming.done())
                if step == WANTED and coming is not None:
                    self.pull(coming.result)
                    coming = None
                elif step == WANTED and hasattr(self.items, "__anext__"):
                    # Results must not wait for a source that is silent.
                    coming = ensure_future(self.items.__anext__())
                elif step == WANTED:
                    self.pull(self.items.__next__)
                elif step == WAIT:
                    woken = waker.waiting[ticket] = loop.create_future()
                    either = [woken] if coming is None or coming.done() else [woken, coming]
                    await wait(either, return_when=FIRST_COMPLETED)
                elif step == TOKEN:
                    self.fetch_token_on_loop(value)
                elif step == DONE:
                    break
                elif self.is_result(step, value):
                    yield value
        finally:
            waker.waiting.pop(ticket, None)
            if coming is not None:
                coming.cancel()
            self.close()
        if self.source_error is not None:
            raise self.source_error

    def pull(self, next_item: Hook) -> None:
        """A source's own error is raised after the results of the items before it."""
        try:
            item = next_item()
        except Exception as error:
            if not isinstance(error, (StopIteration, StopAsyncIteration)):
                self.source_error = error
            return self.batch.end()
        if not hasattr(item, "keys"):
            return self.batch.refuse("an item must be a mapping that holds a query")
        options = {**item}
        try:
            self.batch.push(options.pop("query", None), options.pop("variables", None), options)
        except InputError as error:
            self.batch.refuse(str(error))

    def is_result(self, step: int, value: Any) -> bool:
        if step == FAILED:
            self.report(value)
        elif self.on_attempt is not None or self.trace is not None:
            self.report(self.batch.successful_attempt())
        return step == RESULT

    def close(self) -> None:
        for line in self.batch.abandon():
            logger().warning("%s", line)
        if self.trace is not None:
            self.trace.end()
