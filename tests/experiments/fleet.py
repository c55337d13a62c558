"""Whether a declared rate holds across machines, accounts and a store that fails.

A machine is a process with a state folder of its own. They use the release build, because 64 of
them share this machine's cores.
"""

import json
import os
import signal
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from steadycall import Client
from support.front_ends import ROOT
from support.processes import free_port, nginx, running
from support.scripted import OK, Scripted

RELEASED = ROOT / "target" / "release" / "steadycall"
QUIET = {"stdout": subprocess.DEVNULL}


class Fleet:
    """nginx, which logs each request's time, and a Redis at a distance."""

    def __init__(self, stack):
        self.stack, self.port = stack, free_port()
        self.folder = folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        site = f"""log_format time $msec; server {{ listen 127.0.0.1:{self.port};
            access_log {folder}/times time; return 200 '{json.dumps(OK["json"])}'; }}"""
        stack.enter_context(nginx(folder, self.port, site))
        near, far = free_port(), free_port()
        arguments = ["redis-server", "--bind", "127.0.0.1", "--port", near, "--save", ""]
        self.redis = stack.enter_context(running(arguments, near, **QUIET))
        stack.callback(self.redis.kill)
        relay = ["node", Path(__file__).with_name("delay.mjs"), far, near, 2.5]
        stack.enter_context(running(relay, far))
        self.redis_url = f"redis://127.0.0.1:{far}"
        (folder / "items").write_text('{"query": "{ a }"}\n' * 20_000)

    def start(self, machine, rate, *flags, **env):
        arguments = [RELEASED, "batch", self.folder / "items", f"--rate={rate}/s", *flags]
        arguments.append(f"--endpoint=http://127.0.0.1:{self.port}")
        env = {**os.environ, "STEADYCALL_STATE_DIR": f"{self.folder}/{machine}", **env}
        log = self.stack.enter_context((self.folder / "log").open("a"))
        self.stack.enter_context(running(arguments, env=env, stderr=log, **QUIET))

    def start_on_redis(self, machines, rate):
        for machine in range(machines):
            self.start(machine, rate, f"--shared-state={self.redis_url}")

    def measure(self, rate):
        """The rate over ten seconds, as a multiple of the declared one."""
        time.sleep(5)
        began = time.time()
        time.sleep(10.5)
        times = map(float, (self.folder / "times").read_text().split())
        return f"{sum(began <= at < began + 10 for at in times) / 10 / rate:.2f} times the rate"

    def warnings(self):
        return f"{(self.folder / 'log').read_text().count('cannot be used')} warnings"


@contextmanager
def new_fleet():
    with ExitStack() as stack:
        yield Fleet(stack)


def tenants():
    told = {"status": 429, "headers": {"Retry-After": "200"}, "text": ""}
    with closing(Scripted([told])) as server:
        client = Client(server.url, deadline=20)
        items = [{"query": "{ a }", "headers": {"X-Token": str(n)}} for n in range(10_000)]
        for _ in range(2):
            list(client.batch(items, concurrency=32))
        return f"{len(server.arrivals) - len(items)} called anyway"


def fleet():
    for machines, rate in [(8, 50), (16, 200), (64, 200), (8, 2000), (64, 2000)]:
        with new_fleet() as fleet:
            fleet.start_on_redis(machines, rate)
            print(f"| {machines} machines, {rate}/s | {fleet.measure(rate)}, {fleet.warnings()} |")
    with new_fleet() as fleet:
        fleet.start_on_redis(8, 200)
        time.sleep(5)
        fleet.redis.send_signal(signal.SIGSTOP)
        print(f"| 8 machines, and Redis stalls | {fleet.measure(200)}, {fleet.warnings()} |")
    with new_fleet() as fleet:
        (fleet.folder / "0" / f"steadycall-{os.geteuid()}.state").mkdir(parents=True)
        for _ in range(4):
            fleet.start(0, 200)
        print(f"| 4 processes, state file taken | {fleet.measure(200)}, {fleet.warnings()} |")
    with new_fleet() as fleet:
        for number in range(4):
            fleet.start(0, 200, "--account=shop", STEADYCALL_API_KEY=f"token-{number}")
        print(f"| 4 tokens of one account | {fleet.measure(200)} |")
    print(f"| 10,000 tenants are told to wait | {tenants()} |")
