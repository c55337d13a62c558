"""The plain records that calls give and take.

Here and throughout the package, `typing`, `logging` and `asyncio` are imported late or never:
each would cost more than the rest of the import.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Final, Literal


class _Frozen:
    _shown: tuple[str, ...]

    def __init__(self, **fields: Any) -> None:
        self.__dict__.update(fields)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"{type(self).__name__} is read-only")

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={getattr(self, name)!r}" for name in self._shown)
        return f"{type(self).__name__}({fields})"


class Attempt(_Frozen):
    """One attempt. It holds no token, variable or text of the server's."""

    _shown = ("number", "kind", "status", "code", "request_id")

    # generated: Attempt
    number: int
    """From 1; 0 for a warning about the journal."""
    kind: str | None
    """What went wrong, unless it succeeded."""
    status: int | None
    code: str | None
    sub_code: str | None
    request_id: str | None
    duration: float
    wait: float | None
    """The wait before the next attempt, if one is planned."""
    message: str
    # generated: end


class Response(_Frozen):
    """A success, with all that is known of it."""

    _shown = ("status", "request_id", "idempotency_key", "reconciled")

    # generated: Response
    data: Any
    """GraphQL's `data`; for `http`, the body if it is JSON."""
    extensions: Any
    status: int | None
    """There is none when `reconcile` found the result."""
    headers: dict[str, str]
    """With lower-case names."""
    request_id: str | None
    attempts: list[Attempt]
    idempotency_key: str | None
    reconciled: bool
    """Whether the result came from `reconcile`."""
    replayed: bool
    """Whether it came from the journal, so that this call sent nothing."""
    body: bytes
    # generated: end


class Entry(_Frozen):
    """A write in the journal. Times are seconds since 1970."""

    _shown = ("operation_id", "state", "outcome")

    # generated: Entry
    operation_id: str
    state: Literal["pending", "sending", "done", "failed", "in_doubt", "discarded"]
    outcome: Literal["not_applied", "partial", "unknown"] | None
    """There is none once it is done, or while it is being sent."""
    origin: str
    account: str | None
    group: str | None
    idempotency_key: str | None
    attempt_count: int
    created_at: float
    first_sent_at: float | None
    updated_at: float
    due_at: float | None
    problem: str | None
    data: Any
    errors: list[Any]
    # generated: end


class Drained(_Frozen):
    """What one drain did, and how many writes it left waiting."""

    _shown = ("delivered", "failed", "in_doubt", "waiting")

    # generated: Drained
    delivered: int
    failed: int
    in_doubt: int
    waiting: int
    """Not yet due, behind a failed or parked write, or another token's."""
    # generated: end


class Found(_Frozen):
    """What `reconcile` returns when the write exists: the call succeeds with `result`."""

    _shown = ()

    result: Any

    def __init__(self, result: Any) -> None:
        super().__init__(result=result)


class Absent(_Frozen):
    """The type of `ABSENT`."""

    _shown = ()


ABSENT: Final = Absent()
"""What `reconcile` returns when it knows that the write does not exist."""
