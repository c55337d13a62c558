"""A forked child leaves its parent's connections, thread and keys alone."""

import sys

from support.front_ends import execute

PROGRAM = """
import os, sys
from steadycall import Client

client = Client(sys.argv[1], idempotency="header", timeout=10, max_attempts=1)

def write():
    client.request("mutation { a }")
    assert list(client.batch([{"query": "mutation { a }"}])) == [{"ok": True}]

write()
for _ in range(3):
    if os.fork() == 0:
        sys.exit(write())
    assert os.wait()[1] == 0
write()
"""


def test_children_make_their_own_connections_and_keys(serve):
    server = serve()
    done = execute([sys.executable, "-W", "ignore", "-c", PROGRAM, server.url], timeout=60)
    assert done.returncode == 0, done.stderr
    connections = [arrival.connection for arrival in server.arrivals]
    assert connections[:2] == connections[-2:] and len(set(connections)) == 8
    assert len({arrival.headers["Idempotency-Key"] for arrival in server.arrivals}) == 10


def test_a_child_can_close_its_parents_client(serve):
    program = """
import os, sys
from steadycall import Client

client = Client(sys.argv[1])
if os.fork() == 0:
    client.request("{ a }")
    before = len(os.listdir("/proc/self/fd"))
    client.close()
    sys.exit(print(before - len(os.listdir("/proc/self/fd"))))
os.wait()
"""
    assert execute([sys.executable, "-c", program, serve().url]).stdout == "1\n"
