"""What processes share, shown with real ones. The policy itself is tested in virtual time."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count, cycle

import pytest
from support.front_ends import COMMAND, FRONT_ENDS, TOKEN, execute, run
from support.scripted import OK

HOLD = {"status": 429, "headers": {"Retry-After": "200"}, "text": ""}
BRIEF = {"deadline": 20}
ONCE = {"max_attempts": 1}


@pytest.fixture(params=["machine", "redis"])
def store(request):
    return {
        "shared_state": request.getfixturevalue("redis").url
        if request.param == "redis"
        else "machine"
    }


def is_held(endpoint, front_end="command", **fields):
    fields["options"] = {**BRIEF, **fields.get("options", {})}
    error = run(front_end, endpoint, **fields).error
    return error is not None and error["kind"] == "throttled" and not error["attempts"]


def status(*flags):
    done = execute([COMMAND, "status", "--json", *flags])
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_one_stated_wait_holds_every_language(serve, store):
    server = serve(HOLD, OK)
    run("php", server.url, "mutation { a }", options={**BRIEF, **store})
    for front_end in FRONT_ENDS:
        error = run(front_end, server.url, "mutation { a }", options={**BRIEF, **store}).error
        assert (error["category"], error["outcome"]) == ("unavailable", "not_applied")
        assert error["safe_to_repeat"] and 150 < error["retry_after"] <= 201
        assert "the service asked callers to wait" in error["message"]
    assert len(server.arrivals) == 1


def test_a_stated_wait_holds_only_its_own_operation_or_path(serve, front_end):
    def get(path):
        return {"http": {"method": "GET", "path": path}}

    server = serve(lambda it: HOLD if "reports" in it.path or b"report" in it.body else OK)
    run("command", server.url, options=BRIEF, **get("reports/17"))
    assert is_held(server.url, front_end, **get("reports/4f2a?page=2"))
    assert not is_held(server.url, front_end, **get("orders/17"))
    run("command", server.url, "{ report(id: 1) }", options=BRIEF)
    assert is_held(server.url, front_end, query="{ report(id: 2) }")
    assert not is_held(server.url, front_end, query="{ order(id: 1) }")


@pytest.mark.parametrize(
    ("options", "reply", "holds_all"),
    [
        ({"rate": "50/s"}, HOLD, True),
        ({"rate": "50/s"}, {**HOLD, "status": 503}, False),
        ({"profile": "github"}, {"status": 403, "json": {"message": "secondary rate limit"}}, True),
        ({"profile": "github"}, {**HOLD, "headers": {"RateLimit": '"search";r=0;t=60'}}, False),
    ],
)
def test_a_profile_or_a_declared_rate_widens_a_hold(serve, options, reply, holds_all):
    server = serve(reply, OK)
    run("command", server.url, "{ search }", options={**BRIEF, **options})
    assert is_held(server.url, options=options) == holds_all


def test_a_waiting_call_logs_why_and_tells_no_hook(serve, front_end):
    server = serve({**HOLD, "headers": {"Retry-After": "4"}}, OK)
    run("command", server.url, options={"max_attempts": 1})
    result = run(front_end, server.url)
    assert len(result.response["attempts"]) == 1
    if not front_end.startswith("rust"):
        assert result.log.count("because the service asked callers to wait") == 1


def test_a_broken_client_bars_no_other(serve, closed_port):
    server = serve(lambda _: time.sleep(0.05) or OK)
    items = [{"query": "query { ok }", "variables": {"n": n}} for n in range(3)]
    broken = [{"proxy": f"http://127.0.0.1:{closed_port}"}, {"timeout": 0.01}]
    for pause in (6.1, 0):
        for options in broken:
            run("command", server.url, options={"max_attempts": 1, **options}, batch=items[:3])
        time.sleep(pause)
    assert sum("the circuit is open" in line for line in status()[0]["reasons"]) == 2
    began = time.monotonic()
    result = run(
        "python", server.url, options={"max_attempts": 1, "deadline": 20}, bursts=[[23, 0]]
    )
    assert result.response and "held" not in result.log
    assert sum(arrival.time > began for arrival in server.arrivals) == 24


def test_a_batch_gets_past_items_that_always_fail(serve):
    in_flight, most = [], [0]

    def answer(arrival):
        in_flight.append(1)
        most[0] = max(most[0], len(in_flight))
        time.sleep(0.005)
        in_flight.pop()
        return {"status": 500, "text": ""} if b"bad" in arrival.body else OK

    server = serve(answer)
    items = [{"query": "{ a }", "variables": {"bad" if n < 12 else "good": n}} for n in range(212)]
    result = run("command", server.url, call_options={"concurrency": 4}, batch=items)
    assert ["data" in item and "error" not in item for item in result.results] == [False] * 12 + [
        True
    ] * 200
    assert most[0] <= 4


def test_one_account_has_one_governor_whatever_its_tokens(serve, front_end):
    server = serve(HOLD, OK)
    run("command", server.url, options={**BRIEF, "account": "shop"})
    assert is_held(server.url, front_end, options={"account": "shop", "api_key": "another"})
    assert is_held(server.url, front_end, options={"account": "shop", "api_key": ["from-function"]})
    assert not is_held(server.url, front_end, options={"account": "other"})


def test_a_governor_belongs_to_a_whole_url_and_a_credential(serve):
    server = serve(HOLD, OK)
    run("command", server.url, options=BRIEF)
    bearer = {"headers": {"Authorization": f"Bearer {TOKEN}"}}
    assert is_held(server.url, options={"api_key": None, **bearer})
    assert is_held(server.url, "python", options={"api_key": "another"}, call_options=bearer)
    assert is_held(server.url, options={"headers": {"X-Trace": "1", "X-Signature": "2"}})
    assert is_held(server.url, options={"headers": {"X-Partition-Key": "7"}})
    for headers in [{"Authorization": f"bearer {TOKEN}"}, {"X-Shop-Key": TOKEN}]:
        assert is_held(server.url, options={"api_key": None, "headers": headers})
    assert is_held(f"{server.url}?access_token={TOKEN}", options={"api_key": None})
    another = {"headers": {"Authorization": "Bearer another"}}
    assert not is_held(server.url, "python", call_options=another)
    assert not is_held(server.url, options={"api_key": "another"})
    server.replies = [HOLD]
    run("command", server.url, options=BRIEF, http={"method": "GET", "path": "/a"})
    server.replies = [OK]
    assert is_held(server.url, "node", http={"method": "GET", "path": "/a?page_token=1"})
    assert not is_held(server.url, http={"method": "GET", "path": "/a?access_token=1"})
    assert not is_held(server.url + "/other")
    assert not is_held(server.url + "?shop=2")
    assert not is_held(server.url, options={"shared_state": "process"})
    assert not is_held(server.url, options={"shared_state": "off"})


@pytest.mark.parametrize(("shared_state", "sends"), [("process", 1), ("off", 2)])
def test_process_shares_within_one_and_off_with_nobody(serve, tmp_path, shared_state, sends):
    server = serve(HOLD)
    options = {**BRIEF, "shared_state": shared_state}
    items = [{"query": "{ a }"}] * 2
    run("python", server.url, options=options, call_options={"concurrency": 1}, batch=items)
    assert len(server.arrivals) == sends
    assert not (tmp_path / "state").exists()


def test_a_declared_rate_is_kept_by_all_languages_together(serve, store):
    server = serve()
    options = {"rate": "20/s", "max_attempts": 1, **store}
    began = time.monotonic()
    with ThreadPoolExecutor(len(FRONT_ENDS)) as pool:
        results = pool.map(
            lambda end: run(end, server.url, options=options, bursts=[[7, 0]]), FRONT_ENDS
        )
        assert all(result.response for result in results)
    times = sorted(arrival.time for arrival in server.arrivals)
    assert len(times) == 49
    assert all(when - began >= number / 20 for number, when in enumerate(times))
    # Ten in a row, so that one that was slow to arrive does not matter.
    assert min(late - early for early, late in zip(times, times[10:])) > 0.25


def test_a_spent_quota_holds_the_next_call_without_a_refusal(serve, front_end):
    spent = {**OK, "headers": {"RateLimit": '"day";r=0;t=100'}}
    server = serve(spent)
    assert run(front_end, server.url).response
    assert is_held(server.url, front_end)


def test_the_breaker_opens_for_all_and_a_probe_closes_it(serve, store):
    server = serve({"status": 503, "text": ""})
    began, once = time.monotonic(), {"max_attempts": 1, **store}
    for front_end in cycle(FRONT_ENDS):
        if run(front_end, server.url, options=once).error["kind"] == "circuit_open":
            break
        assert time.monotonic() - began < 60
    assert server.arrivals[-1].time - began >= 6
    errors = [run("command", server.url, options=once).error for _ in range(6)]
    barred = [error for error in errors if error["kind"] == "circuit_open"]
    assert barred and all(
        (error["category"], error["attempts"]) == ("unavailable", [])
        and 0 < error["retry_after"] <= 1
        for error in barred
    )
    assert status(f"--shared-state={store['shared_state']}")[0]["circuit_open"]

    server.replies = [OK]
    items = [{"query": "query { ok }"}] * 20
    waited = run("php", server.url, options=store, batch=items)
    assert waited.results == [{"data": {"ok": True}}] * 20
    assert run("node", server.url, options=once).response


def test_an_operation_is_the_same_whatever_id_is_written_into_it(serve):
    def by_path(number):
        return {"http": {"method": "POST", "path": f"/orders/{number}/pdf"}}

    def by_query(number):
        return {"query": f'mutation {{ pdf(id: {number}, name: "n{number}") }}'}

    server = serve({"status": 500, "text": ""})
    for number, pause in enumerate([3.2, 3.2, 0, 0]):
        errors = [
            run("command", f"{server.url}/{make.__name__}", options=ONCE, **make(number)).error
            for make in (by_path, by_query)
        ]
        time.sleep(pause)
    assert [error["kind"] for error in errors] == ["circuit_open"] * 2
    server.replies = [OK]
    assert run("command", f"{server.url}/by_path").response
    assert run("command", f"{server.url}/by_query").response


def test_a_slow_reply_does_not_make_a_quota_look_spent(serve):
    left = count(99, -1)

    def answer(arrival):
        if b"slow" in arrival.body:
            server.wait_for(70)
        return {**OK, "headers": {"RateLimit": f'"hour";r={next(left)};t=3600'}}

    server = serve(answer)
    run("command", server.url, batch=[{"query": "{ slow }"}, *[{"query": "{ a }"}] * 69])
    assert not is_held(server.url)


def test_the_budget_bounds_retries(serve):
    turn = count()
    server = serve(lambda _: OK if next(turn) % 10 == 0 else {"status": 500, "text": ""})
    items = [{"query": "{ a }"}] * 300
    result = run("command", server.url, options={"base_delay": 0.001}, batch=items)
    assert 300 < len(server.arrivals) < 500
    assert "too many calls are failing" in result.printed


def test_a_pace_is_learned_from_bare_refusals(serve):
    admitted = [0]

    def limiter(arrival):
        if arrival.time - admitted[-1] < 0.03:
            return {"status": 429, "text": ""}
        admitted.append(arrival.time)
        return OK

    server = serve(limiter)
    result = run("node", server.url, options={"base_delay": 1}, batch=[{"query": "{ a }"}] * 100)
    assert all("data" in item for item in result.results)
    assert len(server.arrivals) < 150
    assert status()[0]["learned_rate"] < 60


def test_status_shows_and_resets(serve, store):
    first, second = serve(HOLD, OK), serve(HOLD, OK)
    where = f"--shared-state={store['shared_state']}"
    assert status(where) == []
    for server in (first, second):
        run("command", server.url + "/planted-path", options={**BRIEF, **store})
    assert [190 < row["held_for"] <= 200 for row in status(where)] == [True, True]
    table = execute([COMMAND, "status", where]).stdout
    assert f"127.0.0.1:{first.port}" in table and "planted" not in table
    assert table.count("the service asked callers to wait") == 2 and "query [" in table

    status(where, "--reset", f"--endpoint={first.url}/planted-path")
    assert not is_held(first.url + "/planted-path", options=store)
    assert is_held(second.url + "/planted-path", options=store)


def test_simulate_is_seeded_and_bounded():
    def simulate(*flags):
        return execute([COMMAND, "simulate", *flags])

    rows = [json.loads(line) for line in simulate("--json").stdout.splitlines()]
    assert [row["orders"] for row in rows if row["strategy"] == "machine"] == [120]
    assert len(rows) == 7
    assert simulate("--seed=2").stdout == simulate("--seed=2").stdout != simulate().stdout
    assert "steadycall" in simulate("--clients=10000", "--duration=10", "--limit=5000/s").stdout
    assert simulate("--clients=10001").returncode == 2
