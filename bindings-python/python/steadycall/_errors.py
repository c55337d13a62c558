"""The exceptions: one class for each thing that a caller does about a failure."""

from __future__ import annotations

from ._records import Attempt

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any, Literal


class SteadycallError(Exception):
    """The base of every error. It pickles with all its fields."""

    # generated: SteadycallError
    kind: str = "input"
    code: str | None = None
    sub_code: str | None = None
    params: Any = None
    request_id: str | None = None
    status: int | None = None
    headers: Mapping[str, str] = {}
    """Of the last reply, with lower-case names."""
    body: bytes = b""
    """The last reply's body, with any token masked."""
    errors: Sequence[dict[str, Any]] = ()
    data: Any = None
    outcome: Literal["not_applied", "partial", "unknown"] | None = None
    """What became of a write. A read has none."""
    attempts: Sequence[Attempt] = ()
    idempotency_key: str | None = None
    retry_after: float | None = None
    """How long to leave the service alone."""
    safe_to_repeat: bool = True
    """False when making the same call again could write twice."""
    # generated: end


class InputError(SteadycallError, ValueError):
    """An option, endpoint or variable cannot be used. Nothing was sent."""


class RefusedError(SteadycallError):
    """The same call would fail again."""


class UnavailableError(SteadycallError):
    """The call gave up, and is safe to make again later."""


class InDoubtError(SteadycallError):
    """A write may have been applied, wholly or in part."""


_CLASSES = {
    "input": InputError,
    "refused": RefusedError,
    "unavailable": UnavailableError,
    "in_doubt": InDoubtError,
}


def from_record(record: dict[str, Any], body: bytes = b"") -> SteadycallError:
    error = _CLASSES[record.pop("category")](record.pop("message"))
    attempts = [Attempt(**fields) for fields in record["attempts"]]
    error.__dict__.update(record, attempts=attempts, body=body)
    return error


def interrupted(exception: BaseException) -> SteadycallError | None:
    """The key and outcome of the call that a cancellation, timeout or Ctrl-C cut short."""
    link: BaseException | None = exception
    while link is not None:
        error = getattr(link, "_steadycall_error", None)
        if isinstance(error, SteadycallError):
            return error
        link = link.__context__
    return None
