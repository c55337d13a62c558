"""The journal through each front end."""

import signal

import pytest
from support.front_ends import FRONT_ENDS, run, start
from support.manual import example, prelude, run_script
from support.scripted import OK
from support.shop import item, order, references
from support.stores import PASSWORD

each_front_end = pytest.mark.parametrize("through", FRONT_ENDS)


def test_one_language_finishes_what_another_began(file, shop, serve, front_end):
    server = serve({"fault": "drop"}, OK)
    client = shop(file, server.url, profile="prynt", max_attempts=1)
    variables = {"price": 100.0, "name": "żółć/😀", "big": 2**60, "none": None}
    error = client.call("a", variables, through=front_end).error
    assert (error["outcome"], error["safe_to_repeat"]) == ("unknown", True)
    responses = [client.call("a", variables, through=other).response for other in FRONT_ENDS]
    assert [response["replayed"] for response in responses] == [False] + [True] * 6
    assert {response["idempotency_key"] for response in responses} == {error["idempotency_key"]}
    assert len({arrival.body for arrival in server.arrivals}) == 1


def test_what_reconcile_found_is_stored(file, shop, serve, front_end):
    server = serve({"fault": "drop"})
    client = shop(file, server.url)
    assert client.call("a", reconcile=["found"], through=front_end).response["reconciled"]
    again = client.call("a", through=front_end).response
    assert (again["data"], again["reconciled"], len(server.arrivals)) == ({"id": "found"}, True, 1)


@pytest.mark.parametrize(
    ("id", "options", "words"),
    [
        ("a", {"journal": None}, "needs a journal"),
        (" ", {}, "from 1 to 255 bytes"),
        ("a\nb", {}, "control characters"),
        ("a", {"account": ""}, "account must be"),
        ("a", {"journal": "orders.db"}, "absolute path"),
        ("a", {"journal": f"redis://:{PASSWORD}@127.0.0.1"}, "postgres://"),
    ],
)
def test_bad_settings_send_nothing(file, shop, serve, front_end, id, options, words):
    server = serve()
    result = shop(file, server.url).call(id, through=front_end, **options)
    assert (result.error["category"], server.arrivals) == ("input", [])
    assert words in result.error["message"]
    assert PASSWORD not in result.printed + result.log


@each_front_end
def test_the_outbox(file, shop, sandbox, through):
    endpoint = sandbox("--faults=commit-drop,503,throttle:0.1")
    client = shop(file, endpoint, profile="prynt")
    assert client.enqueue("a", through=through, group="g")["state"] == "pending"
    client.enqueue("a", through=through)
    client.enqueue("b", order("b", quantity=1), through=through)
    drained = client.drain(through=through, call={"concurrency": 1})
    assert drained.response == {"delivered": 1, "failed": 1, "in_doubt": 0, "waiting": 0}
    assert 'operation "b" was refused' in drained.log
    assert references(endpoint) == ["a"]


@each_front_end
def test_the_outbox_refuses_what_it_could_not_honour(file, shop, serve, through):
    client = shop(file, serve().url)
    for words, job in [
        ("is missing", {"id": None}),
        ("only a write", {"id": "a", "query": "{ ok }"}),
        ("no credentials", {"id": "a", "call": {"headers": {"X-Api-Key": "planted-token"}}}),
        ("has no journal", {"id": "a", "journal": None}),
    ]:
        assert words in client.call(verb="enqueue", through=through, **job).error["message"]


@each_front_end
def test_a_drain_ends_on_a_bad_token_or_in_time_and_loses_nothing(file, shop, serve, through):
    server = serve(
        {"status": 401, "text": ""}, {"status": 429, "text": "", "headers": {"Retry-After": "99"}}
    )
    client = shop(file, server.url)
    client.enqueue("a")
    assert client.drain(through=through).error["status"] == 401
    assert client.drain(through=through, call={"stop_after": 2}).response["waiting"] == 1
    assert (file.states(), len(server.arrivals)) == ({"a": "pending"}, 2)


@each_front_end
def test_a_killed_batch_resumes(file, serve, tmp_path, through):
    server = serve(*[OK] * 50, *[{"fault": "stall"}] * 8, OK)
    job = {
        "batch": list(map(item, range(100))),
        "options": {"journal": file.url, "profile": "prynt"},
    }
    process = start(through, tmp_path, server.url, **job)
    server.wait_for(58)
    process.kill()
    process.wait()
    file.pass_time(40)
    assert all("data" in result for result in run(through, server.url, **job).results)
    sends = {(arrival.body, arrival.headers["Idempotency-Key"]) for arrival in server.arrivals}
    assert (len(server.arrivals), len(sends)) == (108, 100)


@pytest.mark.parametrize("through", ["command", "python", "python-async"])
def test_no_worker_sends_a_write_that_its_caller_cancelled(file, shop, serve, through):
    server = serve({"status": 429, "text": "", "headers": {"Retry-After": "60"}}, OK)
    client = shop(file, server.url, shared_state="off")
    process = client.start("a", through=through)
    server.wait_for(1)
    while file.sql("SELECT COUNT(doubt_until) FROM steadycall_operations") != "0":
        assert process.poll() is None
    process.send_signal(signal.SIGINT)
    process.wait()
    file.pass_time(100)
    assert (client.drain().response["delivered"], file.states()) == (0, {"a": "failed"})


@pytest.mark.parametrize("language", ["python", "js", "php", "sh"])
def test_the_manuals_outbox(file, sandbox, tmp_path, language):
    endpoint = sandbox()
    script = prelude(language, endpoint, journal=file.url) + example(
        "docs/journal.md", language, "enqueue"
    )
    assert ("delivered" if language == "sh" else "createOrder") in run_script(
        language, script, tmp_path
    )
    assert references(endpoint) == ["żółć 😀"]


@pytest.mark.parametrize(
    ("store", "language"),
    [("postgres", "python"), ("postgres", "js"), ("postgres", "php"), ("mysql", "php")],
    indirect=["store"],
)
def test_the_manuals_insert_commits_with_the_shops_own(store, shop, sandbox, tmp_path, language):
    endpoint, name = sandbox(), store.url.rsplit("/", 1)[1]
    driver = store.server.SCHEME.replace("postgres", "pgsql")
    connect = {
        "python": f"import psycopg\ndatabase = {store.url!r}\n",
        "js": f"import pg from 'pg';\nconst connection = new pg.Client({store.url!r});\n"
        "await connection.connect();\n",
        "php": f"$pdo = new PDO('{driver}:host=127.0.0.1;port={store.server.port};dbname={name}', 'shop', '{PASSWORD}');\n",
    }[language]
    script = prelude(language, endpoint, journal=store.url) + connect
    script += example("docs/journal.md", language, "INSERT") + "await connection.end();" * (
        language == "js"
    )
    store.sql("CREATE TABLE orders (id TEXT)")
    run_script(language, script, tmp_path)
    run_script(language, script, tmp_path)
    with pytest.raises(AssertionError, match="content"):
        run_script(language, script.replace("reference", "product"), tmp_path)
    assert store.sql("SELECT COUNT(*) FROM orders") == "2"

    client = shop(store, endpoint, profile="prynt")
    assert client.drain().response["delivered"] == 1
    assert client.call("order-1001", order("żółć 😀")).response["replayed"]
    assert references(endpoint) == ["żółć 😀"]
