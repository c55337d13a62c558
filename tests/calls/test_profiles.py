"""Users' own profiles, and the bucket of points that Shopify's feeds to the governor."""

import json
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.front_ends import COMMAND, ROOT, TOKEN, execute, run
from support.manual import example
from support.scripted import OK

DROP = {"fault": "drop"}


def test_the_manuals_profile_needs_no_rust(front_end, serve, tmp_path):
    text = "\ufeff" + example("docs/profiles.md", "toml", "extends").replace("\n", "\r\n")
    (tmp_path / "acme.toml").write_bytes(text.encode())
    options = {"profile": str(tmp_path / "acme.toml")}
    server = serve({"json": {"errors": [{"extensions": {"code": "SLOW_DOWN"}}]}}, DROP, OK)
    query, variables = (
        "mutation($input: In) { pay(input: $input) }",
        {"input": {"requestKey": "k1"}},
    )
    response = run(front_end, server.url, query, variables=variables, options=options).response
    assert (response["idempotency_key"], len(response["attempts"])) == ("k1", 3)
    assert server.arrivals[0].headers["X-Acme-Token"] == TOKEN

    for unprotected in [
        "mutation { pay }",
        "mutation($input: In) { a: pay(input: $input) b: pay(input: $input) }",
    ]:
        result = run(
            front_end, serve(DROP, OK).url, unprotected, variables=variables, options=options
        )
        assert result.error["outcome"] == "unknown"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[token]\nheadr = 'X'", "headr"),
        ("\n\nrate = ", "line 3"),
        ("extends = 'shopfy'", "extends"),
        ("rate = 'fast'", "rate"),
        ("[writes]\nkey_lifetime = nan", "seconds"),
        ("[codes]\nthrottle = 'X'", "throttle"),
    ],
)
def test_a_bad_profile_is_named(tmp_path, text, words):
    (tmp_path / "bad.toml").write_text(text)
    done = execute([COMMAND, "profiles", tmp_path / "bad.toml"])
    assert (done.returncode, "bad.toml" in done.stderr, words in done.stderr) == (2, True, True)


def test_each_profile_is_listed_printed_and_has_cases():
    listing = execute([COMMAND, "profiles"]).stdout
    cases = "".join(path.read_text() for path in (ROOT / "tests" / "cases").glob("*.jsonl"))
    for path in (ROOT / "core" / "policy" / "profiles").iterdir():
        assert f"\n{path.stem} " in listing
        assert execute([COMMAND, "profiles", path.stem]).stdout == path.read_text()
        assert f'"profile": "{path.stem}"' in cases


def test_clicksigns_rate_is_declared(serve):
    server = serve()
    run("python", server.url, options={"profile": "clicksign"}, bursts=[(5, 0)])
    assert server.arrivals[-1].time - server.arrivals[0].time > 0.9


def test_four_processes_share_shopifys_bucket(serve):
    maximum, restore_rate, lock = 2000, 1000, threading.Lock()
    bucket = {"level": maximum, "at": time.monotonic(), "throttled": 0}

    def answer(arrival):
        cost = json.loads(arrival.body)["variables"]["cost"]
        with lock:
            now = time.monotonic()
            level = min(maximum, bucket["level"] + (now - bucket["at"]) * restore_rate)
            fits = cost <= level
            bucket.update(
                level=level - cost * fits, at=now, throttled=bucket["throttled"] + (not fits)
            )
            status = {"maximumAvailable": maximum, "currentlyAvailable": int(bucket["level"])}
        cost = {
            "requestedQueryCost": cost,
            "throttleStatus": {**status, "restoreRate": restore_rate},
        }
        body = OK["json"] if fits else {"errors": [{"extensions": {"code": "THROTTLED"}}]}
        return {"json": {**body, "extensions": {"cost": cost}}}

    def batch(front_end):
        costs = random.Random(front_end).choices([2, 10, 30, 150], [4, 4, 2, 1], k=100)
        items = [{"query": "{ ok }", "variables": {"cost": cost}} for cost in costs]
        return run(front_end, server.url, batch=items, options={"profile": "shopify"}).results

    server = serve(answer)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(batch, ["python", "node", "php", "command"]))
    assert [sum("data" in result for result in each) for each in results] == [100] * 4
    assert bucket["throttled"] < 4
