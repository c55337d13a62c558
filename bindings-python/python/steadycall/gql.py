"""Transports for gql 4, so that a program keeps its client and gains steadycall's retries.

A failure is raised as gql's own error, with the `SteadycallError` as its `__cause__`. A call's
options go in `extra_args`.
"""

from __future__ import annotations

from asyncio import CancelledError
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from gql import GraphQLRequest
from gql.transport import AsyncTransport, Transport
from gql.transport.exceptions import TransportQueryError, TransportServerError
from graphql import ExecutionResult

from . import AsyncClient, Client, InputError, SteadycallError, interrupted

__all__ = ["AsyncSteadycallTransport", "SteadycallTransport"]


class SteadycallTransport(Transport):
    def __init__(self, client: Client) -> None:
        self.client = client

    def execute(self, request: GraphQLRequest, extra_args: Any = None) -> ExecutionResult:
        with _as_gql_errors():
            response = self.client.execute(**_arguments(request), **extra_args or {})
        return ExecutionResult(response.data, extensions=response.extensions)


class AsyncSteadycallTransport(AsyncTransport):
    def __init__(self, client: AsyncClient) -> None:
        self.client = client
        self._cut_short: deque[tuple[str, SteadycallError]] = deque(maxlen=1000)
        """Writes that gql's own timeout left in doubt. Its reconnecting session repeats them."""

    async def connect(self) -> None:
        """Connections belong to the process."""

    async def close(self) -> None:
        """Connections belong to the process."""

    async def execute(self, request: GraphQLRequest, extra_args: Any = None) -> ExecutionResult:
        arguments = {**_arguments(request), **(extra_args or {})}
        with _as_gql_errors():
            for earlier in self._cut_short:
                if earlier[0] == repr(arguments):
                    self._cut_short.remove(earlier)
                    raise earlier[1]
            try:
                response = await self.client.execute(**arguments)
            except CancelledError as cancelled:
                if (error := interrupted(cancelled)) and not error.safe_to_repeat:
                    self._cut_short.append((repr(arguments), error))
                raise
        return ExecutionResult(response.data, extensions=response.extensions)

    def subscribe(self, request: GraphQLRequest) -> NoReturn:
        raise InputError("steadycall has no subscriptions")


def _arguments(request: GraphQLRequest) -> dict[str, Any]:
    return {
        "query": request.payload["query"],
        "variables": request.variable_values,
        "operation_name": request.operation_name,
    }


@contextmanager
def _as_gql_errors() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except SteadycallError as error:
        # gql's reconnecting session sends a request again after any other error.
        if error.errors or not error.safe_to_repeat:
            raise TransportQueryError(
                str(error), errors=[*error.errors], data=error.data
            ) from error
        raise TransportServerError(str(error), error.status) from error
