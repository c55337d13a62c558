"""The shop of oracle.mjs on Strawberry: python oracle.py PORT"""

import logging
import sys
from typing import Optional

import strawberry
import uvicorn
from strawberry.asgi import GraphQL

writes = []


def explode():
    raise RuntimeError("boom")


@strawberry.type
class Order:
    id: str
    broken: Optional[str] = strawberry.field(resolver=explode)
    strict_broken: str = strawberry.field(resolver=explode)
    strict_null: str = strawberry.field(resolver=lambda: None)


def place(reference: str, fail: Optional[str] = None):
    if fail == "before":
        explode()
    writes.append(reference)
    if fail == "after":
        explode()
    return None if fail == "null" else Order(id=reference)


@strawberry.type
class Query:
    @strawberry.field
    def count(self, reference: str) -> int:
        return writes.count(reference)


@strawberry.type
class Mutation:
    order: Optional[Order] = strawberry.mutation(resolver=place)
    strict_order: Order = strawberry.mutation(resolver=place)


engine = GraphQL(strawberry.Schema(Query, Mutation))


async def app(scope, receive, send):
    status = int(dict(scope["headers"]).get(b"x-status", 200))

    async def send_with_status(message):
        await send({**message, "status": status} if "status" in message else message)

    await engine(scope, receive, send_with_status)


logging.disable()
uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), lifespan="off")
