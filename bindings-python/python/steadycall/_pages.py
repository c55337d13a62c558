"""What `paginate` returns."""

from __future__ import annotations

from ._errors import InputError
from ._protocol import DONE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from asyncio import Lock
    from typing import Any

    from ._driver import Driver


class _BasePages:
    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self._left: list[Any] = []
        """The page's remaining nodes, the last first."""
        self._page_end = driver.task.cursor(0)

    @property
    def cursor(self) -> str | None:
        """Pass it as `cursor` to go on without missing a node."""
        return self._driver.task.cursor(len(self._left)) if self._left else self._page_end

    def _take(self, result: tuple[int, Any], end: type[Exception]) -> None:
        if result[0] == DONE:
            raise end
        self._left, self._page_end = self._driver.data(result)[::-1], self._driver.task.cursor(0)


class Pages(_BasePages):
    """After an error, iterating again asks for the same page."""

    _is_fetching = False

    def __iter__(self) -> Pages:
        return self

    def __next__(self) -> Any:
        while not self._left:
            if self._is_fetching:
                raise InputError("this list is already fetching a page")
            self._is_fetching = True
            try:
                self._take(self._driver.run(), StopIteration)
            finally:
                self._is_fetching = False
        return self._left.pop()


class AsyncPages(_BasePages):
    """Several tasks may share it."""

    _lock: Lock | None = None

    def __aiter__(self) -> AsyncPages:
        return self

    async def __anext__(self) -> Any:
        while not self._left:
            from asyncio import Lock

            self._lock = self._lock or Lock()
            async with self._lock:
                if not self._left:
                    self._take(await self._driver.run_on_loop(), StopAsyncIteration)
        return self._left.pop()
