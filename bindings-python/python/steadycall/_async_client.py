"""The asyncio client."""

from __future__ import annotations

from ._base import BaseClient
from ._batching import Batch
from ._protocol import BATCH, PAGINATE, REQUEST

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import AsyncGenerator, AsyncIterable, Iterable, Mapping
    from typing import Any

    from typing_extensions import Self, Unpack

    from ._journal import AsyncJournal
    from ._options import BatchOptions, CallOptions, HttpOptions, PagesOptions
    from ._pages import AsyncPages
    from ._records import Response


class AsyncClient(BaseClient):
    """As `Client`, for asyncio. One client serves any number of event loops."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.close()

    async def aclose(self) -> None:
        """As `close`, for `contextlib.aclosing`."""
        self.close()

    async def request(
        self, query: str, variables: Mapping[str, Any] | None = None, **options: Unpack[CallOptions]
    ) -> Any:
        """Runs a GraphQL operation and returns its `data`."""
        driver = self._start(REQUEST, query, variables, options)
        return driver.data(await driver.run_on_loop())

    async def execute(
        self, query: str, variables: Mapping[str, Any] | None = None, **options: Unpack[CallOptions]
    ) -> Response:
        """As `request`, with the reply's details."""
        driver = self._start(REQUEST, query, variables, options)
        return driver.response(await driver.run_on_loop())

    async def http(self, method: str, path: str, **options: Unpack[HttpOptions]) -> Response:
        """Makes a plain HTTP call. `path` is appended to the endpoint's."""
        driver = self._http(method, path, options)
        return driver.response(await driver.run_on_loop())

    def batch(
        self,
        items: Iterable[Mapping[str, Any]] | AsyncIterable[Mapping[str, Any]],
        **options: Unpack[BatchOptions],
    ) -> AsyncGenerator[Any]:
        """As `Client.batch`, for `async for`."""
        driver = self._start(BATCH, "", None, options)
        return Batch(driver, items, "__aiter__", "__iter__").results_on_loop()

    def paginate(
        self,
        query: str,
        variables: Mapping[str, Any] | None = None,
        **options: Unpack[PagesOptions],
    ) -> AsyncPages:
        """The nodes of a Relay connection, for `async for`. Pages are fetched as needed."""
        from ._pages import AsyncPages

        return AsyncPages(self._start(PAGINATE, query, variables, options))

    @property
    def journal(self) -> AsyncJournal:
        """The outbox of this endpoint and account."""
        from ._journal import AsyncJournal

        return AsyncJournal(self)
