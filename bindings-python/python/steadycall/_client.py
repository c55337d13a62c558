"""The blocking client."""

from __future__ import annotations

from ._calling import DONE, FAILED, BaseClient, Calling

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from typing_extensions import Unpack

    from ._options import CallOptions, HttpOptions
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


def _finish(calling: Calling) -> Any:
    try:
        while True:
            step, value = calling.call.step()
            if step == DONE:
                if calling.on_attempt is not None:
                    calling.report(calling.call.successful_attempt())
                return value
            if step == FAILED:
                calling.report(value)
            elif calling.is_found(answer := calling.look_up()):
                return answer.result
    except BaseException as exception:
        calling.ended_by(exception)
        raise
