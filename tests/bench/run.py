"""Prints the tables of docs/performance.md. Arguments pick parts and hosts: `calls PHP`."""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from urllib.request import Request, urlopen

import everyday
import journals
import network
import payloads
from rig import DIST, HOSTS, ON_CLIENT_CORE, PHP_EXTENSION, Rig, client, medians, race, table
from support.processes import running

# For each host: its usual client and its fastest raw stack, one call at a time and 64 at once.
PEERS = {
    "Python": {1: ("gql", "pycurl"), 64: ("gql-aiohttp", "pyreqwest")},
    "Node": {1: ("graphql-request", "undici"), 64: ("graphql-request", "undici")},
    "PHP": {1: ("guzzle", "curl"), 64: ("guzzle-pool", "curl-multi")},
}
COLUMNS = {"200 B": 1, "200 B, 64 at once": 64, "50 KB": 1, "2 MB": 1}


def output(arguments, **settings):
    return subprocess.check_output(list(map(str, arguments)), text=True, **settings)


def wrk(url, connections, seconds=1, prefix=()):
    report = output([*prefix, "wrk", "-t1", f"-c{connections}", f"-d{seconds}", url])
    assert "Non-2xx" not in report, report
    return float(re.search(r"Requests/sec:\s*([\d.]+)", report)[1])


def calls(rig, hosts):
    def rows(host):
        cells = []
        for column, at_once in COLUMNS.items():
            job = rig.job(column.split(",")[0], at_once=at_once)
            ours, *peers = race(host, ["steadycall", *PEERS[host][at_once]], job)
            cells.append([f"{ours:,.0f}/s", *(f"{ours / peer:.2f}" for peer in peers)])
        labels = [f"{host}", "times the usual client", "times the raw stack"]
        return zip(labels, *cells)

    table("Calls", ["", *COLUMNS], (row for host in hosts for row in rows(host)))


def floor(rig, _):
    cells = []
    for column, at_once in COLUMNS.items():
        job = rig.job(column.split(",")[0], at_once=at_once)
        rates = [wrk(job["url"], at_once, 2, ON_CLIENT_CORE)]
        cells.append(
            [f"{rate:,.0f}/s" for rate in rates + race("Rust", ["reqwest", "steadycall"], job)]
        )
    labels = ["wrk", "bare reqwest, without parsing", "steadycall in Rust"]
    table("The floor", ["", *COLUMNS], zip(labels, *cells))


def shapes(rig, hosts):
    others = list(payloads.SHAPES)[1:]

    def row(host, size):
        names = ["steadycall", PEERS[host][1][1]]
        rates = (race(host, names, rig.job(size, shape)) for shape in others)
        return [f"{host}, {size}", *(f"{ours / raw:.2f}" for ours, raw in rates)]

    rows = (row(host, size) for host in hosts for size in ("50 KB", "2 MB"))
    table("Other shapes, times the raw stack", ["", *others], rows)


def encoding(rig, hosts):
    def row(host):
        jobs = (rig.job(1_000_000, shape) for shape in ("orders", "non-ASCII", "floats"))
        rates = (race(host, ["encode", "stock-encode"], job) for job in jobs)
        return [
            host,
            *(f"{1000 / ours:.1f} ms against {1000 / stock:.1f}" for ours, stock in rates),
        ]

    table("Encoding 1 MB of variables", ["", "orders", "non-ASCII", "floats"], map(row, hosts))


def large(rig, hosts):
    def measure(host, name):
        with ExitStack() as stack:
            sizes = [
                client(stack, host, name, rig.job(size, check=False)) for size in ("2 MB", "20 MB")
            ]
            small, big = medians(sizes, rounds=5)
            return f"{small / big:.1f}", f"{sizes[1].megabytes('VmHWM'):.0f} MB"

    rows = (
        [host, *measure(host, "steadycall"), *measure(host, PEERS[host][1][1])] for host in hosts
    )
    head = ["", "Time, over 2 MB's", "Peak memory", "Raw stack's time", "Raw stack's peak"]
    table("A 20 MB reply", head, rows)


def leaks(rig, hosts):
    def row(host, at_once):
        with ExitStack() as stack:
            work, sizes = client(stack, host, "steadycall", rig.job("200 B", at_once=at_once)), []
            for goal in (100_000, 1_000_000, 2_000_000):
                while work.calls < goal:
                    work()
                sizes.append(f"{work.megabytes('VmRSS'):.1f} MB")
            return [f"{host}, {at_once} at once", *sizes]

    rows = (row(host, at_once) for host in hosts for at_once in PEERS[host])
    table(
        "Resident memory", ["", "After 100,000 calls", "After 1,000,000", "After 2,000,000"], rows
    )


