"""The same shop on Strawberry: python shop.py PORT"""

import logging
import sys
from typing import Optional

import strawberry
import uvicorn
from strawberry.asgi import GraphQL

orders = []


@strawberry.type
class Query:
    @strawberry.field
    def count(self, reference: str) -> int:
        return orders.count(reference)


@strawberry.type
class Mutation:
    @strawberry.mutation
    def create_order(self, reference: str) -> str:
        orders.append(reference)
        return reference

    @strawberry.mutation
    def explode(self) -> Optional[str]:
        raise RuntimeError("boom")


logging.disable()
uvicorn.run(GraphQL(strawberry.Schema(Query, Mutation)), host="127.0.0.1", port=int(sys.argv[1]))
