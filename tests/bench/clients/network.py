"""Runs one job of network.py, and prints its seconds: for lone calls, the mean of one."""

import asyncio
import json
import ssl
import sys
import time

name, job = sys.argv[1], json.loads(sys.argv[2])
url, ca, query = job["url"], job["ca"], job["query"]

if name == "steadycall":
    import steadycall

    client = steadycall.Client(url, ca_file=ca)

    def call():
        return client.request(query)

    def batch():
        items = [{"query": query}] * job["calls"]
        return list(client.batch(items, concurrency=job["at_once"]))

    def pages():
        return list(client.paginate(query))
else:
    import gql
    from gql.transport.aiohttp import AIOHTTPTransport
    from gql.transport.requests import RequestsHTTPTransport

    session = gql.Client(transport=RequestsHTTPTransport(url, verify=ca)).connect_sync()
    document = gql.gql(query)

    def call():
        return session.execute(document)

    async def at_once():
        transport = AIOHTTPTransport(url, ssl=ssl.create_default_context(cafile=ca))
        places = asyncio.Semaphore(job["at_once"])
        async with gql.Client(transport=transport) as session:

            async def item():
                async with places:
                    return await session.execute(document)

            return await asyncio.gather(*(item() for _ in range(job["calls"])))

    def batch():
        return asyncio.run(at_once())

    def pages():
        nodes, info = [], {"hasNextPage": True, "endCursor": None}
        while info["hasNextPage"]:
            document.variable_values = {"after": info["endCursor"]}
            page = call()["orders"]
            nodes, info = nodes + page["nodes"], page["pageInfo"]
        return nodes


def timed(work):
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


if job["kind"] == "lone":
    times = [
        time.sleep(job["pause"]) or timed(call)[0] for _ in range(job["warm_ups"] + job["calls"])
    ]
    print(sum(times[job["warm_ups"] :]) / job["calls"])
else:
    took, results = timed(batch if job["kind"] == "batch" else pages)
    assert len(results) >= 400 and all(isinstance(result, dict) for result in results)
    print(took)
