"""The blocking client."""

from __future__ import annotations

from ._batching import Batching
from ._calling import BaseClient

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator, Iterable, Mapping
    from typing import Any

    from typing_extensions import Self, Unpack

    from ._journal import Journal
    from ._options import BatchOptions, CallOptions, HttpOptions, PagesOptions
    from ._pages import Pages
    from ._records import Response


class Client(BaseClient):
    """A client for one endpoint. It serves many threads and survives `fork`."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def request(
        self, query: str, variables: Mapping[str, Any] | None = None, **options: Unpack[CallOptions]
    ) -> Any:
        """Runs a GraphQL operation and returns its `data`."""
        return self._graphql(query, variables, options).finish()

    def execute(
        self, query: str, variables: Mapping[str, Any] | None = None, **options: Unpack[CallOptions]
    ) -> Response:
        """As `request`, with the reply's details."""
        calling = self._graphql(query, variables, options)
        return calling.response(calling.finish())

    def http(self, method: str, path: str, **options: Unpack[HttpOptions]) -> Response:
        """Makes a plain HTTP call. `path` is appended to the endpoint's."""
        calling = self._http(method, path, options)
        return calling.response(calling.finish())

    def batch(
        self, items: Iterable[Mapping[str, Any]], **options: Unpack[BatchOptions]
    ) -> Generator[Any]:
        """Runs items several at once, as they are read, and yields each one's `data` or its
        `SteadycallError`, in order. An item holds `query`, `variables` and a call's options."""
        return Batching(items, self._hooks, options).blocking(self._service)

    def paginate(
        self,
        query: str,
        variables: Mapping[str, Any] | None = None,
        **options: Unpack[PagesOptions],
    ) -> Pages:
        """The nodes of a Relay connection, for `for`. Pages are fetched as needed."""
        from ._pages import Pages

        return Pages(self._service, self._hooks, query, variables, options)

    @property
    def journal(self) -> Journal:
        """The outbox of this endpoint and account."""
        from ._journal import Journal

        return Journal(self._service, self._hooks)
