"""The asyncio client."""

from __future__ import annotations

from ._batching import Batching
from ._calling import BaseClient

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
        return await self._graphql(query, variables, options).finish_on_loop()

    async def execute(
        self, query: str, variables: Mapping[str, Any] | None = None, **options: Unpack[CallOptions]
    ) -> Response:
        """As `request`, with the reply's details."""
        calling = self._graphql(query, variables, options)
        return calling.response(await calling.finish_on_loop())

    async def http(self, method: str, path: str, **options: Unpack[HttpOptions]) -> Response:
        """Makes a plain HTTP call. `path` is appended to the endpoint's."""
        calling = self._http(method, path, options)
        return calling.response(await calling.finish_on_loop())

    def batch(
        self,
        items: Iterable[Mapping[str, Any]] | AsyncIterable[Mapping[str, Any]],
        **options: Unpack[BatchOptions],
    ) -> AsyncGenerator[Any]:
        """As `Client.batch`, for `async for`."""
        return Batching(items, self._hooks, options).on_loop(self._service)

    def paginate(
        self,
        query: str,
        variables: Mapping[str, Any] | None = None,
        **options: Unpack[PagesOptions],
    ) -> AsyncPages:
        """The nodes of a Relay connection, for `async for`. Pages are fetched as needed."""
        from ._pages import AsyncPages

        return AsyncPages(self._service, self._hooks, query, variables, options)

    @property
    def journal(self) -> AsyncJournal:
        """The outbox of this endpoint and account."""
        from ._journal import AsyncJournal

        return AsyncJournal(self._service, self._hooks)
