"""Outcomes against the truth: real engines fail at each stage, and count the writes that ran."""

import itertools
import sys
from contextlib import ExitStack, suppress
from functools import cache
from uuid import uuid4

import pytest
from steadycall import Client, SteadycallError
from support.front_ends import run
from support.processes import free_port, running
from support.real_servers import SERVERS

ENGINES = {
    "apollo": ["node", SERVERS / "oracle.mjs", "apollo"],
    "yoga": ["node", SERVERS / "oracle.mjs", "yoga"],
    "strawberry": [sys.executable, SERVERS / "oracle.py"],
    "ruby": ["ruby", SERVERS / "oracle.rb"],
}
STATUSES = [200, 400, 401, 403, 429, 500]
OPTIONS = {"profile": "generic", "shared_state": "off", "base_delay": 0.001, "max_attempts": 3}


def root(field, fail="", children="id"):
    return f'{field}(reference: $r, fail: "{fail}") {{ {children} }}'


def mutation(*roots):
    return f"mutation($r: String!) {{ {' '.join(roots)} }}"


REJECTED = {
    "parse_in_the_middle": mutation("order(reference: : $r) { id }"),
    "parse_at_the_end": mutation(root("order")).removesuffix("}"),
    "validation_of_a_root": mutation(root("order"), "nothing"),
    "validation_of_a_child": mutation(root("order", children="nothing")),
    "variable_missing": "mutation($r: String!, $s: String!) { order(reference: $r, fail: $s) { id } }",
    "variable_mistyped": 'mutation($r: Boolean!) { order(reference: "") @skip(if: $r) { id } }',
}
UNWRITTEN = {
    "before": mutation(root("order", "before")),
    "strict_before": mutation(root("strictOrder", "before")),
}
WRITTEN = {
    "no_failure": mutation(root("order")),
    "after": mutation(root("order", "after")),
    "strict_after": mutation(root("strictOrder", "after")),
    "strict_returns_null": mutation(root("strictOrder", "null")),
    **{
        f"{field}.{child}": mutation(root(field, children=f"id {child}"))
        for field in ["order", "strictOrder"]
        for child in ["broken", "strictBroken", "strictNull"]
    },
    "second_root": mutation(root("order"), "second:", root("order", "before")),
    "strict_second_root": mutation(root("order"), "second:", root("strictOrder", "before")),
    "only_second_root_writes": mutation(root("order", "before"), root("strictOrder", "after")),
}
STAGES = {**REJECTED, **UNWRITTEN, **WRITTEN}


@pytest.fixture(scope="module")
def endpoint():
    """Starts each engine when it is first asked for."""
    with ExitStack() as stack:

        def start(engine):
            port = free_port()
            stack.enter_context(running([*ENGINES[engine], port], port))
            return f"http://127.0.0.1:{port}/graphql"

        yield cache(start)


@cache
def reader(url):
    return Client(url, shared_state="off")


def count(url, reference):
    query = "query($r: String!) { count(reference: $r) }"
    return reader(url).request(query, {"r": reference})["count"]


def fault(stage, status, outcome, writes):
    """What is wrong with an outcome, if anything. A success has the outcome "applied"."""
    if writes != (1 if stage in WRITTEN else 0):
        return f"{writes} writes ran"
    if outcome not in (["applied", "partial", "unknown"] if writes else ["not_applied", "unknown"]):
        return f"{outcome} with {writes} writes"
    if stage in REJECTED and status < 500 and outcome != "not_applied":
        return f"{outcome} for a rejected document"
    if (outcome == "applied") != ((stage, status) == ("no_failure", 200)):
        return f"{outcome}, but only a 200 without errors is a success"
    return None


def faults(url, stage, status, steps, **options):
    """Takes one write through the steps, and compares each step's answer with the count."""
    reference = uuid4().hex
    write = STAGES[stage], {"r": reference}
    named = {"operation_id": reference} if options["journal"] else {}
    # An account of its own keeps a drain from the other writes, and outlives a token.
    client = Client(url, account=reference, headers={"X-Status": str(status)}, **OPTIONS, **options)

    def call():
        try:
            client.request(*write, **named)
            outcome = "applied"
        except SteadycallError as error:
            assert error.status in (status, None), error
            outcome = error.outcome
        if named and outcome == "unknown":
            entry = client.journal.get(reference)
            # A worker may yet send what waits in the outbox, so only the entry can be certain.
            outcome = entry.outcome if entry.state == "pending" else outcome
        return fault(stage, status, outcome, count(url, reference))

    def drain():
        client.journal.enqueue(*write, **named)
        # A 401 ends a drain with its error, and a throttle would keep it going for ever.
        with suppress(SteadycallError):
            client.journal.drain(stop_after=0.02)
        entry, writes = client.journal.get(reference), count(url, reference)
        if entry.state == "pending" and entry.outcome != "unknown":
            return f"pending with {writes} writes" if writes else None
        return fault(stage, status, "applied" if entry.state == "done" else entry.outcome, writes)

    for number, step in enumerate(steps, 1):
        if found := {"call": call, "drain": drain}[step]():
            yield f"step {number}: {found}"


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("engine", ENGINES)
def test_outcomes_agree_with_the_count(engine, stage, endpoint, tmp_path):
    tokens = {"fixed token": "token", "token function": lambda: uuid4().hex}
    journal = tmp_path / "orders.db"
    plans = [(None, ["call"]), (journal, ["call", "call", "drain"]), (journal, ["drain", "call"])]
    found = [
        f"{status}, {token}, {'+'.join(steps)}, {text}"
        for status, token, (path, steps) in itertools.product(STATUSES, tokens, plans)
        for text in faults(
            endpoint(engine), stage, status, steps, api_key=tokens[token], journal=path
        )
    ]
    if found:
        pytest.fail("\n".join(found), pytrace=False)


@pytest.mark.parametrize(
    ("engine", "stage", "status"),
    [
        ("apollo", "strictOrder.strictBroken", 401),
        ("yoga", "strict_second_root", 403),
        ("strawberry", "variable_mistyped", 200),
        ("strawberry", "order.broken", 429),
        ("ruby", "validation_of_a_root", 200),
    ],
)
def test_every_front_end(engine, stage, status, front_end, endpoint, tmp_path):
    url, reference = endpoint(engine), uuid4().hex
    options = {**OPTIONS, "api_key": ["first", "second"], "headers": {"X-Status": str(status)}}
    options.update(journal=str(tmp_path / "orders.db"), account="shop")
    job = {"variables": {"r": reference}, "call_options": {"operation_id": reference}}
    for _ in range(2):
        error = run(front_end, url, STAGES[stage], options=options, **job).error
        assert fault(stage, status, error["outcome"], count(url, reference)) is None
