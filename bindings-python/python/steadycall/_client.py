"""The blocking client."""

from __future__ import annotations

from ._batching import Batching
from ._calling import DONE, FAILED, BaseClient, Calling, report

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator, Iterable, Mapping
    from typing import Any

    from typing_extensions import Unpack

    from ._options import BatchOptions, CallOptions, HttpOptions
    from ._records import Response


class Client(BaseClient):
    """A client for one endpoint. It serves many threads, survives `fork` and needs no closing."""

    def request(
        self, query: str, variables: Mapping[str, Any] | None = None, **options: Unpack[CallOptions]
    ) -> Any:
        """Runs a GraphQL operation and returns its `data`."""
        return _finish(self._graphql(query, variables, options))

    def execute(
        self, query: str, variables: Mapping[str, Any] | None = None, **options: Unpack[CallOptions]
    ) -> Response:
        """As `request`, with the reply's details."""
        calling = self._graphql(query, variables, options)
        return calling.response(_finish(calling))

    def http(self, method: str, path: str, **options: Unpack[HttpOptions]) -> Response:
        """Makes a plain HTTP call. `path` is appended to the endpoint's."""
        calling = self._http(method, path, options)
        return calling.response(_finish(calling))

    def batch(
        self, items: Iterable[Mapping[str, Any]], **options: Unpack[BatchOptions]
    ) -> Generator[Any]:
        """Runs items several at once, as they are read, and yields each one's `data` or its
        `SteadycallError`, in order. An item holds `query`, `variables` and a call's options."""
        return Batching(items, self._on_attempt, options).blocking(self._service)


def _finish(calling: Calling) -> Any:
    try:
        while True:
            step, value = calling.call.step()
            if step == DONE:
                if calling.on_attempt is not None:
                    report(calling.call.successful_attempt(), calling.on_attempt)
                return value
            if step == FAILED:
                report(value, calling.on_attempt)
            elif calling.is_found(answer := calling.look_up()):
                return answer.result
    except BaseException as exception:
        calling.ended_by(exception)
        raise
