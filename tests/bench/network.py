"""Calls over a round trip of 50 ms, with TLS, beside each language's usual client."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from everyday import PAGES, sink
from rig import CLIENTS, HOSTS, ON_CLIENT_CORE, medians, table
from support.processes import free_port, nginx, running

DELAY = Path(__file__).parents[1] / "experiments" / "delay.mjs"
WRITE = "mutation { orders { nodes { id } } }"
# A job is `calls` calls, `pause` seconds apart, after `warm_ups` that are not timed.
LONE = {"kind": "lone", "query": PAGES, "warm_ups": 3, "calls": 6, "pause": 1}
JOBS = {
    "Lone reads": LONE,
    "Lone writes": {**LONE, "query": WRITE},
    "A batch of 400, 16 at once": {"kind": "batch", "query": WRITE, "calls": 400, "at_once": 16},
    "20 pages": {"kind": "pages", "query": PAGES},
}


@contextmanager
def distant(rig, protocol):
    with sink(rig, 25) as url:
        near, far, folder = free_port(), free_port(), rig.folder / "network"
        folder.mkdir(exist_ok=True)
        site = f"""upstream sink {{ server {urlsplit(url).netloc}; keepalive 32; }}
            server {{
                listen 127.0.0.1:{near} ssl {protocol}; ssl_protocols TLSv1.3;
                ssl_certificate {rig.folder}/server.pem;
                ssl_certificate_key {rig.folder}/server.pem;
                location / {{
                    proxy_pass http://sink; proxy_http_version 1.1; proxy_set_header Connection "";
                }}
            }}"""
        with nginx(folder, near, site), running(["node", DELAY, far, near, 50], far):
            yield f"https://127.0.0.1:{far}/20"


def milliseconds(rig, host, name, job, protocol):
    *program, client = HOSTS[host]
    with distant(rig, protocol) as url:
        job = json.dumps({**job, "url": url, "ca": str(rig.ca)})
        arguments = [*ON_CLIENT_CORE, *program, CLIENTS / f"network{client.suffix}", name, job]
        return 1000 * float(subprocess.check_output(list(map(str, arguments))))


def network(rig, hosts):
    def cell(host, job, protocol):
        names = ("steadycall", "usual")
        runs = [lambda name=name: milliseconds(rig, host, name, job, protocol) for name in names]
        ours, usual = medians(runs, rounds=1 if job["kind"] == "lone" else 3, warm_ups=0)
        return f"{ours:,.0f} ms ({usual / ours:.2f})"

    for title, protocol in [("HTTP/1.1", ""), ("HTTP/2", "http2")]:
        rows = ([host, *(cell(host, job, protocol) for job in JOBS.values())] for host in hosts)
        table(f"A round trip of 50 ms, to a server with {title}", ["", *JOBS], rows)


PARTS = [network]
