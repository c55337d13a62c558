"""The manual's ways in, each with the real library."""

import json
import subprocess
import sys
import time

import pytest
from support import stores
from support.front_ends import ROOT, execute
from support.manual import example, prelude, run_script, script_command
from support.processes import running
from support.shop import references

PAGE = "docs/integrations.md"
ONE_ORDER = ["żółć 😀"]


def test_gql(sandbox, tmp_path):
    endpoint = sandbox("--faults=commit-drop,503")
    more = """
import asyncio
from gql.transport.exceptions import TransportQueryError
from steadycall.gql import AsyncSteadycallTransport
session = gql.Client(transport=AsyncSteadycallTransport(AsyncClient(endpoint, api_key=token, **options)), fetch_schema_from_transport=True)
try:
    asyncio.run(session.execute_async(gql.GraphQLRequest(mutation, variable_values={"input": {"reference": "x", "quantity": 1}})))
except TransportQueryError as error:
    print(error.errors[0]["extensions"]["code"], error.__cause__.outcome)
"""
    script = prelude("python", endpoint) + example(PAGE, "python", "SteadycallTransport") + more
    assert run_script("python", script, tmp_path) == "VALIDATION not_applied\n"
    assert references(endpoint) == ONE_ORDER


def test_gqls_own_timeout_and_retry_do_not_write_twice(serve, tmp_path):
    server = serve({"fault": "stall"}, {"json": {"data": {"ok": True}}})
    script = """
import asyncio, gql
from gql.transport.exceptions import TransportQueryError
from steadycall.gql import AsyncSteadycallTransport
async def main():
    transport = AsyncSteadycallTransport(AsyncClient(endpoint, api_key=token, **options))
    session = await gql.Client(transport=transport, execute_timeout=1).connect_async(reconnecting=True)
    try:
        await session.execute(gql.gql(mutation))
    except TransportQueryError as error:
        print(error.__cause__.outcome)
asyncio.run(main())
"""
    assert run_script("python", prelude("python", server.url) + script, tmp_path) == "unknown\n"
    assert len(server.arrivals) == 1


CLIENTS = {
    "apollo": """(text, variables) =>
        (variables ? apollo.mutate({ mutation: parse(text), variables }) : apollo.query({ query: parse(text) }))
        .then((it) => it.data, (it) => it.errors)""",
    "urql": """(query, variables) =>
        urql[variables ? 'mutation' : 'query'](query, variables).then((it) => it.data ?? it.error.graphQLErrors)""",
    "requests": "(query, variables) => requests.request(query, variables).catch((it) => it.response.errors)",
}


@pytest.mark.parametrize("library", CLIENTS)
def test_fetch(library, sandbox, tmp_path):
    endpoint = sandbox("--faults=commit-drop,503")
    imports = """
import { ApolloClient, HttpLink, InMemoryCache } from '@apollo/client/core';
import { createClient, fetchExchange } from '@urql/core';
import { parse } from 'graphql';
import { GraphQLClient } from 'graphql-request';
"""
    use = f"""
const send = {CLIENTS[library]};
console.log((await send(mutation, variables)).createOrder.id, (await send('{{ products }}')).products[0]);
console.log((await send(mutation, {{ input: {{ reference: 'x', quantity: 1 }} }}))[0].extensions.steadycall.outcome);
console.log((await client.fetch('http://127.0.0.1:1/', {{ method: 'POST' }}).catch((error) => error)).name);
console.log((await client.request(parse('{{ products }}'))).products[1]);
"""
    script = imports + prelude("js", endpoint) + example(PAGE, "js", "HttpLink") + use
    assert run_script("js", script, tmp_path).split() == [
        "1",
        "flyer",
        "not_applied",
        "InputError",
        "poster",
    ]
    assert references(endpoint) == ONE_ORDER


def test_a_typed_document_gives_its_types(tmp_path):
    script_command("js", "", tmp_path)
    (tmp_path / "typed.mts").write_text("""
import type { TypedDocumentNode } from '@graphql-typed-document-node/core';
import { Client } from 'steadycall';
declare const stock: TypedDocumentNode<{ count: number }, { sku: string }>;
const client = new Client('');
const count: number = (await client.request(stock, { sku: 'a' })).count;
// @ts-expect-error
const text: string = (await client.execute(stock, { sku: 'a' })).data.count;
// @ts-expect-error
await client.request(stock, { sku: 1 });
// @ts-expect-error
await client.request(stock, {});
const named: string = (await client.request<{ a: string }>('{ a }', { any: 1 })).a;
(await client.request('{ a }', { any: 1 })).anything;
""")
    flags = ["--noEmit", "--strict", "--module", "nodenext", "--target", "es2022", "--skipLibCheck"]
    done = execute([ROOT / "tests/node_modules/.bin/tsc", *flags, tmp_path / "typed.mts"])
    assert done.returncode == 0, done.stdout


