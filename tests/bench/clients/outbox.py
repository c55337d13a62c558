"""Works on a journal, and prints the writes a second."""

import json
import os
import sys
import time

from steadycall import Client

QUERY = "mutation Create($input: OrderInput!) { createOrder(input: $input) { id number status } }"
name, job = sys.argv[1], json.loads(sys.argv[2])
options = {"api_key": "bench-token", "profile": "prynt", "ca_file": job["ca"]}
client = Client(job["url"], journal=job["journal"], **options)
write = client.request if name == "request" else client.journal.enqueue
began = time.perf_counter()
for number in range(job["count"]):
    variables = {"input": {"reference": f"order-{number}", "product": "flyer", "quantity": 500}}
    write(QUERY, variables, operation_id=f"{os.getpid()}-{number}")
if name == "drain":
    began = time.perf_counter()
    assert client.journal.drain(concurrency=job["at_once"]).delivered == job["count"]
print(job["count"] / (time.perf_counter() - began))
