"""The sandbox behaves as Prynt does, and each front end survives it."""

import time

from support.front_ends import COMMAND, ROOT, TOKEN, execute, run

CREATE = "mutation($input: OrderInput!) { createOrder(input: $input) { id } }"
PRYNT = {"profile": "prynt", "max_attempts": 9, "max_delay": 0.2}


def order(url, reference="a", key=None, front_end="command", quantity=100, **options):
    variables = {"input": {"reference": reference, "quantity": quantity}}
    job = {"options": {**PRYNT, **options}, "call_options": {"idempotency_key": key}}
    return run(front_end, url, CREATE, variables=variables, **job)


def tally(url):
    query = "{ tally { orders duplicated } }"
    return run("command", url, query, options=PRYNT).response["data"]["tally"]


def test_a_write_survives_every_fault(front_end, sandbox):
    url = sandbox("--faults=drop,503,throttle:0.1,internal,commit-drop,commit-cut-body,commit-502")
    response = order(url, front_end=front_end).response
    assert (len(response["attempts"]), response["headers"]["idempotency-replayed"]) == (8, "true")
    assert tally(url) == {"orders": 1, "duplicated": []}


def test_a_slow_write_is_in_progress(sandbox):
    url = sandbox("--faults=slow:0.8")
    attempts = order(url, timeout=0.3).response["attempts"]
    assert attempts[1]["sub_code"] == "API_IDEMPOTENCY_IN_PROGRESS"
    assert tally(url)["orders"] == 1


def test_keys_are_replayed_until_they_expire(sandbox):
    url = sandbox("--key-lifetime=1.5")
    assert order(url, key="k").response["data"] == order(url, key="k").response["data"]
    assert order(url, "b", key="k").error["sub_code"] == "API_IDEMPOTENCY_KEY_REUSED"
    time.sleep(1.5)
    order(url, key="k")
    assert tally(url) == {"orders": 2, "duplicated": ["a"]}


def test_trusting_a_server_that_ignores_keys_shows_as_a_duplicate(sandbox):
    url = sandbox("--ignore-keys", "--faults=commit-drop")
    order(url)
    assert tally(url)["duplicated"] == ["a"]


def test_refusals_have_codes_and_request_ids(sandbox):
    url = sandbox()
    error = order(url, quantity=1).error
    assert (error["sub_code"], error["params"]) == ("QUANTITY_TOO_LOW", {"min": 50})
    assert (error["outcome"], error["request_id"]) == ("not_applied", "req-000001")
    assert order(url, api_key="wrong").error["status"] == 401


def test_the_rate_limit_states_its_wait(sandbox):
    url = sandbox("--rate=1/h")
    order(url)
    assert 3500 < order(url).error["retry_after"] <= 3600


def test_faults_can_be_set_while_it_runs(sandbox):
    url = sandbox()
    origin = url.split("/api")[0]
    arguments = [COMMAND, "http", "POST", "/sandbox/faults", "--body=-", f"--endpoint={origin}"]
    assert execute(arguments, "503, ok", {"STEADYCALL_API_KEY": TOKEN}).returncode == 0
    assert [attempt["status"] for attempt in order(url).response["attempts"]] == [503, 200]


def test_chaos_makes_faults_but_no_duplicates(sandbox):
    url = sandbox("--chaos=0.3")
    attempts = [order(url, str(number)).response["attempts"] for number in range(20)]
    assert max(map(len, attempts)) > 1
    assert tally(url) == {"orders": 20, "duplicated": []}


def test_a_bad_script_or_busy_port_is_named(serve, tmp_path):
    (tmp_path / "script").write_bytes(b"\xef\xbb\xbfok\r\n\r\ndorp\r\n")
    done = execute([COMMAND, "sandbox", f"--script={tmp_path / 'script'}"])
    assert (done.returncode, 'line 3: unknown fault "dorp"' in done.stderr) == (2, True)
    done = execute([COMMAND, "sandbox", f"--port={serve().port}"])
    assert (done.returncode, "--port" in done.stderr) == (2, True)


def test_the_demo_ends_with_every_order_once():
    done = execute([ROOT / "demo" / "run.sh", COMMAND])
    assert done.stdout.endswith("Every order exists exactly once.\n")
