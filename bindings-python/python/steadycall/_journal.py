"""`client.journal`: writes that are recorded now, and delivered by a worker."""

from __future__ import annotations

from ._protocol import DRAIN, ENQUEUE, GET, INSERT
from ._records import Drained, Entry

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from typing_extensions import Unpack

    from ._base import BaseClient
    from ._options import DrainOptions, EnqueueOptions

    Variables = Mapping[str, Any] | None


class _BaseJournal:
    def __init__(self, client: BaseClient) -> None:
        self._client = client

    def insert(
        self, query: str, variables: Variables = None, **options: Unpack[EnqueueOptions]
    ) -> tuple[str, list[str]]:
        """The SQL and parameters that enqueue a write, for you to run in your own transaction."""
        statement = self._run(INSERT, query, variables, options)
        return statement["sql"], statement["params"]

    def _run(self, verb: int, text: str, variables: object, options: Any) -> Any:
        driver = self._client._start(verb, text, variables, options)
        return driver.data(driver.run())

    async def _run_on_loop(self, verb: int, text: str, variables: object, options: Any) -> Any:
        driver = self._client._start(verb, text, variables, options)
        return driver.data(await driver.run_on_loop())


class Journal(_BaseJournal):
    def enqueue(
        self, query: str, variables: Variables = None, **options: Unpack[EnqueueOptions]
    ) -> Entry:
        """Records a write under its `operation_id`, and sends nothing."""
        return Entry(**self._run(ENQUEUE, query, variables, options))

    def get(self, operation_id: str) -> Entry | None:
        """What became of a write."""
        record = self._run(GET, operation_id, None, {})
        return Entry(**record) if record else None

    def drain(self, **options: Unpack[DrainOptions]) -> Drained:
        """Delivers, through any outage, until nothing is left that can be delivered."""
        return Drained(**self._run(DRAIN, "", None, options))


class AsyncJournal(_BaseJournal):
    """As `Journal`, for asyncio."""

    async def enqueue(
        self, query: str, variables: Variables = None, **options: Unpack[EnqueueOptions]
    ) -> Entry:
        return Entry(**await self._run_on_loop(ENQUEUE, query, variables, options))

    async def get(self, operation_id: str) -> Entry | None:
        record = await self._run_on_loop(GET, operation_id, None, {})
        return Entry(**record) if record else None

    async def drain(self, **options: Unpack[DrainOptions]) -> Drained:
        return Drained(**await self._run_on_loop(DRAIN, "", None, options))
