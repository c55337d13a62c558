"""Situations in which a governor could hurt healthy calls, each with it and without."""

import json
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from statistics import mean

from steadycall import Client
from support.front_ends import COMMAND, execute
from support.processes import free_port, running
from support.scripted import OK, Scripted

LATENCY = 0.02
AT_ONCE = 1e9
THROTTLED = {"status": 429, "text": ""}
BROKEN = {"status": 500, "text": ""}


class Run:
    """One server, and the processes that call it."""

    def __init__(self, shared_state, answer, latency=LATENCY):
        self.options = {"shared_state": shared_state}
        self.server = Scripted([lambda arrival: time.sleep(latency) or answer(arrival)])
        # Time for the processes to start.
        self.began = time.monotonic() + 2

    def close(self):
        self.server.close()

    def calls(self, calls, per_second, path="orders", after=0, query=None, **options):
        """Starts a process, and gives the function that waits for its results."""
        plan = {"endpoint": self.server.url, "options": {**self.options, **options}, "path": path}
        plan.update(calls=calls, rate=per_second, start=self.began + after, query=query or {})
        arguments = [sys.executable, Path(__file__).with_name("caller.py"), json.dumps(plan)]
        process = subprocess.Popen(arguments, stdout=subprocess.PIPE)
        return lambda: json.loads(process.communicate()[0])

    def command(self, *words):
        shared_state = f"--shared-state={self.options['shared_state']}"
        return [COMMAND, *words, f"--endpoint={self.server.url}", shared_state]


def served(results):
    return f"{sum(ok for ok, _ in results)} of {len(results)} served"


def served_and_wait(results):
    return f"{served(results)}, mean wait {mean(wait for _, wait in results):.2f} s"


def items(count, bad=0):
    variables = ({"bad" if n < bad else "good": n} for n in range(count))
    return "".join(json.dumps({"query": "{ a }", "variables": it}) + "\n" for it in variables)


def random_refusals(share):
    def row(shared_state):
        attempts = Counter()

        def answer(arrival):
            # Each attempt of each call has the same luck in both runs.
            attempts[arrival.path] += 1
            luck = random.Random(f"{arrival.path} {attempts[arrival.path]}").random()
            return THROTTLED if luck < share else OK

        with closing(Run(shared_state, answer)) as run:
            processes = [run.calls(150, 5, after=n / 20, query={"p": n}) for n in range(4)]
            return served_and_wait([result for process in processes for result in process()])

    row.__doc__ = f"20 calls/s, {share:.0%} refused at random"
    return row


def stray_wait(shared_state):
    """500 calls/s, one stray Retry-After: 1"""
    strays = [{**THROTTLED, "headers": {"Retry-After": "1"}}]

    def answer(arrival):
        return strays.pop() if strays and arrival.time > run.began + 3 else OK

    with closing(Run(shared_state, answer, latency=0)) as run:
        processes = [run.calls(2000, 250, query={"p": n}) for n in range(2)]
        waits = [wait for process in processes for _, wait in process()]
    return f"{sum(wait > 0.05 for wait in waits)} calls took over 50 ms"


def poison_in_the_outbox(shared_state):
    """Five writes in the outbox always get 500; then 30 checkouts"""
    order = "mutation($n: String) { order(n: $n) }"
    with (
        closing(Run(shared_state, lambda it: BROKEN if b"bad" in it.body else OK)) as run,
        tempfile.TemporaryDirectory() as folder,
    ):
        options = {"journal": f"{folder}/journal.db", "idempotency": "header", **run.options}
        client = Client(run.server.url, **options)
        flags = [f"--journal={options['journal']}", "--idempotency=header"]
        with running(
            run.command("journal", "work", *flags),
            stderr=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
        ):
            for number in range(5):
                client.journal.enqueue(order, {"n": f"bad {number}"}, operation_id=str(number))
                time.sleep(2.5)
            began = time.monotonic()
            checkouts = [{"query": order, "variables": {"n": str(n)}} for n in range(30)]
            with ThreadPoolExecutor(30) as pool:
                futures = [pool.submit(client.request, **checkout) for checkout in checkouts]
            count = sum(future.exception() is None for future in futures)
            return f"{count} of 30 served in {time.monotonic() - began:.1f} s"


