"""The same shop on Strawberry: python shop.py PORT"""

import hashlib
import logging
import sys
from typing import Optional

import strawberry
import uvicorn
from strawberry.asgi import GraphQL
from strawberry.file_uploads import Upload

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
    def attach(self, files: list[Upload]) -> list[str]:
        digests = [hashlib.file_digest(file.file, "sha256").hexdigest() for file in files]
        return [f"{it.filename} {it.content_type} {digest}" for it, digest in zip(files, digests)]

    @strawberry.mutation
    def explode(self) -> Optional[str]:
        raise RuntimeError("boom")


logging.disable()
app = GraphQL(strawberry.Schema(Query, Mutation), multipart_uploads_enabled=True)
uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]))
