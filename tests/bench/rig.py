"""The server on one core, clients on another, and the way that they are timed."""

import json
import os
import ssl
import statistics
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import payloads
import trustme
from support.front_ends import ROOT
from support.processes import free_port, nginx, running

CLIENTS = Path(__file__).parent / "clients"
DIST = ROOT / "dist"
SERVER_CORE, CLIENT_CORE = sorted(os.sched_getaffinity(0))[:2]
ON_CLIENT_CORE = ["taskset", "-c", CLIENT_CORE]
PHP_EXTENSION = ["-d", f"extension={DIST}/steadycall.so", "-d", "memory_limit=-1"]
HOSTS = {
    "Python": [sys.executable, CLIENTS / "client.py"],
    "Node": ["node", CLIENTS / "client.mjs"],
    "PHP": ["php", *PHP_EXTENSION, CLIENTS / "client.php"],
    "Rust": [ROOT / "target" / "release" / "bench-floor"],
}
ROUNDS = 9
SECONDS = 0.3


class Rig:
    def __init__(self, folder: Path, stack: ExitStack):
        os.sched_setaffinity(0, {SERVER_CORE})
        self.folder, self.port = folder, free_port()
        folder.chmod(0o755)
        authority = trustme.CA()
        issued = authority.issue_cert("127.0.0.1")
        issued.private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
        self.ca, self.system_roots = folder / "ca.pem", folder / "system.pem"
        authority.cert_pem.write_to_path(self.ca)
        system = Path(ssl.get_default_verify_paths().openssl_cafile)
        system = system if system.exists() else Path("/etc/ssl/certs/ca-certificates.crt")
        self.system_roots.write_bytes(system.read_bytes() + self.ca.read_bytes())
        os.environ.update(
            NODE_EXTRA_CA_CERTS=str(self.ca), STEADYCALL_STATE_DIR=str(folder / "state")
        )
        self.pages_port = free_port()
        site = f"""keepalive_requests 100000000; open_file_cache max=100;
            server {{
                listen 127.0.0.1:{self.port} ssl; ssl_protocols TLSv1.3;
                ssl_certificate {folder}/server.pem; ssl_certificate_key {folder}/server.pem;
                root {folder}; default_type application/json; error_page 405 =200 $uri;
                location = /orders-200 {{ return 200 '{payloads.reply("orders", 200).decode()}'; }}
            }}
            upstream fpm {{ server unix:{folder}/fpm.sock; keepalive 1; }}
            server {{
                listen 127.0.0.1:{self.pages_port};
                location / {{
                    fastcgi_pass fpm; fastcgi_keep_conn on; include /etc/nginx/fastcgi_params;
                    fastcgi_param SCRIPT_FILENAME {CLIENTS}/page.php;
                }}
            }}"""
        stack.enter_context(nginx(folder, self.port, site))

    def job(self, size, shape="orders", **fields):
        """What a client is told: where to call, and which file holds the right answer."""
        name = f"{shape}-{payloads.SIZES.get(size, size)}"
        if not (self.folder / name).exists():
            (self.folder / name).write_bytes(payloads.reply(shape, payloads.SIZES.get(size, size)))
        url = f"https://127.0.0.1:{self.port}/{name}"
        return {
            "url": url,
            "ca": str(self.ca),
            "file": str(self.folder / name),
            "at_once": 1,
            **fields,
        }


def client(stack, host, name, job):
    """Starts a client, and gives a function that has it work for some seconds."""
    arguments = [*ON_CLIENT_CORE, *HOSTS[host], name, json.dumps(job)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    process = stack.enter_context(running(arguments, **pipes))

    def work(seconds=SECONDS):
        """Gives the calls a second."""
        print(seconds, file=process.stdin, flush=True)
        calls, took = map(float, process.stdout.readline().split())
        work.calls += calls
        return calls / took

    def memory(field):
        lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024

    work.calls, work.megabytes = 0, memory
    return work


def medians(contestants, rounds=ROUNDS, warm_ups=2):
    """Runs each in turn, again and again, so that a noisy moment hits all alike."""
    for _ in range(warm_ups):
        for contestant in contestants:
            contestant()
    runs = [[contestant() for contestant in contestants] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*runs)]


def race(host, names, job):
    with ExitStack() as stack:
        return medians([client(stack, host, name, job) for name in names])


def table(title, head, rows):
    print(f"\n{title}\n\n| {' | '.join(head)} |\n{'|---' * len(head)}|", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
