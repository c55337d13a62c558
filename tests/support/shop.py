"""Orders for the sandbox's shop, and the server's own count of them."""

import json
import urllib.request

from .front_ends import TOKEN

CREATE = "mutation($input: OrderInput!) { createOrder(input: $input) { id reference } }"


def order(reference, **fields):
    return {"input": {"reference": str(reference), **fields}}


def item(reference):
    return {"query": CREATE, "variables": order(reference), "operation_id": str(reference)}


def post(url, body):
    request = urllib.request.Request(url, body.encode(), {"Authorization": f"Bearer {TOKEN}"})
    with urllib.request.urlopen(request) as reply:
        return json.load(reply)


def references(endpoint):
    """Those of every order, a duplicate twice. It clears the faults, and outlasts chaos."""
    post(endpoint.replace("/api/v1/graphql", "/sandbox/faults"), "ok")
    reply = post(endpoint, json.dumps({"query": "{ orders { reference } }"}))
    return [placed["reference"] for placed in reply["data"]["orders"]]
