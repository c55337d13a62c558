"""Paging and uploads, beside each language's usual client. These go over plain HTTP."""

import json
import os
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from rig import CLIENTS, DIST, HOSTS, ON_CLIENT_CORE, medians, table
from support.processes import free_port, peak_megabytes, running

PAGES = "query($after: String) { orders(after: $after) { nodes { id } pageInfo { endCursor } } }"
UPLOAD = "mutation($file: Upload!) { orders(file: $file) }"
NAMES = ("steadycall", "usual")
# Reads the cursor as a script would, and prints the nodes.
CURL_LOOP = """while :; do page=$(curl -s --json '{}' "$0"); echo "$page" | jq -c '.data.orders.nodes[]'
    case $page in *'"hasNextPage":false'*) exit;; esac; done"""


@contextmanager
def sink(rig, size):
    node = {
        "id": "gid://shop/Order/1001",
        "total": 129.5,
        "paid": True,
        "customer": {"name": "Zoë"},
    }
    (rig.folder / "nodes").write_text(json.dumps([{**node, "number": n} for n in range(size)]))
    port = free_port()
    with running(["node", Path(__file__).with_name("sink.mjs"), rig.folder / "nodes", port], port):
        yield f"http://127.0.0.1:{port}/"


def command_line(rig, host, name, url, file):
    query = UPLOAD if file else PAGES
    if host != "Command":
        *program, client = HOSTS[host]
        return [*program, CLIENTS / f"everyday{client.suffix}", name, url, query, file]
    if name == "usual":
        return (
            ["curl", "-s", "-HExpect:", f"-F0=@{file}", url]
            if file
            else ["bash", "-c", CURL_LOOP, url]
        )
    (rig.folder / "query.graphql").write_text(query)
    verb = ["call", f"--file=file={file}"] if file else ["paginate"]
    return [DIST / "steadycall", *verb, rig.folder / "query.graphql", f"--endpoint={url}"]


def seconds(rig, host, name, url, count, file=""):
    arguments = list(map(str, [*ON_CLIENT_CORE, *command_line(rig, host, name, url, file)]))
    began = time.perf_counter()
    printed = subprocess.check_output(arguments, text=True)
    took = time.perf_counter() - began
    counted, took = (len(printed.splitlines()), took) if host == "Command" else printed.split()
    assert int(counted) == count
    return float(took)


def paging(rig, hosts):
    def cell(host, size):
        pages = 20 if host == "Command" else 50_000 // (size + 50)
        with sink(rig, size) as url:
            runs = [
                lambda n=name: seconds(rig, host, n, f"{url}{pages}", pages * size)
                for name in NAMES
            ]
            ours, usual = medians(runs, rounds=3, warm_ups=1)
        return f"{pages * size / ours:,.0f}/s ({usual / ours:.1f})"

    rows = ([host, cell(host, 25), cell(host, 250)] for host in [*hosts, "Command"])
    table("Paging, in nodes", ["", "25 a page", "250 a page"], rows)


def uploads(rig, hosts):
    def row(host, url):
        cells = []
        for megabytes in (1, 500):
            file = rig.folder / f"{megabytes}.pdf"
            if not file.exists():
                file.write_bytes(os.urandom(10**6) * megabytes)
            runs = [lambda n=name, f=file: seconds(rig, host, n, url, 1, f) for name in NAMES]
            ours, usual = medians(runs, rounds=3, warm_ups=1)
            cells.append(f"{ours * 1000:.0f} ms ({usual / ours:.1f})")
        with running(
            command_line(rig, host, "steadycall", url, file), stdout=subprocess.DEVNULL
        ) as process:
            return [host, *cells, f"{peak_megabytes(process):.0f} MB"]

    with sink(rig, 0) as url:
        rows = (row(host, url + "1") for host in [*hosts, "Command"])
        table("Uploads", ["", "1 MB", "500 MB", "Peak memory"], rows)


PARTS = [paging, uploads]