JOB_FAULTS = "--faults=throttle:0.5,commit-drop"


def wait_for_file(path, process):
    deadline = time.monotonic() + 60
    while not path.exists():
        assert time.monotonic() < deadline and process.poll() is None
        time.sleep(0.05)


def test_celery(sandbox, redis, tmp_path, stack):
    endpoint, store = sandbox(JOB_FAULTS, "--ignore-keys"), stores.sqlite(tmp_path / "orders.db")
    options = {"profile": "generic", "journal": store.url, "max_attempts": 1}
    script = f"import pathlib, celery\napp = celery.Celery('main', broker={redis.url!r})\n"
    script += f"alert = lambda id: pathlib.Path({str(tmp_path)!r}, id).touch()\n"
    script += prelude("python", endpoint, **options) + example(PAGE, "python", "app.task")
    script_command("python", script, tmp_path)
    worker = [sys.executable, "-m", "celery", "-A", "main", "worker", "--concurrency=2"]
    worker = stack.enter_context(running(worker, cwd=tmp_path, stdout=subprocess.DEVNULL))
    enqueue = "from main import *; send_order.delay('1001', variables)"
    subprocess.run([sys.executable, "-c", enqueue], cwd=tmp_path, check=True)
    wait_for_file(tmp_path / "1001", worker)
    assert (references(endpoint), store.states()) == (ONE_ORDER, {"order-1001": "in_doubt"})


def test_bullmq(sandbox, redis, tmp_path):
    endpoint, store = sandbox(JOB_FAULTS, "--ignore-keys"), stores.sqlite(tmp_path / "orders.db")
    script = f"import Redis from 'ioredis';\nconst connection = new Redis({redis.url!r}, {{ maxRetriesPerRequest: null }});\n"
    script += prelude("js", endpoint, profile="generic", journal=store.url, maxAttempts=1)
    script += example(PAGE, "js", "bullmq")
    script += (
        "worker.on('failed', (job, error) => { console.log(error.message); process.exit(); });"
    )
    assert "may or may not" in run_script("js", script, tmp_path)
    assert (references(endpoint), store.states()) == (ONE_ORDER, {"order-1001": "in_doubt"})


@pytest.mark.parametrize(
    ("faults", "told", "state"),
    [
        ("ok", "placed", "done"),
        ("throttle:60", "queued", "done"),
        ("commit-drop", "checking", "in_doubt"),
    ],
)
def test_a_php_checkout(sandbox, tmp_path, faults, told, state):
    endpoint, store = sandbox(f"--faults={faults}"), stores.sqlite(tmp_path / "orders.db")
    script = prelude("php", endpoint, profile="generic", journal=store.url, shared_state="off")
    assert told in run_script("php", script + example(PAGE, "php", "enqueue"), tmp_path)
    env = {"STEADYCALL_API_KEY": "planted-token/0123"}
    store.command("work", "--until-empty", f"--endpoint={endpoint}", env=env)
    assert (references(endpoint), store.states()) == (ONE_ORDER, {"order-1001": state})


@pytest.mark.parametrize("language", ["python", "sh"])
def test_clicksigns_lost_reply_ends_with_one_envelope(language, serve, tmp_path):
    envelopes = []

    def clicksign(arrival):
        if not arrival.body:
            assert "name%5D=Contract+1001" in arrival.path
            return {"json": {"data": envelopes}}
        envelopes.append({"id": "e1", **json.loads(arrival.body)["data"]})
        return {"fault": "drop"}

    script = prelude(language, serve(clicksign).url, profile="clicksign")
    assert "e1" in run_script(
        language, script + example("docs/profiles.md", language, "envelopes"), tmp_path
    )
    assert len(envelopes) == 1


def test_fetch_gives_a_result_whatever_its_headers_hold(serve, tmp_path):
    server = serve({"status": 205, "json": {"data": {"id": 1}}, "headers": {"X-Shop": "żółć 😀"}})
    script = """
const reply = await client.fetch(endpoint, { method: 'POST', body: JSON.stringify({ query: mutation }) });
console.log((await reply.json()).data.id, Buffer.from(reply.headers.get('x-shop'), 'latin1').toString());
"""
    assert run_script("js", prelude("js", server.url) + script, tmp_path) == "1 żółć 😀\n"
