"""Tokens that expire while many calls are under way."""

import pytest
from support import stores
from support.front_ends import FRONT_ENDS, run
from support.manual import example, prelude, run_script
from support.scripted import OK
from support.shop import item

TOKENS = ["token-one", "token-two"]


def expiring(serve, after):
    def answer(arrival):
        is_old = arrival.headers["Authorization"] == "Bearer token-one"
        return {"status": 401, "text": ""} if is_old and len(server.arrivals) > after else OK

    server = serve(answer)
    return server


@pytest.mark.parametrize("through", FRONT_ENDS)
def test_a_batch_and_a_drain_ask_once_for_all(through, serve, tmp_path):
    items = [{"query": "mutation { a }"}] * 60
    result = run(through, expiring(serve, 20).url, batch=items, options={"api_key": TOKENS})
    assert (result.results and all("data" in each for each in result.results), result.lookups) == (
        True,
        2,
    )

    url, store = expiring(serve, 1).url, stores.sqlite(tmp_path / "orders.db")
    options = {"api_key": TOKENS, "journal": store.url}
    assert "account" in run(through, url, options=options).error["message"]
    options["account"] = "shop"
    for each in map(item, range(5)):
        run(
            "command",
            url,
            each["query"],
            journal="enqueue",
            options=options,
            call_options={"operation_id": each["operation_id"]},
        )
    drained = run(through, url, journal="drain", options=options)
    assert (drained.response["delivered"], drained.lookups) == (5, 2)


SCRIPTS = {
    "threads": """
from concurrent.futures import ThreadPoolExecutor
import time
tokens = ["token-two", "token-one"]
client = Client(endpoint, api_key=lambda: time.sleep(0.1) or tokens.pop())
print(len(list(ThreadPoolExecutor(30).map(client.request, ["{ ok }"] * 30))))
""",
    "tasks": """
import asyncio
tokens = ["token-two", "token-one"]
async def token():
    await asyncio.sleep(0.1)
    return tokens.pop()
async def main():
    client = AsyncClient(endpoint, api_key=token)
    first = asyncio.ensure_future(client.request("{ ok }"))
    await asyncio.sleep(0.01)
    others = asyncio.gather(*(client.request("{ ok }") for _ in range(30)))
    await asyncio.sleep(0.01)
    first.cancel()
    print(len(await others))
asyncio.run(main())
""",
    "promises": """
const tokens = ['token-two', 'token-one'];
const own = new Client(endpoint, { apiKey: () => new Promise((give) => setTimeout(give, 100, tokens.pop())) });
own.request('{ ok }', null, { signal: AbortSignal.timeout(10) }).catch(() => {});
console.log((await Promise.all(Array.from({ length: 30 }, () => own.request('{ ok }')))).length);
""",
}


@pytest.mark.parametrize("kind", SCRIPTS)
def test_concurrent_callers_ask_once_even_if_the_asker_is_cancelled(kind, serve, tmp_path):
    language = "js" if kind == "promises" else "python"
    script = prelude(language, expiring(serve, 0).url) + SCRIPTS[kind]
    assert run_script(language, script, tmp_path) == "30\n"


def test_a_function_that_calls_its_own_client_is_told_so(serve, tmp_path):
    script = """
client = Client(endpoint, api_key=lambda: client.request("{ login }"))
try:
    client.request("{ ok }")
except UnavailableError as error:
    print(error.__cause__)
"""
    assert "use another" in run_script("python", prelude("python", serve().url) + script, tmp_path)


def test_the_manuals_example(serve, tmp_path):
    server = serve({"json": {"access_token": "fresh-token"}}, OK)
    script = prelude("python", server.url) + "login_url, secret = endpoint, 's'\n"
    run_script(
        "python", script + example("docs/integrations.md", "python", "access_token"), tmp_path
    )
    assert server.arrivals[-1].headers["Authorization"] == "Bearer fresh-token"


def test_an_async_function_that_hangs_does_not_outlast_the_deadline(serve, tmp_path):
    script = """
import asyncio
try:
    asyncio.run(AsyncClient(endpoint, api_key=lambda: asyncio.sleep(999), deadline=0.2).request("{ ok }"))
except UnavailableError as error:
    print(error.kind)
"""
    assert run_script("python", prelude("python", serve().url) + script, tmp_path) == "timeout\n"


HANGING_ONCE = {
    "threads": """
import threading, time
waits = [0, 999]
client = Client(endpoint, api_key=lambda: time.sleep(waits.pop()) or token, timeout=0.5)
threading.Thread(target=client.request, args=["{ ok }"], daemon=True).start()
while len(waits) > 1:
    time.sleep(0.01)
print(len(client.request("{ ok }")))
""",
    "tasks": """
import asyncio
waits = [0, 999]
client = AsyncClient(endpoint, api_key=lambda: asyncio.sleep(waits.pop(), token))
async def main():
    await asyncio.gather(client.request("{ ok }", deadline=0.2), return_exceptions=True)
    print(len(await client.request("{ ok }", deadline=10)))
asyncio.run(main())
""",
    "promises": """
const answers = [token, new Promise(() => {})];
const own = new Client(endpoint, { apiKey: () => answers.pop(), timeoutMs: 500 });
console.log((await own.batch([{ query: '{ ok }' }])).filter((data) => data.ok).length);
""",
}


@pytest.mark.parametrize("kind", HANGING_ONCE)
def test_a_function_that_hangs_once_is_asked_again(kind, serve, tmp_path):
    language = "js" if kind == "promises" else "python"
    script = prelude(language, serve().url) + HANGING_ONCE[kind]
    assert run_script(language, script, tmp_path) == "1\n"


def test_a_command_that_hangs_is_ended_at_the_deadline(serve):
    env = {"STEADYCALL_API_KEY_COMMAND": "exec sleep 999"}
    result = run("command", serve().url, options={"api_key": None, "deadline": 0.3}, env=env)
    assert result.error["category"] == "unavailable"