def poison_in_a_batch(shared_state):
    """A batch of 12 such items, then 500 good ones"""
    with closing(Run(shared_state, lambda it: BROKEN if b"bad" in it.body else OK)) as run:
        began = time.monotonic()
        execute(run.command("batch"), items(512, bad=12))
        good = [it.time - began for it in run.server.arrivals if b"bad" not in it.body]
        return f"{len(good)} served by {good[-1]:.0f} s; over in {time.monotonic() - began:.0f} s"


def broken_client(name, options):
    def row(shared_state):
        with closing(Run(shared_state, lambda _: OK)) as run:
            broken = run.calls(100, 5, deadline=10, **options)
            results = run.calls(24, 2, after=8)()
            broken()
            return served_and_wait(results)

    row.__doc__ = f"Another process has {name}"
    return row


def other_path(name, reply):
    def row(shared_state):
        with closing(Run(shared_state, lambda it: reply if "reports" in it.path else OK)) as run:
            reports = run.calls(10, 2, "reports", deadline=10)
            results = run.calls(200, AT_ONCE, after=3)()
            reports()
            return served_and_wait(results)

    row.__doc__ = f"/reports {name}; 200 orders at once"
    return row


def one_broken_operation(shared_state):
    """One operation always fails; another meets single 503s"""
    seen = set()

    def answer(arrival):
        if "reports" in arrival.path:
            return BROKEN
        is_retry = arrival.path in seen
        seen.add(arrival.path)
        return OK if is_retry else {"status": 503, "text": ""}

    with closing(Run(shared_state, answer)) as run:
        reports = run.calls(250, 10, "reports", deadline=10)
        results = run.calls(15, 1, after=8)()
        reports()
        return served_and_wait(results)


def four_at_once(shared_state):
    """The service allows four calls at once; four batches"""
    places, finished = threading.Semaphore(4), []

    def answer(_):
        if not places.acquire(blocking=False):
            return THROTTLED
        time.sleep(0.05)
        places.release()
        finished.append(time.monotonic())
        return OK

    with closing(Run(shared_state, answer, latency=0)) as run, ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: execute(run.command("batch"), items(600), timeout=300), range(4)))
    work = sum(at < finished[0] + 20 for at in finished)
    return f"{work} served in 20 s, {1 - len(finished) / len(run.server.arrivals):.1%} refused"


def checkout_behind_batches(shared_state):
    """A checkout behind two batches, at 50/10s"""
    if shared_state == "off":
        return "-"
    with closing(Run(shared_state, lambda _: OK)) as run, ThreadPoolExecutor() as pool:
        batch = run.command("batch", "--rate=50/10s", "--concurrency=32")
        batches = [pool.submit(execute, batch, items(60)) for _ in range(2)]
        results = run.calls(15, 0.9, after=2, rate="50/10s")()
        assert all(it.result().returncode == 0 for it in batches)
    return f"{served(results)}, longest wait {max(wait for _, wait in results):.2f} s"


def harm():
    def waiting(status):
        return {"status": status, "headers": {"Retry-After": "30"}, "text": ""}

    rows = [
        *map(random_refusals, (0.03, 0.1, 0.3)),
        stray_wait,
        poison_in_the_outbox,
        poison_in_a_batch,
        broken_client("a dead proxy", {"proxy": f"http://127.0.0.1:{free_port()}"}),
        broken_client("too short a timeout", {"timeout": 0.005}),
        other_path("gets 429 with Retry-After", waiting(429)),
        other_path("gets 503 with Retry-After", waiting(503)),
        other_path("has spent its quota", {**OK, "headers": {"RateLimit": '"a";r=0;t=60'}}),
        one_broken_operation,
        four_at_once,
        checkout_behind_batches,
    ]
    for row in rows:
        with ThreadPoolExecutor() as pool:
            print(
                f"| {row.__doc__} |", " | ".join(pool.map(row, ["machine", "off"])), "|", flush=True
            )
