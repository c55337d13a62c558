"""When a connection is reused, and when it is given up."""

import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from steadycall import Client, InDoubtError
from support.front_ends import LIBRARIES, execute, run, start
from support.processes import free_port, running
from support.real_servers import SERVERS
from support.relay import Relay
from support.scripted import OK

WRITE = "mutation { createOrder { id } }"
READ = "query { ok }"


def connections(arrivals):
    return len({arrival.connection for arrival in arrivals})


@pytest.fixture
def http2(stack, authority):
    def start(idle=0):
        port = free_port()
        arguments = ["node", SERVERS / "http2.mjs", authority.pem, "NONE", port, idle * 1000]
        stack.enter_context(running(arguments, port))
        return port

    return start


def test_1000_unprotected_writes_survive_idle_closes(library, serve, authority):
    # Pauses on both sides of our own limit for a connection's age, which is 0.1 s.
    server = serve(tls=authority.tls, idle=0.03)
    bursts = [(50, 0.08), (50, 0.15)] * 10
    result = run(library, server.url, WRITE, bursts=bursts, options={"ca_file": authority.file})
    assert result.error is None
    assert len(server.arrivals) == 1001
    assert connections(server.arrivals) < 200


def test_an_unprotected_write_avoids_a_connection_that_may_be_closing(library, serve):
    server = serve(deaf_after=0.4)
    assert run(library, server.url, WRITE, bursts=[(2, 0.5)] * 2).error is None
    assert len(server.arrivals) == 5


def test_reads_keep_their_connection(library, serve):
    server = serve(OK)
    run(library, server.url, bursts=[(2, 0.2)] * 2)
    assert connections(server.arrivals) == 1


def test_steady_unprotected_writes_come_to_keep_their_connection(library, serve):
    server = serve()
    assert run(library, server.url, WRITE, bursts=[(1, 0.6)] * 7).error is None
    assert connections(server.arrivals[4:]) == 1


def test_a_stated_idle_timeout_is_believed_at_once(serve):
    for header, expected in [("timeout=5, max=100", 1), ("max=9,Timeout = 1", 3)]:
        server = serve({**OK, "headers": {"Keep-Alive": header}})
        run("python", server.url, WRITE, bursts=[(1, 0.9)] * 2)
        assert connections(server.arrivals) == expected


def test_writes_near_a_servers_idle_timeout_are_never_in_doubt(serve):
    def write(idle, gap, headers):
        # It drops a request that comes just before its timer fires, as if the two had crossed.
        server = serve({**OK, "headers": headers}, idle=idle, deaf_after=idle - 0.1)
        pauses = [idle / 2] * 3 + [gap] * 3 + [idle / 2] * 3
        result = run("python", server.url, WRITE, bursts=[(1, pause) for pause in pauses])
        return result.error, len(server.arrivals)

    cases = [
        (idle, idle + offset, headers)
        for idle in (1, 2)
        for offset in (-0.08, -0.01, 0.05)
        for headers in ({}, {"Keep-Alive": f"timeout={idle}"})
    ]
    with ThreadPoolExecutor(len(cases)) as pool:
        assert list(pool.map(write, *zip(*cases))) == [(None, 10)] * len(cases)


@pytest.mark.parametrize(
    ("query", "pause", "attempts"), [(READ, 0.5, 2), (READ, 2.2, 2), (WRITE, 2.2, 1)]
)
def test_a_silent_http2_connection_is_left(query, pause, attempts, library, http2, authority):
    heard = []

    def go_silent_in_the_pause(*_):
        heard.append(time.monotonic())
        if len(heard) > 1 and heard[-1] - heard[-2] > 0.45:
            relay.links[0].is_silent = True

    with closing(Relay(http2(), go_silent_in_the_pause)) as relay:
        # After the long pause only a ping can find it out, before the test's own timeout.
        options = {"ca_file": authority.file, "timeout": 1.5 if pause < 2 else 200}
        url = f"https://127.0.0.1:{relay.port}/"
        result = run(library, url, query, options=options, bursts=[(1, pause)])
    assert result.response["data"] == {"streams": 2, "connections": 2}
    assert len(result.response["attempts"]) == attempts


