"""What every store must do."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.front_ends import FRONT_ENDS, TOKEN, run
from support.scripted import OK
from support.shop import CREATE, item, order, references

DROP, STALL = {"fault": "drop"}, {"fault": "stall"}
REFUSAL = {"status": 422, "json": {"errors": [{"message": "no planted-variable"}]}}
PRYNT = {"profile": "prynt"}
DAY = 86400


def keys(server):
    return [arrival.headers["Idempotency-Key"] for arrival in server.arrivals]


def sent(server):
    return [json.loads(each.body)["variables"]["input"]["reference"] for each in server.arrivals]


def killed_in_flight(client, server, id, **options):
    arrived = len(server.arrivals)
    process = client.start(id, **options)
    server.wait_for(arrived + 1)
    process.kill()
    process.wait()


def test_the_same_id_gives_the_stored_result(store, shop, serve):
    reply = {"text": '{"data":{"n":123456789012345678901234567890,"s":"żółć 😀"}}'}
    server = serve({**reply, "headers": {"X-Request-ID": "r1", "Set-Cookie": "planted-cookie"}})
    client = shop(store, server.url)
    first = client.call("a", {"input": {"x": 1, "y": "é"}}).response
    respaced = "mutation ($input:OrderInput!){createOrder(input:$input){reference,id}}"
    again = client.call("a", {"input": {"y": "é", "x": 1.0}}, respaced).response
    assert (first["replayed"], again["replayed"], again["attempts"]) == (False, True, [])
    assert (again["data"], again["request_id"]) == (first["data"], "r1")

    error = client.call("a", {"input": {"x": 2, "y": "é"}}).error
    assert (error["category"], len(server.arrivals)) == ("input", 1)
    assert "other content" in error["message"]
    stored = store.sql("SELECT request FROM steadycall_operations")
    stored += store.sql("SELECT reply FROM steadycall_operations")
    assert "createOrder" in stored and "planted" not in stored


def test_ids_are_exact_text(store, shop, serve):
    server = serve()
    ids = ["a", "A", "a ", "ä", "😀", "'; DROP TABLE steadycall_operations; --", "?$1%s", "x" * 255]
    for id in ids * 2:
        assert shop(store, server.url).call(id).response
    assert (sent(server), list(store.states())) == (ids, ids)


def test_a_killed_protected_write_carries_on_with_the_same_key_and_bytes(store, shop, serve):
    server = serve(STALL, OK)
    client = shop(store, server.url, **PRYNT)
    killed_in_flight(client, server, "a", variables={"x": 1, "y": 2})
    [entry] = store.records("list")
    assert (entry["state"], entry["idempotency_key"]) == ("sending", keys(server)[0])
    assert 30 < entry["due_at"] - entry["first_sent_at"] <= 40

    busy = client.call("a", {"x": 1, "y": 2}, deadline=0.3).error
    assert (busy["outcome"], busy["safe_to_repeat"], len(server.arrivals)) == ("unknown", True, 1)
    store.pass_time(40)
    assert client.call("a", {"y": 2, "x": 1}).response["idempotency_key"] == keys(server)[0]
    assert len({(key, each.body) for key, each in zip(keys(server), server.arrivals)}) == 1
    assert keys(server)[1] != "a"


@pytest.mark.parametrize(("options", "age"), [({}, 40), (PRYNT, DAY - 600)])
def test_what_could_write_twice_is_parked_until_it_is_settled(store, shop, serve, options, age):
    server = serve(STALL, STALL, STALL, OK)
    client = shop(store, server.url, **options)
    for id in "abc":
        killed_in_flight(client, server, id)
    store.pass_time(age)
    assert client.drain(idempotency="header").response["in_doubt"] == 3
    error = client.call("a", idempotency="header").error
    assert (error["category"], error["outcome"]) == ("in_doubt", "unknown")
    assert "could write twice" in store.command("retry", "a", status=2).stderr

    assert client.call("a", reconcile=["found"]).response["data"] == {"id": "found"}
    assert client.call("a").response["data"] == {"id": "found"}
    assert len(server.arrivals) == 3
    assert client.call("b", reconcile=["absent"], settle=0.1).response
    store.command("resolve", "c", "--not-applied")
    store.command("retry", "--all-failed")
    assert client.drain().response["delivered"] == 1
    assert (sent(server), set(store.states().values())) == ([*"abcbc"], {"done"})


def test_a_refused_write_is_corrected_under_a_new_key(store, shop, serve):
    server = serve(REFUSAL, REFUSAL, OK)
    client = shop(store, server.url, **PRYNT)
    assert client.call("a").error["outcome"] == "not_applied"
    assert client.drain().response["delivered"] == 0
    assert client.call("a").error["outcome"] == "not_applied"
    assert client.call("a", order("b")).response
    assert client.call("a", order("b")).response["replayed"]
    assert (sent(server), len(set(keys(server)))) == (["a", "a", "b"], 3)


def test_no_worker_sends_what_a_caller_was_told_is_not_applied(store, shop, serve):
    server = serve(REFUSAL, {"status": 429, "text": ""})
    client = shop(store, server.url, max_attempts=1, shared_state="off")
    client.enqueue("a")
    client.drain()
    client.enqueue("b")
    assert client.call("a", order("corrected")).error["outcome"] == "not_applied"
    assert client.call("b").error["outcome"] == "unknown"
    assert store.states() == {"a": "failed", "b": "pending"}


def test_doubt_outlives_the_process(store, shop, serve):
    server = serve(DROP, {"status": 401, "text": ""}, OK)
    client = shop(store, server.url, max_attempts=1, **PRYNT)
    assert [client.call("a").error["outcome"] for _ in range(2)] == ["unknown"] * 2
    assert client.call("a", order("b")).error["category"] == "input"
    assert client.call("a").response
    assert len(set(keys(server))) == 1


def test_scopes_keep_shops_apart(store, shop, serve):
    server, other = serve(), serve()
    client, rotated = shop(store, server.url), {"api_key": "rotated-token"}
    client.call("a")
    client.enqueue("queued")
    assert "account" in client.call("a", **rotated).error["message"]
    foreign = client.drain(**rotated)
    assert (foreign.response["waiting"], "another token" in foreign.log) == (1, True)
    assert shop(store, other.url).drain().response["delivered"] == 0
    assert client.call("a", **rotated, **PRYNT).response["replayed"]
    assert (len(server.arrivals), other.arrivals) == (1, [])

    adopt = ["adopt", "a", f"--endpoint={server.url}"]
    assert (
        store.command(*adopt, env={"STEADYCALL_API_KEY": "rotated-token"}).stdout
        == '{"adopted":2}\n'
    )
    assert "account" in client.call("a").error["message"]
    assert client.call("a", **rotated).response["replayed"]
    assert client.call("a", account="one", **rotated).response["replayed"]
    assert client.drain(account="two").response["delivered"] == 0
    assert client.drain(account="one", **rotated).response["delivered"] == 1
    assert not client.call("a", account="two").response["replayed"]
    assert client.call("a", account="two", **rotated).response["replayed"]
    assert "--account" in store.command("show", "a", status=2).stderr
    assert store.records("show", "a", "--account=two")[0]["account"] == "two"


def test_twenty_processes_make_one_order(store, shop, sandbox):
    endpoint = sandbox("--ignore-keys", "--faults=slow:1")
    client = shop(store, endpoint)
    callers = (FRONT_ENDS * 3)[:20]
    with ThreadPoolExecutor(20) as pool:
        results = pool.map(lambda through: client.call("a", through=through), callers)
    data = [result.response["data"] for result in results]
    assert data == [{"createOrder": {"id": "1", "reference": "a"}}] * 20
    assert references(endpoint) == ["a"]


def test_a_group_goes_in_order_and_waits_behind_trouble(store, shop, serve):
    troubles = {
        "parked 1": [DROP],
        "refused 1": [REFUSAL],
        "slow 1": [{"status": 429, "text": ""}] * 7,
    }

    def reply(arrival):
        reference = json.loads(arrival.body)["variables"]["input"]["reference"]
        return (troubles.get(reference) or [OK]).pop()

    server = serve(reply)
    client = shop(store, server.url, shared_state="off", base_delay=0.01)
    for number in (1, 2, 3):
        for group in ("parked", "refused", "slow"):
            client.enqueue(f"{group} {number}", group=group)
    assert client.drain().response == {"delivered": 3, "failed": 1, "in_doubt": 1, "waiting": 4}
    assert [id for id in sent(server) if "slow" in id] == ["slow 1"] * 8 + ["slow 2", "slow 3"]
    assert "its group" in client.call("parked 2").error["message"]

    server.arrivals.clear()
    store.command("resolve", "parked 1", "--applied")
    store.command("resolve", "refused 1", "--discard")
    assert client.drain(concurrency=1).response["delivered"] == 4
    assert sorted(sent(server), key=lambda id: id[0]) == [
        "parked 2",
        "parked 3",
        "refused 2",
        "refused 3",
    ]
    assert "discarded" in client.call("refused 1").error["message"]


def test_a_paused_holder_cannot_overwrite_its_successor(store, shop, serve):
    server = serve(STALL, OK)
    client = shop(store, server.url, **PRYNT)
    paused = client.start("a", timeout=1)
    server.wait_for(1)
    paused.send_signal(signal.SIGSTOP)
    store.pass_time(10)
    assert client.drain().response["delivered"] == 1
    paused.send_signal(signal.SIGCONT)
    assert paused.wait() == 0
    assert (store.states(), len(set(keys(server)))) == ({"a": "done"}, 1)


def test_a_holder_paused_in_a_wait_does_not_send_what_another_has(store, shop, serve):
    server = serve({"status": 429, "text": "", "headers": {"Retry-After": "2"}}, OK)
    client = shop(store, server.url, shared_state="off")
    paused = client.start("a")
    server.wait_for(1)
    while store.sql("SELECT COUNT(doubt_until) FROM steadycall_operations") != "0":
        assert paused.poll() is None
    paused.send_signal(signal.SIGSTOP)
    store.pass_time(40)
    assert client.drain().response["delivered"] == 1
    paused.send_signal(signal.SIGCONT)
    assert (paused.wait(), len(server.arrivals)) == (0, 2)


def test_pruning_leaves_a_mark(store, shop, serve):
    server = serve(OK, DROP)
    client = shop(store, server.url)
    client.call("old"), client.call("parked")
    assert store.records("prune") == [{"pruned": 0}]
    store.pass_time(31 * DAY)
    assert store.records("prune") == [{"pruned": 1}]
    assert store.records("show", "old", "--bodies")[0]["request"] is None
    assert store.records("show", "parked", "--bodies")[0]["request"]
    assert "was applied" in client.call("old").error["message"]
    assert client.call("old", order("other")).error["category"] == "input"
    assert client.enqueue("old")["state"] == "done"
    assert len(server.arrivals) == 2


def test_listings_hold_no_variables(store, shop, serve):
    client = shop(store, serve(REFUSAL).url)
    client.enqueue("a", order("planted-variable"), group="g")
    assert "planted" not in client.drain().log
    for command in (["list"], ["list", "--json"], ["show", "a"], ["show", "a", "--json"]):
        printed = store.command(*command).stdout
        assert "failed" in printed and "planted" not in printed
    assert store.command("show", "a", "--bodies").stdout.count("planted-variable") == 2
    assert store.records("list", "--state=pending,done") == []


def test_a_newer_schema_is_refused(store, shop, serve):
    server = serve()
    client = shop(store, server.url)
    client.enqueue("a")
    assert store.records("migrate") == [{"from": 1, "to": 1}]
    store.sql("INSERT INTO steadycall_schema VALUES (99)")
    assert "newer" in client.call("b").error["message"]
    assert "newer" in client.drain().error["message"]
    assert "newer" in store.command("migrate", status=2).stderr
    assert not server.arrivals


def test_a_plain_http_write_is_kept_byte_for_byte(store, serve):
    server = serve(DROP, {"status": 201, "text": "\0made", "headers": {"Location": "/1"}})
    options = {"journal": store.url, "max_attempts": 1, **PRYNT}
    http = {"method": "POST", "path": "things", "query": {"a": 1}, "json": {"b": "\0"}}
    job = {"http": http, "call_options": {"operation_id": "a", "headers": {"X-Own": "1"}}}
    assert run("python", server.url, options=options, **job).error["outcome"] == "unknown"
    assert run("command", server.url, options=options, journal="drain").response["delivered"] == 1
    first, second = (
        (each.path, each.body, sorted(each.headers.items())) for each in server.arrivals
    )
    assert first == second and TOKEN in str(second)
    stored = run("node", server.url, options=options, **job).response
    assert (stored["status"], stored["headers"]["location"]) == (201, "/1")


def test_large_bodies(store, shop, serve):
    server = serve({"pad": 3_000_000})
    client = shop(store, server.url)
    client.enqueue("a", {"text": "y" * 3_000_000})
    assert client.drain().response["delivered"] == 1
    assert len(client.call("a", {"text": "y" * 3_000_000}).response["data"]["a"]) == 3_000_000


def test_a_batch_writes_each_id_once(store, sandbox):
    endpoint, items = sandbox("--ignore-keys"), [item(number // 2) for number in range(400)]
    job = {"batch": items, "options": {"journal": store.url}, "call_options": {"concurrency": 32}}
    results = run("command", endpoint, CREATE, **job).results
    assert [result["data"]["createOrder"]["reference"] for result in results] == [
        each["operation_id"] for each in items
    ]
    assert len(references(endpoint)) == 200


def test_a_batch_groups_its_commits(database_server, serve):
    def commits(concurrency):
        store = database_server("postgres").database()
        store.command("migrate")
        job = {"options": {"journal": store.url}, "call_options": {"concurrency": concurrency}}
        before = int(store.sql("SELECT txid_current()"))
        run("command", serve().url, CREATE, batch=[item(number) for number in range(200)], **job)
        assert set(store.states().values()) == {"done"}
        return int(store.sql("SELECT txid_current()")) - before

    assert commits(concurrency=1) >= 200
    assert commits(concurrency=32) < 150
