"""The asyncio client."""

from __future__ import annotations

from ._batching import Batching
from ._calling import DONE, FAILED, WAIT, BaseClient, Calling, report

TYPE_CHECKING = False
if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from collections.abc import AsyncGenerator, AsyncIterable, Iterable, Mapping
    from typing import Any

    from typing_extensions import Unpack

    from ._options import BatchOptions, CallOptions, HttpOptions
    from ._records import Response
    from ._waker import Waker


class AsyncClient(BaseClient):
    """As `Client`, for asyncio. One client serves any number of event loops."""

    async def request(
        self, query: str, variables: Mapping[str, Any] | None = None, **options: Unpack[CallOptions]
    ) -> Any:
        """Runs a GraphQL operation and returns its `data`."""
        return await _finish(self._graphql(query, variables, options))

    async def execute(
        self, query: str, variables: Mapping[str, Any] | None = None, **options: Unpack[CallOptions]
    ) -> Response:
        """As `request`, with the reply's details."""
        calling = self._graphql(query, variables, options)
        return calling.response(await _finish(calling))

    async def http(self, method: str, path: str, **options: Unpack[HttpOptions]) -> Response:
        """Makes a plain HTTP call. `path` is appended to the endpoint's."""
        calling = self._http(method, path, options)
        return calling.response(await _finish(calling))

    def batch(
        self,
        items: Iterable[Mapping[str, Any]] | AsyncIterable[Mapping[str, Any]],
        **options: Unpack[BatchOptions],
    ) -> AsyncGenerator[Any]:
        """As `Client.batch`, for `async for`."""
        return Batching(items, self._on_attempt, options).on_loop(self._service)


async def _finish(calling: Calling) -> Any:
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
                return value
            elif step == FAILED:
                report(value, calling.on_attempt)
            elif calling.is_found(answer := await _look_up(calling)):
                return answer.result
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
