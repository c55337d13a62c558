"""Lets an event loop wait for the background thread: one descriptor for all of its calls."""

from __future__ import annotations

from asyncio import AbstractEventLoop, Future, get_running_loop
from itertools import count
from weakref import WeakKeyDictionary

from ._notifier import Notifier


class Waker(Notifier):
    """It holds no reference to its loop, so that a closed loop takes it along."""

    def __init__(self) -> None:
        super().__init__()
        self.tickets = count()
        self.waiting: dict[int, Future[None]] = {}

    def wake(self) -> None:
        for ticket in self.take_ready():
            future = self.waiting.pop(ticket, None)
            if future is not None and not future.done():
                future.set_result(None)


_wakers: WeakKeyDictionary[AbstractEventLoop, Waker] = WeakKeyDictionary()


def current() -> tuple[AbstractEventLoop, Waker]:
    loop = get_running_loop()
    waker = _wakers.get(loop)
    if waker is None:
        waker = Waker()
        loop.add_reader(waker.socket.fileno(), waker.wake)
        _wakers[loop] = waker
    return loop, waker