def test_a_sound_http2_connection_is_kept(library, http2, authority):
    url, options = f"https://127.0.0.1:{http2()}/", {"ca_file": authority.file}
    result = run(library, url, WRITE, options=options, bursts=[(1, 2.2), (300, 0)])
    assert result.response["data"] == {"streams": 302, "connections": 1}


def test_a_process_that_thaws_notices_a_close_first(http2, authority, tmp_path):
    def write_after_thaw(library):
        with closing(Relay(http2(idle=0.6))) as relay:
            url, options = f"https://127.0.0.1:{relay.port}/", {"ca_file": authority.file}
            process = start(library, tmp_path, url, WRITE, options=options, bursts=[(1, 1)])
            while not relay.links:
                time.sleep(0.01)
            time.sleep(0.4)
            process.send_signal(signal.SIGSTOP)
            time.sleep(1.2)
            process.send_signal(signal.SIGCONT)
            process.wait()
        return json.loads(process.output.read_text().splitlines()[-1]).get("error")

    assert [write_after_thaw(library) for library in LIBRARIES] == [None] * len(LIBRARIES)


@pytest.mark.parametrize(("status", "query", "attempts"), [(503, READ, 3), (421, WRITE, 2)])
def test_a_failing_call_tries_a_new_connection(status, query, attempts, front_end, serve):
    def answer(arrival):
        is_first = arrival.connection == server.arrivals[0].connection
        return {"status": status, "text": ""} if is_first else OK

    server = serve(answer)
    assert len(run(front_end, server.url, query).response["attempts"]) == attempts


def test_a_throttled_call_keeps_its_connection(serve):
    server = serve(*[{"status": 429, "text": ""}] * 4, OK)
    assert run("command", server.url).response
    assert connections(server.arrivals) == 1


def outcomes(client, pauses):
    for pause in pauses:
        time.sleep(pause)
        try:
            yield client.request(WRITE) and "done"
        except InDoubtError:
            yield "in doubt"


@pytest.mark.parametrize(
    ("header", "doubts"), [("timeout=0", 0), ("timeout=5, max=0", 0), ("timeout=5", 1)]
)
def test_a_server_that_closes_after_each_reply_costs_one_doubt_at_most(header, doubts, serve):
    server = serve({**OK, "headers": {"Keep-Alive": header}}, deaf_after=1e-9)
    with Client(server.url) as client:
        assert list(outcomes(client, [0] * 12)).count("in doubt") <= doubts


def test_an_unannounced_idle_close_on_http2_costs_one_doubt(http2, authority):
    heard = {}

    def cut_after_a_pause(link, _):
        if time.monotonic() - heard.get(link, time.monotonic()) > 0.8:
            link.cut()
        heard[link] = time.monotonic()

    with closing(Relay(http2(), cut_after_a_pause)) as relay:
        client = Client(f"https://127.0.0.1:{relay.port}/", ca_file=authority.file)
        assert list(outcomes(client, [0, 1, 0, 1, 1])).count("in doubt") <= 1


@pytest.mark.parametrize(("key_lifetime", "sends"), [(600, 1), (7200, 2)])
def test_a_suspend_counts_towards_a_keys_life(key_lifetime, sends, serve, tmp_path):
    library, mark = tmp_path / "suspend.so", tmp_path / "suspended"
    source = Path(__file__).with_name("suspend.c")
    assert execute(["cc", "-shared", "-fPIC", "-o", library, source]).returncode == 0
    server = serve(lambda _: mark.touch() or {"fault": "drop"}, OK)
    options = {"idempotency": "header", "key_lifetime": key_lifetime, "deadline": 9000}
    env = {"LD_PRELOAD": str(library), "SUSPENDED": str(mark)}
    run("command", server.url, WRITE, options=options, env=env)
    assert len(server.arrivals) == sends
