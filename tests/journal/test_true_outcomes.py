"""What a journalled call reports must stay true, whatever happens to the database or the clock."""

import asyncio
import subprocess
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
from steadycall import AsyncClient, interrupted
from support import stores
from support.front_ends import FRONT_ENDS
from support.relay import Relay
from support.scripted import OK
from support.shop import CREATE, order

FAKETIME = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))
STALL = {"fault": "stall"}
on_each_server = pytest.mark.parametrize("store", stores.SERVERS, indirect=True)


@pytest.fixture
def losing_first_commit(store, stack):
    """A relay that loses the answer to the first commit, and then refuses connections."""

    def inspect(link, data):
        if b"COMMIT" in data.replace(b"COMMITTED", b"") and not relay.lost.is_set():
            link.lose_next_answer = relay.refusing = True
            relay.lost.set()

    relay = stack.enter_context(closing(Relay(store.server.port, inspect)))
    relay.lost = threading.Event()
    relay.url = store.url.replace(f":{store.server.port}/", f":{relay.port}/")
    return relay


@on_each_server
def test_a_call_waits_to_learn_what_became_of_a_lost_commit(
    store, losing_first_commit, shop, serve
):
    server, relay = serve(), losing_first_commit
    process = shop(store, server.url).start("a", journal=relay.url)
    assert relay.lost.wait(30)
    time.sleep(2)
    relay.refusing = False
    assert (process.wait(), len(server.arrivals), store.states()) == (0, 1, {"a": "done"})


@on_each_server
@pytest.mark.parametrize("verb", [None, "enqueue"])
def test_a_commit_of_unknown_fate_is_never_reported_as_no_change(
    store, losing_first_commit, shop, serve, verb
):
    server = serve()
    client = shop(store, server.url, profile="prynt")
    error = client.call("a", verb=verb, journal=losing_first_commit.url).error
    assert (error["category"], error["safe_to_repeat"], server.arrivals) == ("in_doubt", True, [])
    store.pass_time(40)
    assert client.drain().response["delivered"] == 1


@pytest.mark.parametrize("store", ["postgres"], indirect=True)
def test_a_process_that_lives_on_withdraws_such_a_write(store, losing_first_commit, serve):
    server = serve()
    client = AsyncClient(server.url, journal=losing_first_commit.url)
    with pytest.raises(Exception, match="may have recorded it"):
        asyncio.run(client.request(CREATE, order("a"), operation_id="a"))
    losing_first_commit.refusing = False
    deadline = time.monotonic() + 30
    while store.states() != {"a": "failed"}:
        assert time.monotonic() < deadline
    assert server.arrivals == []


@pytest.mark.parametrize("store", ["postgres"], indirect=True)
def test_a_cancelled_enqueue_is_in_doubt(store, serve):
    journal = AsyncClient(serve().url, journal=store.url).journal
    with psycopg.connect(store.url) as other, pytest.raises(TimeoutError) as raised:
        other.execute("LOCK TABLE steadycall_operations")
        asyncio.run(asyncio.wait_for(journal.enqueue(CREATE, order("a"), operation_id="a"), 0.2))
    error = interrupted(raised.value)
    assert (type(error).__name__, error.outcome) == ("InDoubtError", "unknown")
    assert asyncio.run(journal.get("a")).state == "pending"


def test_a_write_that_waits_behind_its_group_is_not_reported_as_no_change(file, shop, serve):
    client = shop(file, serve().url)
    client.enqueue("a", group="g"), client.enqueue("b", group="g")
    assert client.call("b").error["category"] == "in_doubt"


@pytest.fixture
def step_clock(monkeypatch):
    """Processes started afterwards see the wall clock this many seconds off."""

    def step(seconds):
        monkeypatch.setenv("LD_PRELOAD", str(FAKETIME))
        monkeypatch.setenv("FAKETIME_DONT_FAKE_MONOTONIC", "1")
        monkeypatch.setenv("FAKETIME", f"{seconds:+}")

    return step


def test_a_lease_survives_a_step_forward(file, shop, serve, step_clock):
    server = serve(STALL, OK)
    client = shop(file, server.url)
    client.start("a")
    server.wait_for(1)
    step_clock(120)
    assert file.states() == {"a": "sending"}
    result = client.call("a", reconcile=["absent"], deadline=1)
    assert (result.error["outcome"], result.lookups, len(server.arrivals)) == ("unknown", 0, 1)


def test_settle_survives_a_step_forward(file, shop, serve, step_clock):
    server = serve({"fault": "drop"}, OK)
    client = shop(file, server.url)
    client.call("a")
    step_clock(120)
    assert client.call("a", reconcile=["absent"], deadline=10).error["outcome"] == "unknown"
    assert len(server.arrivals) == 1


