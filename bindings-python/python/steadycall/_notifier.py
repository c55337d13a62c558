"""A socket that the background thread makes readable when a call is ready."""

from __future__ import annotations

import socket

from ._native import Queue


class Notifier:
    def __init__(self) -> None:
        self.socket, other_end = socket.socketpair()
        self.socket.setblocking(False)
        other_end.setblocking(False)
        self.queue = Queue(other_end.detach())

    def __del__(self) -> None:
        self.socket.close()

    def take_ready(self) -> list[int]:
        try:  # noqa: SIM105 (it runs for every call, and `suppress` is slower)
            self.socket.recv(16)
        except BlockingIOError:
            pass
        return self.queue.take_ready()

    def wait_in_greenlet(self) -> None:
        from gevent.socket import wait_read

        wait_read(self.socket.fileno())
        self.take_ready()
