"""One process's traffic. It reads a plan as JSON, and prints how each call ended."""

import asyncio
import json
import logging
import sys
import time

from steadycall import AsyncClient, SteadycallError

logging.disable()
plan = json.loads(sys.argv[1])
client = AsyncClient(plan["endpoint"], **plan["options"])


async def call(number):
    began = time.monotonic()
    try:
        await client.http("GET", plan["path"], query={"n": number, **plan["query"]})
    except SteadycallError:
        return False, time.monotonic() - began
    return True, time.monotonic() - began


async def call_on_time(number):
    await asyncio.sleep(plan["start"] + number / plan["rate"] - time.monotonic())
    return await call(number)


async def main():
    print(json.dumps(await asyncio.gather(*map(call_on_time, range(plan["calls"])))))


asyncio.run(main())
