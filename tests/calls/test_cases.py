"""Every case in cases/, through every front end."""

import json
from pathlib import Path

import pytest
from support.front_ends import TOKEN, run

FILES = sorted((Path(__file__).parents[1] / "cases").glob("*.jsonl"))
CASES = [json.loads(line) for file in FILES for line in file.read_text().splitlines()]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(case, front_end, serve, closed_port):
    server = serve(*case["replies"])
    call_options = dict(case.get("call_options", {}))
    for member, option in [("key", "idempotency_key"), ("operation_name", "operation_name")]:
        if member in case:
            call_options[option] = case[member]
    result = run(
        front_end,
        case.get("endpoint", server.url).format(port=server.port, closed=closed_port),
        options={"profile": case["profile"], **case.get("options", {})},
        call_options=call_options,
        **{name: case.get(name) for name in ("query", "variables", "http", "reconcile")},
    )
    for name, expected in case["expect"].items():
        check(name, expected, case, result, server.arrivals)

    shown = json.dumps(result.error) + result.log
    assert "planted-token" not in shown
    assert "planted-variable" not in shown
    for attempt in (result.error or result.response)["attempts"]:
        if attempt["kind"] and attempt["request_id"]:
            assert attempt["message"] in result.log
            assert attempt["request_id"] in attempt["message"]


def check(name, expected, case, result, arrivals):
    if name == "ok":
        assert (result.error is None) == expected, result
    elif name == "sends":
        low, high = expected if isinstance(expected, list) else (expected, expected)
        assert low <= len(arrivals) <= high, result
    elif name == "data":
        assert result.response["data"] == expected
    elif name in ("error", "response"):
        assert {field: getattr(result, name)[field] for field in expected} == expected
    elif name == "error_headers":
        assert {header: result.error["headers"][header] for header in expected} == expected
    elif name == "lookups":
        assert result.lookups == expected
    elif name == "attempts":
        numbers = [attempt["number"] for attempt in (result.error or result.response)["attempts"]]
        assert numbers == list(range(1, expected + 1))
    elif name == "gaps":
        for index, (low, high) in enumerate(expected):
            assert low <= arrivals[index + 1].time - arrivals[index].time <= high
    elif name == "quiet_after":
        assert result.ended - arrivals[-1].time <= expected
    elif name == "retry_after":
        assert expected[0] <= result.error["retry_after"] <= expected[1]
    elif name == "contains":
        assert expected in result.printed
    elif name == "message":
        assert expected.lower() in result.error["message"].lower()
    elif name == "same_key":
        [(key, _)] = {(arrival.headers["Idempotency-Key"], arrival.body) for arrival in arrivals}
        assert key and key == case.get("key", key)
    elif name == "sent_variables":
        sent = json.loads(arrivals[0].body)["variables"]
        assert json.dumps(sent) == json.dumps(case["variables"])
    elif name == "sent_header":
        assert TOKEN in arrivals[0].headers[expected]
    elif name == "sent_headers":
        assert {header: arrivals[0].headers[header] for header in expected} == expected
    elif name == "last_headers":
        assert {header: arrivals[-1].headers[header] for header in expected} == expected
    elif name == "sent_path":
        assert arrivals[0].path == expected
    elif name == "sent_json":
        assert json.loads(arrivals[0].body) == expected
    else:
        pytest.fail(f"unknown expectation {name}")
