"""What the blocking and asyncio clients share: everything but the waiting."""

from __future__ import annotations

from . import _native
from ._driver import Driver, take_hook

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from typing_extensions import Unpack

    from ._options import ClientOptions


class BaseClient:
    def __init__(self, endpoint: str, **options: Unpack[ClientOptions]) -> None:
        given: dict[str, Any] = dict(options)
        self._on_attempt = take_hook(given, "on_attempt")
        self._api_key = given.pop("api_key") if callable(given.get("api_key")) else None
        self._service = _native.Service(endpoint, given, self._api_key is not None)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._service.origin!r})"

    def close(self) -> None:
        """Closes the connections that no other client is using. Later calls are refused."""
        self._service.close()

    def _start(self, verb: int, text: str, variables: object, options: Any) -> Driver:
        driver = Driver(self, options)
        driver.task = self._service.start(verb, text, variables, options, driver.hooks)
        return driver

    def _http(self, method: str, path: str, options: Any) -> Driver:
        driver = Driver(self, options)
        target = method, path, options.pop("query", None)
        body = options.pop("json", None), options.pop("body", None)
        driver.task = self._service.http(target, body, options, driver.hooks)
        return driver
