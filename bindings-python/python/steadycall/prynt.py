"""Prynt's sample client, under its own names. Set PRYNT_ENDPOINT and PRYNT_API_KEY."""

from __future__ import annotations

from ._client import Client
from ._errors import SteadycallError as PryntApiError
from ._native import prynt_environment

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

__all__ = ["PryntApiError", "prynt_request"]


def prynt_request(
    query: str, variables: Mapping[str, Any] | None = None, idempotency_key: str | None = None
) -> Any:
    endpoint, token = prynt_environment()
    client = Client(endpoint, api_key=token, profile="prynt")
    return client.request(query, variables, idempotency_key=idempotency_key)
