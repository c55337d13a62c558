"""One Python client. For each line of input it works that many seconds, and prints its count."""

import asyncio
import json
import ssl
import sys
from pathlib import Path
from time import perf_counter

QUERY = "query Order($id: ID!) { order(id: $id) { id number status customer { name email } } }"
VARIABLES = {"id": "ord_1001"}
HEADERS = {"Authorization": "Bearer bench-token"}
name, job = sys.argv[1], json.loads(sys.argv[2])
url, ca = job["url"], job["ca"]


def expected():
    return json.loads(Path(job["file"]).read_bytes())["data"]


def steadycall():
    import steadycall

    kind = steadycall.Client if job["at_once"] == 1 else steadycall.AsyncClient
    client = kind(url, api_key="bench-token", ca_file=ca)
    return lambda: client.request(QUERY, VARIABLES)


def gql():
    from gql import Client, GraphQLRequest, gql
    from gql.transport.requests import RequestsHTTPTransport

    session = Client(transport=RequestsHTTPTransport(url, HEADERS, verify=ca)).connect_sync()
    parsed = gql(QUERY)
    return lambda: session.execute(GraphQLRequest(parsed, variable_values=VARIABLES))


def gql_aiohttp():
    from gql import Client, GraphQLRequest, gql
    from gql.transport.aiohttp import AIOHTTPTransport

    transport = AIOHTTPTransport(url, HEADERS, ssl=ssl.create_default_context(cafile=ca))
    session = loop.run_until_complete(Client(transport=transport).connect_async())
    parsed = gql(QUERY)
    return lambda: session.execute(GraphQLRequest(parsed, variable_values=VARIABLES))


def pycurl():
    import orjson
    import pycurl

    curl = pycurl.Curl()
    curl.setopt(curl.URL, url)
    curl.setopt(curl.CAINFO, ca)
    curl.setopt(
        curl.HTTPHEADER, ["Authorization: Bearer bench-token", "Content-Type: application/json"]
    )

    def call():
        curl.setopt(curl.POSTFIELDS, orjson.dumps({"query": QUERY, "variables": VARIABLES}))
        return orjson.loads(curl.perform_rb())["data"]

    return call


def pyreqwest():
    import orjson
    from pyreqwest.client import ClientBuilder

    builder = ClientBuilder().add_root_certificate_pem(Path(ca).read_bytes())
    client = builder.default_headers({**HEADERS, "Content-Type": "application/json"}).build()

    async def call():
        body = orjson.dumps({"query": QUERY, "variables": VARIABLES})
        response = await client.post(url).body_bytes(body).build().send()
        return (await response.json())["data"]

    return call


def encode():
    """An empty key is refused only after the whole body has been built."""
    from steadycall import Client, InputError

    client, variables = Client(url), expected()

    def call():
        try:
            client.request(QUERY, variables, idempotency_key="")
        except InputError as error:
            return variables if "idempotency_key" in str(error) else None

    return call


def stock_encode():
    variables = expected()
    return lambda: json.dumps(variables) and variables


def work(until):
    count = 0
    while perf_counter() < until:
        call()
        count += 1
    return count


async def work_at_once(until):
    async def lane():
        count = 0
        while perf_counter() < until:
            await call()
            count += 1
        return count

    return sum(await asyncio.gather(*(lane() for _ in range(job["at_once"]))))


async def first():
    return await call()


if job["at_once"] > 1:
    import uvloop

    loop = uvloop.new_event_loop()
call = globals()[name.replace("-", "_")]()
if job.get("check", True):
    assert (call() if job["at_once"] == 1 else loop.run_until_complete(first())) == expected()
for line in sys.stdin:
    began = perf_counter()
    until = began + float(line)
    count = work(until) if job["at_once"] == 1 else loop.run_until_complete(work_at_once(until))
    print(count, perf_counter() - began, flush=True)
