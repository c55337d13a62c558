"""What is particular to Python: its values, exceptions, logging and cancellation."""

import asyncio
import collections
import dataclasses
import datetime as dt
import enum
import json
import pickle
import uuid
from decimal import Decimal

import pytest
import steadycall
from steadycall import AsyncClient, Client, InputError
from support.scripted import OK

WRITE = "mutation { createOrder { id } }"
Size = enum.Enum("Size", ["LARGE"])
Paper = enum.Enum("Paper", {"MATT": "matt"})
Count = enum.IntEnum("Count", {"TEN": 10})
Point = dataclasses.make_dataclass("Point", ["x"])
CYCLE = []
CYCLE.append(CYCLE)


@pytest.mark.parametrize(
    ("value", "sent"),
    [
        (Decimal("19.90"), "19.90"),
        (Decimal("1E+3"), "1000"),
        (dt.date(2030, 1, 2), "2030-01-02"),
        (dt.datetime(2030, 1, 2, 3, 4, tzinfo=dt.timezone.utc), "2030-01-02T03:04:00+00:00"),
        (uuid.UUID(int=1), "00000000-0000-0000-0000-000000000001"),
        ([Size.LARGE, Paper.MATT, Count.TEN], ["LARGE", "matt", 10]),
        ((-(10**30), True, 0.1), [-(10**30), True, 0.1]),
        (collections.OrderedDict({7: Point(1)}), {"7": {"x": 1}}),
    ],
)
def test_values_are_sent_as_users_expect(value, sent, serve):
    server = serve()
    Client(server.url).request("{ ok }", {"v": value})
    assert json.loads(server.arrivals[0].body)["variables"] == {"v": sent}


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (float("nan"), "NaN"),
        (Decimal("Infinity"), "infinite"),
        ("\ud83d", "Unicode"),
        (CYCLE, "itself"),
        (b"planted", "bytes"),
        ({1}, "set"),
        ({None: 1}, "NoneType"),
    ],
)
def test_a_value_that_cannot_be_sent_is_named(value, reason, serve):
    server = serve()
    with pytest.raises(InputError, match=rf"variables\.items\[1\]\.v.*{reason}") as caught:
        Client(server.url).request("{ ok }", {"items": [0, {"v": value}]})
    assert "planted" not in str(caught.value) and server.arrivals == []


def test_arguments_of_the_wrong_type_are_our_errors(serve):
    with pytest.raises(InputError, match="endpoint"):
        Client(None)
    with pytest.raises(InputError, match="on_attempt"):
        Client(serve().url, on_attempt=1)
    with pytest.raises(InputError, match="api_key is an option of the client"):
        Client(serve().url).request("{ ok }", api_key="t")


def test_errors_pickle_whole(serve):
    with pytest.raises(steadycall.InDoubtError) as caught:
        Client(serve({"fault": "drop"}).url).request(WRITE, idempotency_key="k")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy)) == (steadycall.InDoubtError, str(caught.value))
    assert (copy.outcome, copy.idempotency_key, copy.attempts[0].number) == ("unknown", "k", 1)


def test_failures_are_logged_without_the_servers_words(serve, caplog):
    failure = {"status": 503, "headers": {"X-Request-ID": "r-1"}, "json": {"message": "planted"}}
    Client(serve(failure, OK).url, base_delay=0).request("{ ok }")
    [record] = caplog.records
    assert (record.name, record.levelname, record.request_id) == ("steadycall", "WARNING", "r-1")
    assert "planted" not in caplog.text


def test_a_hook_may_throw_or_call_the_client(serve):
    seen = []

    def hook(attempt):
        seen.append((attempt.kind, client.request("{ ok }")))
        raise ValueError

    client = Client(serve({"status": 503, "text": ""}, OK).url, base_delay=0)
    assert client.request("{ ok }", on_attempt=hook) == {"ok": True}
    assert seen == [("http", {"ok": True}), (None, {"ok": True})]


def test_a_failed_look_up_is_the_cause(serve):
    with pytest.raises(steadycall.InDoubtError) as caught:
        Client(serve({"fault": "drop"}).url).request(WRITE, reconcile=lambda: 1 / 0)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


def test_http_carries_bytes_both_ways(serve):
    server = serve({"text": "plain"})
    assert Client(server.url).http("PUT", "file", body=b"\xff\x00").body == b"plain"
    assert server.arrivals[0].body == b"\xff\x00"


def test_a_cancelled_write_tells_its_key_and_outcome(serve):
    server = serve({"fault": "stall"})
    call = AsyncClient(server.url, idempotency="header").request(WRITE)
    with pytest.raises(asyncio.TimeoutError) as caught:
        asyncio.run(asyncio.wait_for(call, 0.5))
    error = steadycall.interrupted(caught.value)
    assert (error.kind, error.outcome) == ("cancelled", "unknown")
    assert error.idempotency_key == server.arrivals[0].headers["Idempotency-Key"]


def test_concurrent_calls_get_their_own_results(serve):
    server = serve(lambda arrival: {"json": {"data": json.loads(arrival.body)["variables"]}})
    client = AsyncClient(server.url)

    async def many():
        return await asyncio.gather(*(client.request("{ n }", {"n": n}) for n in range(200)))

    assert asyncio.run(many()) == [{"n": n} for n in range(200)]


def test_records_have_exactly_the_fields_that_their_generated_classes_declare(serve, tmp_path):
    def declared(kind):
        names = (name for base in kind.__mro__ for name in vars(base).get("__annotations__", {}))
        return {name for name in names if not name.startswith("_")}

    url = serve({"status": 503, "text": ""}, OK, OK, {"status": 400, "text": ""}).url
    client = steadycall.Client(url, base_delay=0, journal=str(tmp_path / "orders.db"))
    response = client.execute("{ a }")
    entry = client.journal.enqueue("mutation { a }", operation_id="a")
    drained = client.journal.drain()
    with pytest.raises(steadycall.RefusedError) as raised:
        client.request("{ a }")
    for record in (response, response.attempts[0], entry, drained, raised.value):
        assert set(vars(record)) == declared(type(record))


def test_a_lookup_that_was_not_awaited_or_not_called_finds_nothing(serve):
    async def find():
        return None

    client = Client(serve({"fault": "drop"}).url)
    unawaited = find()
    for result in (unawaited, find):
        with pytest.raises(steadycall.InDoubtError):
            client.request(WRITE, reconcile=lambda result=result: steadycall.Found(result))
    unawaited.close()


def test_a_token_function_that_is_cancelled_fails_its_call_once(serve):
    runs = []

    async def token():
        runs.append(1)
        raise asyncio.CancelledError

    with pytest.raises(steadycall.UnavailableError, match="raised CancelledError"):
        asyncio.run(AsyncClient(serve().url, api_key=token, deadline=2).request("{ a }"))
    assert runs == [1]


def test_a_hook_cannot_take_nodes_from_its_own_list(serve):
    page = {"nodes": [1, 2], "pageInfo": {"hasNextPage": False, "endCursor": "a"}}
    query = "query($after: String) { a(first: 2, after: $after) { nodes pageInfo { hasNextPage endCursor } } }"
    refusals = []

    def meddle(_):
        with pytest.raises(InputError) as refusal:
            next(pages)
        refusals.append(refusal)

    pages = Client(serve({"json": {"data": {"a": page}}}).url).paginate(query, on_attempt=meddle)
    assert (list(pages), len(refusals)) == ([1, 2], 1)
