"""What is particular to Python's batches: lazy sources, early exits and event loops."""

import asyncio
import gc
import time
from itertools import islice, repeat

import pytest
from steadycall import AsyncClient, Client, InputError

READ, WRITE = {"query": "{ a }"}, {"query": "mutation { a }"}
OK = {"ok": True}


def test_an_endless_source_is_read_only_a_little_ahead(serve):
    server = serve()
    results = Client(server.url).batch(repeat(READ), concurrency=1)
    assert list(islice(results, 20)) == [OK] * 20
    results.close()
    assert len(server.arrivals) <= 22


def test_a_source_s_error_comes_after_the_results_before_it(serve):
    def source():
        yield from [WRITE] * 3
        raise KeyError("the database went away")

    results = []
    with pytest.raises(KeyError):
        results.extend(Client(serve().url).batch(source()))
    assert results == [OK] * 3


def test_writes_left_unread_are_logged_with_their_keys(serve, caplog):
    server = serve(
        lambda arrival: (
            {"fault": "stall"} if arrival.headers["Idempotency-Key"] else {"json": {"data": OK}}
        )
    )
    for _ in Client(server.url).batch([READ, {**WRITE, "idempotency_key": "k1"}]):
        server.wait_for(2)
        break
    assert "index 1 may have been applied (idempotency key k1)" in caplog.text


@pytest.mark.parametrize("kind", [Client, AsyncClient])
def test_a_batch_that_is_never_iterated_warns(serve, kind):
    with pytest.warns(RuntimeWarning, match="never iterated"):
        kind(serve().url).batch([WRITE])
        gc.collect()


@pytest.mark.parametrize("items", [None, READ, "{ a }"])
def test_items_must_be_an_iterable(serve, items):
    with pytest.raises(InputError, match="items"):
        Client(serve().url).batch(items)


def test_results_do_not_wait_for_a_silent_async_source(serve):
    async def main():
        answered, attempts = asyncio.Queue(), []

        async def source():
            for _ in range(3):
                yield READ
                await answered.get()

        async for result in AsyncClient(serve().url).batch(source(), on_attempt=attempts.append):
            answered.put_nowait(result)
        return [attempt.status for attempt in attempts]

    assert asyncio.run(asyncio.wait_for(main(), 30)) == [200] * 3


def test_a_blocked_source_delays_no_retry_and_no_ready_result(serve):
    server, results = serve({"status": 503, "text": ""}, {"json": {"data": OK}}), []

    def source():
        yield READ
        server.wait_for(2)
        while not results:
            time.sleep(0.2)
            yield READ

    for result in Client(server.url, base_delay=0.01).batch(source()):
        results.append(result)
    assert results == [OK] * len(results) and len(results) < 8
