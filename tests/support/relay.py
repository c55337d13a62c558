"""A TCP relay on loopback, for faults between a client and a real server."""

import socket
import threading
from contextlib import suppress


class Relay:
    """`inspect(link, data)` sees what a client sends, before it is passed on."""

    def __init__(self, port, inspect=lambda link, data: None):
        self.upstream, self.inspect, self.links = port, inspect, []
        self.refusing = False
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
        for link in self.links:
            link.cut()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                if self.refusing:
                    client.close()
                else:
                    self.links.append(Link(self, client))


class Link:
    """One relayed connection."""

    def __init__(self, relay, client):
        self.relay, self.client = relay, client
        self.server = socket.create_connection(("127.0.0.1", relay.upstream))
        self.lose_next_answer = False
        self.is_silent = False
        for source, sink in [(client, self.server), (self.server, client)]:
            source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._pump, args=(source, sink), daemon=True).start()

    def cut(self):
        for end in (self.client, self.server):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _pump(self, source, sink):
        with source, suppress(OSError):
            while data := source.recv(65536):
                if source is self.client:
                    self.relay.inspect(self, data)
                elif self.lose_next_answer:
                    break
                if not self.is_silent:
                    sink.sendall(data)
            self.cut()
