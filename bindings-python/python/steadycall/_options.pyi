# docs/options.md says what each means. Durations are seconds.
from collections.abc import Awaitable, Callable, Mapping
from os import PathLike
from typing import Any, Literal, TypedDict

from ._records import Attempt

class File(TypedDict, total=False):
    path: str | PathLike[str]
    name: str
    type: str

class ClientOptions(TypedDict, total=False):
    on_attempt: Callable[[Attempt], object] | None
    # generated: client options
    api_key: str | Callable[[], str | Awaitable[str]] | None
    headers: Mapping[str, str] | None
    profile: str | PathLike[str] | None
    timeout: float | None
    deadline: float | None
    max_attempts: int | None
    base_delay: float | None
    max_delay: float | None
    jitter: Literal["up", "centered", "full", "none"] | None
    idempotency: Literal["auto", "header", "none"] | None
    key_lifetime: float | None
    settle: float | None
    rate: str | None
    shared_state: str | None
    journal: str | PathLike[str] | None
    account: str | None
    ca_file: str | PathLike[str] | None
    proxy: str | None
    allow_insecure_http: bool | None
    max_response_bytes: int | None
    # generated: end

class CallOptions(TypedDict, total=False):
    on_attempt: Callable[[Attempt], object] | None
    reconcile: Callable[[], object] | None
    # generated: call options
    headers: Mapping[str, str] | None
    timeout: float | None
    deadline: float | None
    max_attempts: int | None
    base_delay: float | None
    max_delay: float | None
    jitter: Literal["up", "centered", "full", "none"] | None
    idempotency: Literal["auto", "header", "none"] | None
    key_lifetime: float | None
    settle: float | None
    max_response_bytes: int | None
    idempotency_key: str | None
    operation_name: str | None
    operation_id: str | None
    files: Mapping[str, str | PathLike[str] | File] | None
    # generated: end

class BatchOptions(TypedDict, total=False):
    on_attempt: Callable[[Attempt], object] | None
    # generated: batch options
    headers: Mapping[str, str] | None
    timeout: float | None
    deadline: float | None
    max_attempts: int | None
    base_delay: float | None
    max_delay: float | None
    jitter: Literal["up", "centered", "full", "none"] | None
    idempotency: Literal["auto", "header", "none"] | None
    key_lifetime: float | None
    settle: float | None
    max_response_bytes: int | None
    concurrency: int | None
    # generated: end

class HttpOptions(CallOptions, total=False):
    query: Mapping[str, Any] | None
    json: Any
    body: bytes | str | None

class EnqueueOptions(TypedDict, total=False):
    # generated: enqueue options
    headers: Mapping[str, str] | None
    idempotency: Literal["auto", "header", "none"] | None
    key_lifetime: float | None
    idempotency_key: str | None
    operation_name: str | None
    operation_id: str | None
    group: str | None
    placeholders: Literal["?", "$1", "%s"] | None
    # generated: end

class DrainOptions(TypedDict, total=False):
    on_attempt: Callable[[Attempt], object] | None
    # generated: drain options
    headers: Mapping[str, str] | None
    timeout: float | None
    deadline: float | None
    max_attempts: int | None
    base_delay: float | None
    max_delay: float | None
    jitter: Literal["up", "centered", "full", "none"] | None
    idempotency: Literal["auto", "header", "none"] | None
    key_lifetime: float | None
    settle: float | None
    max_response_bytes: int | None
    concurrency: int | None
    stop_after: float | None
    # generated: end

class PagesOptions(TypedDict, total=False):
    on_attempt: Callable[[Attempt], object] | None
    # generated: pages options
    headers: Mapping[str, str] | None
    timeout: float | None
    deadline: float | None
    max_attempts: int | None
    base_delay: float | None
    max_delay: float | None
    jitter: Literal["up", "centered", "full", "none"] | None
    idempotency: Literal["auto", "header", "none"] | None
    key_lifetime: float | None
    settle: float | None
    max_response_bytes: int | None
    operation_name: str | None
    connection: str | None
    cursor: str | None
    # generated: end
