import os
import signal
import socket
import ssl
import subprocess
from contextlib import ExitStack, closing
from functools import cache
from types import SimpleNamespace

import pytest
import trustme
from support import stores
from support.front_ends import COMMAND, FRONT_ENDS, LIBRARIES, ROOT, TOKEN
from support.processes import free_port, running
from support.scripted import OK, Scripted

# A shell's background jobs ignore SIGINT, and the Ctrl-C tests' children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.startswith(("STEADYCALL_", "PRYNT_")) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("STEADYCALL_STATE_DIR", str(tmp_path / "state"))
    monkeypatch.setenv("NODE_PATH", str(ROOT / "tests" / "node_modules"))
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "bindings-python" / "python"))


@pytest.fixture(params=FRONT_ENDS)
def front_end(request):
    return request.param


@pytest.fixture(params=LIBRARIES)
def library(request):
    return request.param


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def serve(stack):
    def start(*replies, **settings):
        server = Scripted(replies or [OK], **settings)
        stack.callback(server.close)
        return server

    return start


@pytest.fixture
def sandbox(stack):
    def start(*flags):
        arguments = [COMMAND, "sandbox", f"--token={TOKEN}", *flags]
        arguments += [] if any(flag.startswith("--port") for flag in flags) else ["--port=0"]
        process = stack.enter_context(running(arguments, stdout=subprocess.PIPE, text=True))
        return process.stdout.readline().strip()

    return start


@pytest.fixture
def redis(stack):
    port = free_port()
    arguments = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""]
    arguments += ["--requirepass", "planted-password"]
    process = stack.enter_context(running(arguments, port, stdout=subprocess.DEVNULL))
    return SimpleNamespace(url=f"redis://:planted-password@127.0.0.1:{port}", process=process)


@pytest.fixture(scope="session")
def database_server():
    """Starts each kind when it is first asked for."""
    with ExitStack() as stack:
        yield cache(lambda kind: stack.enter_context(closing(stores.SERVERS[kind]())))


@pytest.fixture(params=stores.STORES)
def store(request, database_server, tmp_path):
    if request.param == "sqlite":
        return stores.sqlite(tmp_path / "orders.db")
    store = database_server(request.param).database()
    store.command("migrate")
    return store


@pytest.fixture
def closed_port(stack):
    """Bound, so that nobody else takes it, but not listening."""
    holder = stack.enter_context(socket.socket())
    holder.bind(("127.0.0.1", 0))
    return holder.getsockname()[1]


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    """A private CA, and a certificate of its making for 127.0.0.1."""
    folder = tmp_path_factory.mktemp("ca")
    ca = trustme.CA()
    issued = ca.issue_cert("127.0.0.1")
    ca.cert_pem.write_to_path(folder / "ca.pem")
    issued.private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    issued.configure_cert(context)
    return SimpleNamespace(file=str(folder / "ca.pem"), pem=folder / "server.pem", tls=context)
