"""An HTTP/1.1 server that gives a list of replies, faults included, and notes what arrived."""

import gzip
import json
import re
import socket
import socketserver
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from email.utils import formatdate
from http.client import parse_headers

from .front_ends import TOKEN

OK = {"json": {"data": {"ok": True}}}


@dataclass
class Arrival:
    time: float
    path: str
    headers: object
    body: bytes
    connection: int


class Scripted(socketserver.ThreadingTCPServer):
    """`idle` closes quiet connections. Past `deaf_after`, one is closed as a request arrives."""

    daemon_threads = True
    request_queue_size = 512

    def __init__(self, replies, tls=None, idle=None, deaf_after=None):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.replies, self.tls, self.idle, self.deaf_after = replies, tls, idle, deaf_after
        self.arrivals = []
        self.lock = threading.Lock()
        self.closing = threading.Event()
        self.port = self.server_address[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}/graphql"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def wait_for(self, count):
        deadline = time.monotonic() + 30
        while len(self.arrivals) < count:
            assert time.monotonic() < deadline, f"only {len(self.arrivals)} requests arrived"
            time.sleep(0.005)


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        server, peer = self.server, self.request
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError):
            if server.tls:
                peer = server.tls.wrap_socket(peer, server_side=True)
            with peer, peer.makefile("rb") as stream:
                answered = None
                while line := stream.readline():
                    headers = parse_headers(stream)
                    body = stream.read(int(headers.get("Content-Length", 0)))
                    now = time.monotonic()
                    if answered and server.deaf_after and now - answered > server.deaf_after:
                        return
                    path = line.split()[1].decode()
                    arrival = Arrival(now, path, headers, body, self.client_address[1])
                    with server.lock:
                        reply = server.replies[min(len(server.arrivals), len(server.replies) - 1)]
                        server.arrivals.append(arrival)
                    if not self.answer(peer, reply(arrival) if callable(reply) else reply, path):
                        return
                    answered = time.monotonic()
                    peer.settimeout(server.idle)

    def answer(self, peer, reply, path):
        """Returns whether the connection stays open."""
        if "raw" in reply:
            peer.sendall(reply["raw"])
            return False
        fault = reply.get("fault")
        if fault in (None, "cut_body", "stall_body"):
            body = _body(OK if fault else reply)
            now = time.time()
            given = reply.get("headers", {}).items()
            headers = {name: _fill(value, now, path) for name, value in given}
            if reply.get("gzip"):
                body, headers["Content-Encoding"] = gzip.compress(body), "gzip"
            headers = {"Content-Type": "application/json", **headers, "Content-Length": len(body)}
            lines = [f"HTTP/1.1 {reply.get('status', 200)} X"]
            lines += [f"{name}: {value}" for name, value in headers.items()]
            peer.sendall("\r\n".join([*lines, "", ""]).encode() + (body[:9] if fault else body))
        if fault in ("stall", "stall_body"):
            self.server.closing.wait(60)
        return fault is None


def _body(reply):
    if "bytes" in reply:
        return reply["bytes"]
    if "nest" in reply:
        return b'{"data":{"a":' + b"[" * (reply["nest"] - 1) + b"]" * (reply["nest"] - 1) + b"}}"
    if "pad" in reply:
        return b'{"data":{"a":"' + b"x" * reply["pad"] + b'"}}'
    text = reply["text"] if "text" in reply else json.dumps(reply["json"])
    # Escaped as a PHP server would.
    return text.replace("{token}", TOKEN.replace("/", "\\/")).encode()


def _fill(value, now, path):
    def moment(match):
        unit, when = match[1], now + int(match[2])
        if unit == "date":
            return formatdate(int(when), usegmt=True)
        return str(int(when * 1000 if unit == "epoch_ms" else when))

    return re.sub(r"\{(date|epoch|epoch_ms)([+-]\d+)\}", moment, value).replace("{self}", path)
