"""The blocking client."""

from __future__ import annotations

from ._base import BaseClient
from ._batching import Batch
from ._protocol import BATCH, PAGINATE, REQUEST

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
        driver = self._start(REQUEST, query, variables, options)
        return driver.data(driver.run())

    def execute(
        self, query: str, variables: Mapping[str, Any] | None = None, **options: Unpack[CallOptions]
    ) -> Response:
        """As `request`, with the reply's details."""
        driver = self._start(REQUEST, query, variables, options)
        return driver.response(driver.run())

    def http(self, method: str, path: str, **options: Unpack[HttpOptions]) -> Response:
        """Makes a plain HTTP call. `path` is appended to the endpoint's."""
        driver = self._http(method, path, options)
        return driver.response(driver.run())

    def batch(
        self, items: Iterable[Mapping[str, Any]], **options: Unpack[BatchOptions]
    ) -> Generator[Any]:
        """Runs items several at once, as they are read, and yields each one's `data` or its
        `SteadycallError`, in order. An item holds `query`, `variables` and a call's options."""
        driver = self._start(BATCH, "", None, options)
        return Batch(driver, items, "__iter__").results()

    def paginate(
        self,
        query: str,
        variables: Mapping[str, Any] | None = None,
        **options: Unpack[PagesOptions],
    ) -> Pages:
        """The nodes of a Relay connection, for `for`. Pages are fetched as needed."""
        from ._pages import Pages

        return Pages(self._start(PAGINATE, query, variables, options))

    @property
    def journal(self) -> Journal:
        """The outbox of this endpoint and account."""
        from ._journal import Journal

        return Journal(self)
