"""A retrying, idempotent GraphQL client: no write is duplicated or silently lost."""

from ._async_client import AsyncClient
from ._client import Client
from ._errors import (
    InDoubtError,
    InputError,
    RefusedError,
    SteadycallError,
    UnavailableError,
    interrupted,
)
from ._native import VERSION
from ._records import ABSENT, Attempt, Drained, Entry, Found, Response

__version__ = VERSION
__all__ = [
    "ABSENT",
    "AsyncClient",
    "Attempt",
    "Client",
    "Drained",
    "Entry",
    "Found",
    "InDoubtError",
    "InputError",
    "RefusedError",
    "Response",
    "SteadycallError",
    "UnavailableError",
    "interrupted",
]