@pytest.mark.parametrize("has_restarted", [False, True])
def test_a_step_back_delays_nothing(file, shop, serve, step_clock, has_restarted):
    server = serve({"fault": "drop"}, OK)
    client = shop(file, server.url)
    client.call("a"), client.enqueue("b"), client.enqueue("c")
    if has_restarted:
        file.sql("UPDATE steadycall_clock SET boot_id = 'earlier'")
    step_clock(-86400)
    assert client.call("a", reconcile=["absent"], settle=0.5, deadline=10).response
    # And the clock is put right again.
    step_clock(0)
    assert client.drain(call={"stop_after": 10}).response["delivered"] == 2


@pytest.mark.parametrize(
    ("profile", "reply"),
    [
        ("generic", {"status": 403, "json": {"message": "Forbidden"}}),
        ("generic", {"status": 403, "json": {"errors": [{"message": "Forbidden"}]}}),
        ("generic", {"status": 404, "json": {"errors": ["no route"]}}),
        ("generic", {"status": 400, "text": "<html>"}),
        ("generic", {"json": {"errors": [{"extensions": {"code": "invalid-jwt"}}]}}),
        *[("shopify", {"status": it, "json": {"errors": "no"}}) for it in (402, 423, 430)],
    ],
)
@pytest.mark.parametrize("through", FRONT_ENDS)
def test_a_failure_that_concerns_every_write_fails_none(file, shop, serve, through, profile, reply):
    server = serve(reply)
    client = shop(file, server.url, profile=profile)
    for id in "abcd":
        client.enqueue(id)
    error = client.drain(through=through, call={"concurrency": 1}).error
    assert (error["status"], len(server.arrivals)) == (reply.get("status", 200), 1)
    assert set(file.states().values()) == {"pending"}


def test_a_request_that_is_too_large_fails_only_itself(file, shop, serve):
    client = shop(file, serve({"status": 413, "text": "<html>"}, OK).url)
    client.enqueue("a"), client.enqueue("b")
    client.drain(call={"concurrency": 1})
    assert file.states() == {"a": "failed", "b": "done"}


def test_a_rejected_document_can_be_corrected(file, shop, serve, front_end):
    rejected = {"errors": [{"message": "bad value", "locations": [{"line": 1, "column": 10}]}]}
    client = shop(file, serve({"json": rejected}, OK).url)
    assert client.call("a", through=front_end).error["outcome"] == "not_applied"
    assert client.call("a", order("corrected"), through=front_end).response


@pytest.mark.parametrize("through", FRONT_ENDS)
def test_a_backlog_that_cannot_be_counted_is_an_error(file, shop, serve, through):
    def break_the_journal(_):
        file.sql("ALTER TABLE steadycall_operations RENAME TO away")
        server.closing.wait(1.5)
        return OK

    server = serve(break_the_journal)
    client = shop(file, server.url)
    client.enqueue("a"), client.enqueue("b")
    error = client.drain(through=through, call={"concurrency": 1, "stop_after": 1}).error
    assert "could not be counted" in error["message"]


def test_a_damaged_row_does_not_lose_its_doubt(file, shop, serve):
    server = serve({"fault": "drop"}, OK)
    client = shop(file, server.url)
    client.call("a")
    file.sql("UPDATE steadycall_operations SET state = 'pending', doubt_until = 'soon'")
    assert ("corrupt" in client.call("a").error["message"], len(server.arrivals)) == (True, 1)


def test_a_cancel_during_a_slow_first_commit_leaves_nothing_to_send(file, serve):
    server = serve()
    client = AsyncClient(server.url, journal=file.url, idempotency="header")

    hold_lock = """import sqlite3, sys
held = sqlite3.connect(sys.argv[1]).execute("BEGIN IMMEDIATE")
print(flush=True)
sys.stdin.read()"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}

    async def cancel_behind_a_lock():
        await client.request(CREATE, order("first"), operation_id="first")
        # In another process, because one process's locks do not block each other.
        with subprocess.Popen([sys.executable, "-c", hold_lock, file.url], **pipes) as other:
            other.stdout.readline()
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(client.request(CREATE, order("a"), operation_id="a"), 0.2)
        for _ in range(100):
            entry = await client.journal.get("a")
            if entry and entry.state != "sending":
                break
            await asyncio.sleep(0.05)
        return entry

    entry = asyncio.run(cancel_behind_a_lock())
    assert (entry.state, entry.outcome, len(server.arrivals)) == ("failed", "not_applied", 1)
