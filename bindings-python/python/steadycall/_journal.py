"""`client.journal`: writes that are recorded now, and delivered by a worker."""

from __future__ import annotations

from . import _native
from ._calling import Calling
from ._records import Drained, Entry

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from typing_extensions import Unpack

    from ._hooks import Hook, Hooks
    from ._options import DrainOptions, EnqueueOptions

    Variables = Mapping[str, Any] | None


class _BaseJournal:
    def __init__(self, service: _native.Service, hooks: Hooks) -> None:
        self._journal, self._hooks = _native.Journal(service), hooks

    def insert(
        self, query: str, variables: Variables = None, **options: Unpack[EnqueueOptions]
    ) -> tuple[str, list[str]]:
        """The SQL and parameters that enqueue a write, for you to run in your own transaction."""
        statement = self._journal.insert(query, variables, options)
        return statement["sql"], statement["params"]

    def _start(self, verb: Hook, *arguments: Any, hooks: Any = None) -> Calling:
        """Takes the hooks out of the options in `hooks` first."""
        calling = Calling(self._hooks, hooks)
        calling.call = verb(*arguments)
        return calling


class Journal(_BaseJournal):
    def enqueue(
        self, query: str, variables: Variables = None, **options: Unpack[EnqueueOptions]
    ) -> Entry:
        """Records a write under its `operation_id`, and sends nothing."""
        return Entry(**self._start(self._journal.enqueue, query, variables, options).finish())

    def get(self, operation_id: str) -> Entry | None:
        """What became of a write."""
        record = self._start(self._journal.get, operation_id).finish()
        return Entry(**record) if record else None

    def drain(self, **options: Unpack[DrainOptions]) -> Drained:
        """Delivers, through any outage, until nothing is left that can be delivered."""
        return Drained(**self._start(self._journal.drain, options, hooks=options).finish())


class AsyncJournal(_BaseJournal):
    """As `Journal`, for asyncio."""

    async def enqueue(
        self, query: str, variables: Variables = None, **options: Unpack[EnqueueOptions]
    ) -> Entry:
        calling = self._start(self._journal.enqueue, query, variables, options)
        return Entry(**await calling.finish_on_loop())

    async def get(self, operation_id: str) -> Entry | None:
        record = await self._start(self._journal.get, operation_id).finish_on_loop()
        return Entry(**record) if record else None

    async def drain(self, **options: Unpack[DrainOptions]) -> Drained:
        calling = self._start(self._journal.drain, options, hooks=options)
        return Drained(**await calling.finish_on_loop())
