"""Lets an event loop wait for the background thread: one descriptor for all of its calls."""

from __future__ import annotations

from asyncio import AbstractEventLoop, Future, get_running_loop
from itertools import count
from weakref import WeakKeyDictionary

from ._native import Queue


class Waker:
    """It holds no reference to its loop, so that a closed loop takes it along."""

    def __init__(self) -> None:
        self.queue = Queue()
        self._tickets = count()
        self._waiting: dict[int, Future[None]] = {}

    def new_ticket(self) -> int:
        return next(self._tickets) & 0xFFFFFFFF

    def wait(self, ticket: int) -> Future[None]:
        future = self._waiting[ticket] = get_running_loop().create_future()
        return future

    def forget(self, ticket: int) -> None:
        self._waiting.pop(ticket, None)

    def wake(self) -> None:
        for ticket in self.queue.take_ready():
            future = self._waiting.pop(ticket, None)
            if future is not None and not future.done():
                future.set_result(None)


_wakers: WeakKeyDictionary[AbstractEventLoop, Waker] = WeakKeyDictionary()


def current() -> Waker:
    loop = get_running_loop()
    waker = _wakers.get(loop)
    if waker is None:
        waker = _wakers[loop] = Waker()
        loop.add_reader(waker.queue.fileno(), waker.wake)
    return waker
