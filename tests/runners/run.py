"""Runs one job through `Client`, or with the argument `async`, through `AsyncClient`."""

import asyncio
import json
import sys
import time

import steadycall

CATEGORIES = {
    steadycall.InputError: "input",
    steadycall.RefusedError: "refused",
    steadycall.UnavailableError: "unavailable",
    steadycall.InDoubtError: "in_doubt",
}
ANSWERS = {
    "found": steadycall.Found({"id": "found"}),
    "found_null": steadycall.Found(None),
    "absent": steadycall.ABSENT,
    "other": None,
}
job = json.load(sys.stdin)
is_async = "async" in sys.argv
result = {"lookups": 0}
sys.setrecursionlimit(5000)


def look_up():
    result["lookups"] += 1
    return ANSWERS[job["reconcile"][: result["lookups"]][-1]]


async def look_up_async():
    return look_up()


def token(answers):
    result["lookups"] += 1
    return answers[: result["lookups"]][-1] + ""


async def token_async(answers):
    await asyncio.sleep(0.01)
    return token(answers)


def paginate(client):
    pages, nodes = client.paginate(job["query"], job["variables"], **job["call_options"]), []

    async def take_all():
        async for node in pages:
            nodes.append(node)

    try:
        asyncio.run(take_all()) if is_async else nodes.extend(pages)
    finally:
        result.update(results=nodes, cursor=pages.cursor)


def call(client):
    options = dict(job["call_options"])
    if job["reconcile"]:
        options["reconcile"] = look_up_async if is_async else look_up
    if job["http"]:
        pending = client.http(**job["http"], **options)
    else:
        pending = client.execute(job["query"], job["variables"], **options)
    return asyncio.run(pending) if is_async else pending


def described(error):
    print(repr(error), file=sys.stderr)
    fields = {"message": str(error), "category": CATEGORIES[type(error)], "kind": error.kind}
    return {**vars(error), **fields, "body": error.body.decode()}


async def collect(results):
    return [item async for item in results]


def batch(client):
    results = client.batch(iter(job["batch"]), **job["call_options"])
    return [
        {"error": described(item)} if isinstance(item, Exception) else {"data": item}
        for item in (asyncio.run(collect(results)) if is_async else results)
    ]


try:
    client_class = steadycall.AsyncClient if is_async else steadycall.Client
    if isinstance(answers := job["options"].get("api_key"), list):
        job["options"]["api_key"] = lambda: (token_async if is_async else token)(answers)
    client = client_class(job["endpoint"], **job["options"])
    print(repr(client), vars(client), file=sys.stderr)
    for calls, pause in job["bursts"]:
        for _ in range(calls):
            call(client)
        time.sleep(pause)
    if job["journal"]:
        write = [job["query"], job["variables"]] if job["journal"] == "enqueue" else []
        record = getattr(client.journal, job["journal"])(*write, **job["call_options"])
        result["response"] = asyncio.run(record) if is_async else record
    elif job["paginate"]:
        paginate(client)
    elif job["batch"] is None:
        result["response"] = {**vars(call(client)), "body": None}
    else:
        result["results"] = batch(client)
except steadycall.SteadycallError as error:
    result["error"] = described(error)
print(json.dumps(result, default=vars))
