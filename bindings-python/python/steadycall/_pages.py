"""What `paginate` returns."""

from __future__ import annotations

from . import _native
from ._calling import Calling
from ._hooks import Hooks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from asyncio import Lock
    from typing import Any


class _BasePages:
    def __init__(
        self, service: _native.Service, hooks: Hooks, query: str, variables: object, options: Any
    ) -> None:
        self._hooks = Hooks(hooks, options)
        self._pager = _native.Pager(service, query, variables, options)
        self._left: list[Any] = []
        """The page's remaining nodes, the last first."""
        self._page_end = self._pager.cursor(0)

    @property
    def cursor(self) -> str | None:
        """Pass it as `cursor` to go on without missing a node."""
        return self._pager.cursor(len(self._left)) if self._left else self._page_end

    def _take(self, nodes: list[Any]) -> None:
        self._left, self._page_end = nodes[::-1], self._pager.cursor(0)

    def _next_page(self, end: type[Exception]) -> Calling:
        calling, call = Calling(self._hooks, None), self._pager.next_page()
        if call is None:
            raise end
        calling.call = call
        return calling


class Pages(_BasePages):
    """After an error, iterating again asks for the same page."""

    def __iter__(self) -> Pages:
        return self

    def __next__(self) -> Any:
        while not self._left:
            self._take(self._next_page(StopIteration).finish())
        return self._left.pop()


class AsyncPages(_BasePages):
    """Several tasks may share it."""

    _turning: Lock | None = None

    def __aiter__(self) -> AsyncPages:
        return self

    async def __anext__(self) -> Any:
        while not self._left:
            from asyncio import Lock

            self._turning = self._turning or Lock()
            async with self._turning:
                if not self._left:
                    self._take(await self._next_page(StopAsyncIteration).finish_on_loop())
        return self._left.pop()