def timed(arguments, env=None, expected=""):
    began = time.perf_counter()
    printed = output([*ON_CLIENT_CORE, *arguments], env={**os.environ, **(env or {})})
    took = time.perf_counter() - began
    assert expected in printed
    return took * 1000


def imports(_, hosts):
    clock = {
        "Python": [
            sys.executable,
            "-c",
            "from time import *; t = time(); import steadycall; print(time() - t)",
        ],
        "Node": [
            "node",
            "-e",
            "t = process.uptime(); require('steadycall'); t -= process.uptime(); console.log(-t)",
        ],
    }

    def milliseconds(host):
        if host in clock:
            folder = HOSTS["Node"][1].parent
            return 1000 * statistics.median(
                float(output(clock[host], cwd=folder)) for _ in range(21)
            )
        loaded, bare = medians(
            [lambda f=f: timed(["php", *f, "-r", ";"]) for f in (PHP_EXTENSION, [])], 41
        )
        return loaded - bare

    table("Import", ["", "Adds"], ([host, f"{milliseconds(host):.1f} ms"] for host in hosts))


def command(rig, _):
    url, request = rig.job("200 B")["url"], rig.folder / "request.json"
    request.write_text(json.dumps({"query": "{ order { id } }"}))
    env = dict.fromkeys(["SSL_CERT_FILE", "CURL_CA_BUNDLE"], str(rig.system_roots))
    ours = [DIST / "steadycall", "call", request, f"--endpoint={url}"]
    script = ["sh", "-c", f"curl -sS --json @{request} {url} | jq -e 'select(.errors == null)'"]
    ours, script = medians([lambda a=a: timed(a, env, "ord_") for a in (ours, script)], 41)
    row = [f"{ours:.1f} ms", f"{script:.1f} ms", f"{script / ours:.1f}"]
    table("The command, whole process", ["steadycall", "curl and jq", "Times"], [row])


def fpm(rig, _):
    (rig.folder / "fpm.conf").write_text(
        f"[global]\nerror_log=/dev/null\n[www]\nlisten={rig.folder}/fpm.sock\npm=static\n"
        f"pm.max_children=1\nenv[URL]={rig.job('200 B')['url']}\nenv[CA]={rig.system_roots}\n"
        f"env[STEADYCALL_STATE_DIR]={rig.folder}/state\n"
    )
    [program] = Path("/usr/sbin").glob("php-fpm*")
    with running([*ON_CLIENT_CORE, program, "-FR", "-y", rig.folder / "fpm.conf", *PHP_EXTENSION]):
        time.sleep(1)
        pages = [f"http://127.0.0.1:{rig.pages_port}/?{name}" for name in ("steadycall", "curl")]
        ours, curl = medians([lambda page=page: wrk(page, 1) for page in pages], 3)
    row = [f"{ours:,.0f}/s", f"{curl:,.0f}/s", f"{ours / curl:.0f}"]
    table("Pages under php-fpm", ["steadycall", "A curl handle for each page", "Times"], [row])


def lab(*_):
    def milliseconds(url, clients):
        settings = {"attempts": 10, "first": 1, "cap": 4, "jitter": "centered", "timeout": 2}
        body = json.dumps({**settings, "clients": clients, "limit": 300, "stalls": 4}).encode()
        began = time.perf_counter()
        urlopen(Request(f"{url}api/simulate", body, {"Content-Type": "application/json"})).read()
        return 1000 * (time.perf_counter() - began)

    with running(
        [DIST / "steadycall", "lab", "--port=0"], stdout=subprocess.PIPE, text=True
    ) as process:
        url = process.stdout.readline().strip()
        times = medians([lambda n=clients: milliseconds(url, n) for clients in (10, 100)])
    table(
        "The lab's five strategies",
        ["10 clients", "100 clients"],
        [[f"{it:.1f} ms" for it in times]],
    )


PARTS = [
    calls,
    floor,
    shapes,
    encoding,
    large,
    leaks,
    imports,
    command,
    fpm,
    lab,
    *everyday.PARTS,
    *network.PARTS,
    *journals.PARTS,
]

if __name__ == "__main__":
    unknown = set(sys.argv[1:]) - {*PEERS, *(part.__name__ for part in PARTS)}
    assert not unknown, f"no such part or host: {unknown}"
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        rig = Rig(Path(folder), stack)
        for part in [part for part in PARTS if part.__name__ in sys.argv] or PARTS:
            part(rig, [host for host in PEERS if host in sys.argv] or list(PEERS))
