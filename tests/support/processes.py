"""Starts real servers on loopback, and stops them."""

import itertools
import os
import re
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

# The system gives out no port this low, so no other test takes one before its server has started.
# Each of pytest's workers has a range of its own.
_FIRST_PORT = 20_000 + 1000 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
_PORTS = itertools.cycle(range(_FIRST_PORT, _FIRST_PORT + 1000))


def free_port():
    for port in itertools.islice(_PORTS, 1000):
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise OSError("no port is free")


def wait_for_port(port, process):
    deadline = time.monotonic() + 60
    while True:
        try:
            return socket.create_connection(("127.0.0.1", port)).close()
        except ConnectionRefusedError:
            assert process.poll() is None, f"{process.args} ended"
            assert time.monotonic() < deadline, f"{process.args} did not listen"
            time.sleep(0.02)


@contextmanager
def running(arguments, port=None, **popen):
    with subprocess.Popen(list(map(str, arguments)), **popen) as process:
        try:
            if port:
                wait_for_port(port, process)
            yield process
        finally:
            process.terminate()


def peak_megabytes(process, succeeds=True):
    """Waits for it, and gives the most memory that it held."""
    peak = 0
    while process.poll() is None:
        with suppress(OSError, TypeError):
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024
        time.sleep(0.002)
    assert (process.returncode == 0) == succeeds
    return peak


def nginx(folder: Path, port, http):
    """`http` is the inside of the configuration's http block."""
    scratch = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    paths = "".join(f"{name}_temp_path {folder};" for name in scratch)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/nginx.pid; "
        "events { worker_connections 1000; }"
        f"http {{ access_log off; {paths} {http} }}"
    )
    arguments = ["/usr/sbin/nginx", "-e", folder / "error.log", "-c", folder / "nginx.conf"]
    return running(arguments, port)
