"""Prints the manual's figures that need real processes and real time."""

import json
import logging
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import cycle, product
from pathlib import Path

from fleet import fleet
from harm import harm
from support import stores
from support.crashes import crash_test
from support.front_ends import COMMAND, LIBRARIES, ROOT, TOKEN, execute
from support.processes import free_port, nginx, running
from support.scripted import OK, Scripted

LANGUAGES = ["python", "node", "php", "command"]
QUERY = "query($id: Int) { order(id: $id) { id } }"


def sleep_until(moment):
    time.sleep(max(0, moment - time.monotonic()))


def stand_by(language, endpoint, options, number):
    """Starts a new process, and gives the function that makes it send its one call."""
    job = {"query": QUERY, "variables": {"id": number}}
    if language == "command":
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        arguments = [COMMAND, "call", f"--endpoint={endpoint}", *flags]
    else:
        arguments = LIBRARIES[language]
        job.update(endpoint=endpoint, options=options, call_options={}, bursts=[])
        job.update(http=None, reconcile=None, batch=None, journal=None, paginate=False)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(arguments, stdin=subprocess.PIPE, text=True, **quiet)

    def go():
        with process.stdin:
            json.dump(job, process.stdin)
        return process

    return go


def herd_row(label, options, offset):
    origin = time.monotonic() + offset - 5
    rng, admitted, served, ticks = random.Random(1), [-1], {}, {}

    def answer(arrival):
        with server.lock:
            now = arrival.time - origin
            is_admitted = now - admitted[-1] >= 0.3
            admitted.extend([now] * is_admitted)
        if is_admitted and int(now) % 10 in (2, 3, 5, 7):
            return {"fault": "stall"}
        time.sleep(rng.uniform(0.1, 0.2))
        if not is_admitted:
            return {"status": 429, "text": ""}
        served[order_of(arrival)] = time.monotonic() - origin
        return OK

    def order_of(arrival):
        return json.loads(arrival.body)["variables"]["id"]

    with closing(Scripted([answer])) as server:
        busy, languages = [], cycle(LANGUAGES)
        for tick in range(8, 120, 10):
            sleep_until(origin + tick - 1.5)
            # A client that is still busy skips the tick.
            busy = [process for process in busy if process.poll() is None]
            numbers = range(len(ticks), len(ticks) + 10 - len(busy))
            ready = [
                stand_by(next(languages), server.url, {"timeout": 2, **options}, n) for n in numbers
            ]
            ticks.update(dict.fromkeys(numbers, tick))
            sleep_until(origin + tick)
            busy += [go() for go in ready]
        for process in busy:
            process.wait()

    def figures(name, orders):
        calls = sum(order_of(arrival) in orders for arrival in server.arrivals) / len(orders)
        times = [served[order] - ticks[order] for order in orders if order in served]
        share, wait = len(times) / len(orders), statistics.mean(times)
        return f"| {name} | {share:.1%} | {calls:.2f} | {wait:.2f} s |"

    early = {order for order, tick in ticks.items() if tick < 50}
    return figures(label, ticks), figures("  its first five rounds", early)


def herd():
    labels = ["shared_state=process", "default", "rate declared"]
    options = [{"shared_state": "process"}, {}, {"rate": "1/300ms"}]
    # Side by side, out of step, so that their processes do not start together.
    with ThreadPoolExecutor() as pool:
        for rows in pool.map(herd_row, labels, options, [0, 3.3, 6.6]):
            print(*rows, sep="\n")


def outage_row(options):
    began, successes = time.monotonic(), []

    def answer(arrival):
        if arrival.time - began < 25:
            return {"status": 503, "text": ""}
        successes.append(arrival.time - began - 25)
        return OK

    with closing(Scripted([answer])) as server:
        processes = []
        for number, language in zip(range(160), cycle(LANGUAGES)):
            sleep_until(began + number / 4)
            processes.append(stand_by(language, server.url, options, number)())
        for process in processes:
            process.wait()
    during = len(server.arrivals) - len(successes)
    print(f"{options}: {during} requests in the outage; a success {successes[0]:.1f} s after it")


def outage():
    outage_row({"shared_state": "off"})
    outage_row({})


def limit_req():
    for rate, burst in [(20, ""), (100, "burst=10 nodelay"), (1000, "burst=100 nodelay")]:
        with tempfile.TemporaryDirectory() as folder:
            port = free_port()
            Path(folder, "graphql").write_text(json.dumps(OK["json"]))
            site = f"""limit_req_zone $server_port zone=all:1m rate={rate}r/s; limit_req_status 429;
                server {{ listen 127.0.0.1:{port}; root {folder}; error_page 405 =200 $uri;
                    location / {{ limit_req zone=all {burst}; }} }}"""
            with nginx(Path(folder), port, site):
                began, count = time.monotonic(), rate * 60
                arguments = [COMMAND, "batch", f"--endpoint=http://127.0.0.1:{port}/graphql"]
                done = execute(arguments, '{"query": "{ a }"}\n' * count, timeout=300)
        assert done.returncode == 0, done.stderr[-2000:]
        used, refused = 60 / (time.monotonic() - began), done.stderr.count("HTTP 429")
        print(f"{rate}/s {burst}: {used:.0%} used, {refused / (count + refused):.1%} refused")


def crashes():
    for kind, protected in product(stores.STORES, (True, False)):
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            store = stores.sqlite(folder / "orders.db")
            if kind != "sqlite":
                store = stack.enter_context(closing(stores.SERVERS[kind]())).database()
            store.command("migrate")
            flags = [
                "--port=0",
                f"--token={TOKEN}",
                "--chaos=0.05",
                *["--ignore-keys"] * (not protected),
            ]
            sandbox = running([COMMAND, "sandbox", *flags], stdout=subprocess.PIPE, text=True)
            endpoint = stack.enter_context(sandbox).stdout.readline().strip()
            counts = crash_test(store, endpoint, folder, protected, 10_000, kills=400, rate=200)
        print(f"{kind}, keys {'honoured' if protected else 'ignored'}: {counts}", flush=True)


def fpm():
    test = [ROOT / "tests/hosts/test_php_hosts.py", "-k", "memory_is_flat"]
    subprocess.run(
        [sys.executable, "-m", "pytest", "-qs", *test],
        env={**os.environ, "FPM_PAGES": "100000"},
        check=True,
    )


if __name__ == "__main__":
    logging.disable()
    for part in (herd, outage, limit_req, harm, fleet, crashes, fpm):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            with tempfile.TemporaryDirectory() as os.environ["STEADYCALL_STATE_DIR"]:
                print(f"\n{part.__name__}", flush=True)
                part()
