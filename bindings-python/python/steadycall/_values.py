"""Turns richer values into the exact built-in types that the native encoder knows.

Imported on first need. An ArithmeticError means "not finite"; any other error, "no JSON form".
"""

from __future__ import annotations

import dataclasses
import datetime
import os
from collections.abc import Mapping
from decimal import Decimal
from enum import Enum
from uuid import UUID

# Past this, writing a decimal out in full would take memory out of all proportion.
_LARGEST_EXPONENT = 1000


def plain_value(value: object) -> object:
    if isinstance(value, Enum) and not isinstance(value, (int, float)):
        # A GraphQL enum travels as a name; `auto()` numbers mean nothing to a server.
        return str.__str__(value.value) if isinstance(value.value, str) else value.name
    if isinstance(value, Decimal):
        if not value.is_finite():
            raise ArithmeticError
        return format(value, "f" if abs(value.adjusted()) < _LARGEST_EXPONENT else "e")
    if isinstance(value, (datetime.date, datetime.time)):
        return str.__str__(value.isoformat())
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int):
        return int.__int__(value)
    if isinstance(value, float):
        return float.__float__(value)
    if isinstance(value, UUID):
        return str.__str__(str(value))
    if isinstance(value, os.PathLike):
        return str.__str__(os.fsdecode(value))
    if isinstance(value, Mapping):
        return dict(value.items())
    if isinstance(value, (list, tuple)):
        return list(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    raise TypeError


def plain_key(key: object) -> str:
    plain = plain_value(key)
    if isinstance(key, bool) or not isinstance(plain, (str, int)):
        raise TypeError
    return str(plain)
