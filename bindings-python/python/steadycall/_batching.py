"""Feeds a batch its items, and yields its results."""

from __future__ import annotations

from ._errors import InputError
from ._protocol import DONE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from asyncio import Future
    from collections.abc import AsyncGenerator, Generator
    from typing import Any

    from ._driver import Driver, Hook


class Batch:
    is_forgotten = False
    source_error: BaseException | None = None
    """It is raised after the results of the items before it."""
    coming: Future[Any] | None = None

    def __init__(self, driver: Driver, items: Any, *protocols: str) -> None:
        start = next(filter(None, (getattr(items, name, None) for name in protocols)), None)
        if start is None or isinstance(items, (str, bytes)) or hasattr(items, "keys"):
            raise InputError("items must be an iterable of mappings")
        self.driver, self.items, self.is_forgotten = driver, start(), True

    def __del__(self) -> None:
        if self.is_forgotten:
            from warnings import warn

            warn("a batch was never iterated, so it sent nothing", RuntimeWarning, stacklevel=2)

    def results(self) -> Generator[Any]:
        self.is_forgotten, self.driver.give_item = False, self.give_item
        try:
            while (result := self.driver.run())[0] != DONE:
                yield result[1]
        finally:
            self.close()
        if self.source_error is not None:
            raise self.source_error

    async def results_on_loop(self) -> AsyncGenerator[Any]:
        self.is_forgotten, self.driver.give_item = False, self.give_item
        try:
            while (result := await self.driver.run_on_loop())[0] != DONE:
                yield result[1]
        finally:
            self.close()
        if self.source_error is not None:
            raise self.source_error

    def give_item(self) -> None:
        if not hasattr(self.items, "__anext__"):
            return self.reply(self.items.__next__)
        from asyncio import ensure_future

        # Results must not wait for a source that is silent.
        self.coming = ensure_future(self.items.__anext__())
        self.coming.add_done_callback(lambda it: self.reply(it.result))

    def reply(self, next_item: Hook) -> None:
        task = self.driver.task
        try:
            item = next_item()
        except BaseException as error:
            if self.coming is None and not isinstance(error, Exception):
                raise
            if not isinstance(error, (StopIteration, StopAsyncIteration)):
                self.source_error = error
            return task.reply_no_item(None)
        if not hasattr(item, "keys"):
            return task.reply_no_item("an item must be a mapping that holds a query")
        try:
            options = {**item}
            task.reply_item(options.pop("query", None), options.pop("variables", None), options)
        except Exception as error:
            is_ours = isinstance(error, InputError)
            task.reply_no_item(str(error) if is_ours else "reading the item raised an exception")

    def close(self) -> None:
        if self.coming is not None:
            self.coming.cancel()
        del self.driver.give_item
        self.driver.cancel(None)
