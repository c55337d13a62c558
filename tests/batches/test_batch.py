"""`batch`, the same through every front end that has it."""

import json
import threading
import time
from collections import Counter

import pytest
from support.front_ends import FRONT_ENDS, run

ORDER = "mutation($input: OrderInput!) { createOrder(input: $input) { reference } }"


@pytest.fixture(params=FRONT_ENDS)
def batcher(request):
    return request.param


def items(count, query="query($n: Int) { n }"):
    return [{"query": query, "variables": {"n": number}} for number in range(count)]


def number_of(arrival):
    return json.loads(arrival.body)["variables"]["n"]


def echo(arrival):
    return {"json": {"data": {"n": number_of(arrival)}}}


def test_results_keep_their_order_and_concurrency_is_reached_but_not_passed(batcher, serve):
    together, lock, now = threading.Barrier(5, timeout=30), threading.Lock(), Counter()

    def slow(arrival):
        with lock:
            now["open"] += 1
            now["most"] = max(now["most"], now["open"])
        if number_of(arrival) < 5:
            together.wait()
        time.sleep(number_of(arrival) * 7 % 5 / 200)
        with lock:
            now["open"] -= 1
        return echo(arrival)

    result = run(batcher, serve(slow).url, batch=items(60), call_options={"concurrency": 5})
    assert [item["data"]["n"] for item in result.results] == list(range(60))
    assert now["most"] == 5


def test_each_failure_is_its_item_s_own(batcher, serve):
    seen = Counter()
    long_error = {
        "data": None,
        "errors": [{"message": "x" * 20000, "extensions": {"code": "RATE_LIMITED"}}],
    }
    first_replies = {1: {"status": 400, "text": ""}, 2: {"fault": "drop"}, 3: {"json": long_error}}

    def answer(arrival):
        seen[number := number_of(arrival)] += 1
        return (
            first_replies[number]
            if number in first_replies and seen[number] == 1
            else echo(arrival)
        )

    bad = [
        7,
        {"variables": {}},
        {"query": "{ a }", "colour": "red"},
        {"query": "{ a }", "idempotency_key": ""},
    ]
    given = [*items(5, "mutation { n }"), *bad, items(6)[5]]
    results = run(batcher, serve(answer).url, batch=given).results
    categories = [
        item["error"]["category"] if "error" in item else item["data"]["n"] for item in results
    ]
    assert categories == [0, "refused", "in_doubt", 3, 4, *["input"] * 4, 5]
    assert "colour" in results[7]["error"]["message"]
    assert seen == {0: 1, 1: 1, 2: 1, 3: 2, 4: 1, 5: 1}


def test_orders_survive_a_faulty_shop_exactly_once(batcher, sandbox):
    endpoint = sandbox("--chaos=0.2")
    references = [f"r{number}" for number in range(200)]
    order = {"product": "flyer", "quantity": 100}
    given = [
        {"query": ORDER, "variables": {"input": {"reference": r, **order}}} for r in references
    ]
    options = {"profile": "prynt", "max_attempts": 12, "base_delay": 0.01}
    results = run(batcher, endpoint, options=options, batch=given).results
    assert [item["data"]["createOrder"]["reference"] for item in results] == references
    placed = run(batcher, endpoint, "{ orders { reference } }", options=options).response["data"]
    assert sorted(order["reference"] for order in placed["orders"]) == sorted(references)


def test_an_item_s_deadline_starts_when_it_is_admitted(batcher, serve):
    options = {"concurrency": 12, "deadline": 2}
    result = run(
        batcher, serve(echo).url, options={"rate": "5/s"}, call_options=options, batch=items(15)
    )
    assert [item["data"]["n"] for item in result.results] == list(range(15))


@pytest.mark.parametrize(
    "trouble", [{"status": 503, "text": ""}, {"text": "<html>"}, {"json": {"errors": ["boom"]}}]
)
def test_a_moment_s_outage_does_not_put_every_write_in_doubt(serve, trouble):
    def answer(arrival):
        is_down = arrival.time - server.arrivals[0].time < 1.5
        return trouble if is_down else echo(arrival)

    server = serve(answer)
    results = run("command", server.url, batch=items(400, "mutation { n }")).results
    assert 0 < sum("error" in item for item in results) < 60


def test_a_burst_opens_no_flood_of_connections(serve, authority):
    class SlowHandshakes:
        def wrap_socket(self, peer, **settings):
            accepted.append(peer)
            time.sleep(0.5 if len(accepted) > 4 else 0)
            return authority.tls.wrap_socket(peer, **settings)

    accepted, server = [], serve(echo, tls=SlowHandshakes())
    options = {"ca_file": authority.file}
    result = run(
        "node", server.url, options=options, call_options={"concurrency": 64}, batch=items(1500)
    )
    assert all("data" in item for item in result.results)
    assert len(accepted) < 200


def test_items_have_their_own_keys_and_names(batcher, serve):
    server = serve()
    item = {
        "query": "mutation A { a } mutation B { b }",
        "operation_name": "B",
        "idempotency_key": "k1",
    }
    run(batcher, server.url, batch=[item], call_options={"headers": {"X-Shop": "7"}})
    [arrival] = server.arrivals
    assert (arrival.headers["Idempotency-Key"], arrival.headers["X-Shop"]) == ("k1", "7")
    assert json.loads(arrival.body)["operationName"] == "B"


@pytest.mark.parametrize(
    "options",
    [
        {"concurrency": 0},
        {"concurrency": 5000},
        {"timeout": 0},
        {"idempotency_key": "k"},
        {"headers": {"idempotency-key": "k"}},
    ],
    ids=str,
)
def test_bad_options_send_nothing(batcher, serve, options):
    server = serve()
    error = run(batcher, server.url, batch=items(3), call_options=options).error
    assert next(iter(options)).split("_")[0] in error["message"]
    assert (error["category"], server.arrivals) == ("input", [])


def test_no_items_give_no_results(batcher, serve):
    assert run(batcher, serve().url, batch=[]).results == []
