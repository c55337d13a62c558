"""The journal's tables."""

import json
import subprocess
from contextlib import closing, contextmanager
from itertools import count

from rig import CLIENTS, DIST, HOSTS, ON_CLIENT_CORE, medians, table
from support import stores

NAMES = count()
FINISHED = """INSERT INTO steadycall_operations (operation_id, scope, origin, created_at, credential,
    content, queued, state, attempts, partly_applied, updated_at, request, reply)
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000)
    SELECT {id}, scope, origin, created_at, credential, content, 1, 'done', 1, 0, updated_at,
    request, reply FROM n a, n b, steadycall_operations WHERE seq = 1 AND b.i <= {thousands}"""


@contextmanager
def maker(rig, kind):
    """Gives a function that makes an empty journal."""

    def migrated(store):
        subprocess.check_output([DIST / "steadycall", "journal", "migrate", "--journal", store.url])
        return store

    if kind == "sqlite":
        yield lambda: migrated(stores.sqlite(rig.folder / f"{next(NAMES)}.db"))
        return
    with closing(stores.SERVERS[kind]()) as server:
        yield lambda: migrated(server.database())


def rate(rig, host, name, store, writes, prefix=(), **fields):
    *program, client = HOSTS[host]
    job = json.dumps(rig.job("200 B", journal=store.url, count=writes, **fields))
    arguments = [*prefix, *ON_CLIENT_CORE, *program, CLIENTS / f"outbox{client.suffix}", name, job]
    return float(subprocess.check_output(list(map(str, arguments))))


def syncs(rig, _):
    def counted(writes):
        trace = ["strace", "-fo", rig.folder / "trace", "-e", "fsync,fdatasync", "--seccomp-bpf"]
        rate(rig, "Python", "request", new(), writes, trace)
        return (rig.folder / "trace").read_text().count("sync(")

    with maker(rig, "sqlite") as new:
        row = [f"{(counted(2001) - counted(1)) / 2000:.3f}"]
    table("Syncs to disk", ["For each journalled write"], [row])


def outbox(rig, hosts):
    def row(kind, new, host):
        runs = [("request", 1), ("drain", 8), ("drain", 64)]
        alone, *drains = medians(
            [
                lambda n=name, c=at_once: rate(rig, host, n, new(), 1000 + 100 * c, at_once=c)
                for name, at_once in runs
            ],
            rounds=3,
            warm_ups=0,
        )
        return [
            f"{kind}, {host}",
            f"{alone:,.0f}/s",
            *(f"{each:,.0f}/s ({each / alone:.1f})" for each in drains),
        ]

    def rows():
        for kind in stores.STORES:
            with maker(rig, kind) as new:
                yield from (
                    row(kind, new, host) for host in hosts if kind == "sqlite" or host == hosts[0]
                )

    table("Journalled writes", ["", "One at a time", "Drained, 8 at once", "64 at once"], rows())


def pg_boss(rig, _):
    def row(at_once):
        runs = [("drain", {})]
        runs += [
            ("pg-boss", {"lanes": lanes, "keeps_results": keeps})
            for keeps in (True, False)
            for lanes in (1, 2)
        ]
        ours, *peers = medians(
            [
                lambda n=name, f=fields: rate(rig, "Node", n, new(), 5000, at_once=at_once, **f)
                for name, fields in runs
            ],
            rounds=3,
            warm_ups=0,
        )
        best = [max(peers[:2]), max(peers[2:])]
        return [
            f"{at_once} at once",
            f"{ours:,.0f}/s",
            *(f"{peer:,.0f}/s ({ours / peer:.1f})" for peer in best),
        ]

    with maker(rig, "postgres") as new:
        head = ["", "steadycall", "pg-boss", "pg-boss, keeping no results"]
        table("Draining PostgreSQL from Node", head, map(row, (8, 64, 256)))


def claiming(rig, _):
    def row(kind):
        with maker(rig, kind) as new:
            journals = [new(), new()]
            for store, thousands in zip(journals, (1, 1000)):
                rate(rig, "Node", "request", store, 1)
                id = "CONCAT(a.i, '+', b.i)" if kind == "mysql" else "a.i || '+' || b.i"
                store.sql(FINISHED.format(id=id, thousands=thousands))
            drains = [
                lambda s=store: rate(rig, "Node", "drain", s, 1000, at_once=8) for store in journals
            ]
            return [kind, *(f"{each:,.0f}/s" for each in medians(drains, rounds=5))]

    table("Draining behind finished rows", ["", "1,000", "1,000,000"], map(row, stores.STORES))


PARTS = [syncs, outbox, pg_boss, claiming]
