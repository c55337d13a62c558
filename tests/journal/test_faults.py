"""Journals that cannot be used, workers that are stopped, and processes that fork."""

import json
import shutil
import signal
import sqlite3
import stat
import sys
from contextlib import closing
from pathlib import Path

import pytest
from support import stores
from support.front_ends import COMMAND, TOKEN, execute
from support.processes import running
from support.scripted import OK
from support.shop import CREATE, order, references


def refused(result, server, words):
    assert (result.error["kind"], server.arrivals) == ("journal", [])
    assert words in result.error["message"]
    assert stores.PASSWORD not in result.printed + result.log


def test_files_are_private(file, shop, serve):
    modes = {}

    def look(_):
        for path in Path(file.url).parent.glob("orders.db*"):
            modes[path.suffix] = stat.S_IMODE(path.stat().st_mode)
        return OK

    shop(file, serve(look).url).call("a")
    assert modes == dict.fromkeys([".db", ".db-wal", ".db-shm"], 0o600)


def test_only_writers_create_a_journal(file, tmp_path):
    assert "No such file" in file.command("list", status=2).stderr
    assert not Path(file.url).exists()
    file.command("migrate")
    relative = ["sh", "-c", f"cd {tmp_path} && {COMMAND} journal list --journal=orders.db"]
    assert execute(relative).stdout == "No such writes.\n"


def test_a_corrupt_or_foreign_file_is_left_as_it_is(file, shop, serve, front_end):
    server, path = serve(), Path(file.url)
    path.write_bytes(b"not a database" * 1000)
    refused(shop(file, server.url).call("a", through=front_end), server, "corrupt")
    assert path.read_bytes() == b"not a database" * 1000
    path.unlink()
    file.sql("CREATE TABLE customers (name)")
    refused(shop(file, server.url).call("a", through=front_end), server, "another program's")


def test_a_locked_file(file, shop, serve):
    server = serve()
    file.command("migrate")
    with closing(sqlite3.connect(file.url)) as other:
        other.execute("BEGIN IMMEDIATE")
        result = shop(file, server.url).call("a")
        assert file.states() == {}
    refused(result, server, "locked")
    assert result.error["category"] == "unavailable"


def test_a_full_disk(file, serve):
    server = serve()
    file.command("migrate")
    # To the writer, a limit on the size of files is a full disk.
    limited = ["sh", "-c", 'trap "" XFSZ; ulimit -f 200; exec "$@"', "sh", COMMAND, "call"]
    flags = [f"--endpoint={server.url}", f"--journal={file.url}", "--operation-id=a"]
    done = execute(
        [*limited, *flags], json.dumps({"query": CREATE, "variables": order("x" * 10**6)})
    )
    assert (done.returncode, server.arrivals, file.states()) == (3, [], {})
    assert "full" in done.stderr


@pytest.mark.parametrize("kind", stores.SERVERS)
def test_a_database_that_is_unreachable_or_not_migrated(
    database_server, shop, serve, closed_port, kind
):
    server, store = serve(), database_server(kind).database()
    client = shop(store, server.url)
    refused(client.call("a"), server, "journal migrate")
    refused(client.call("a", journal=store.url.replace("planted", "wrong")), server, "shop")
    away = store.url.replace(f":{store.server.port}/", f":{closed_port}/")
    refused(client.call("a", journal=away), server, "refused")
    refused(client.drain(journal=away), server, "refused")


def test_the_caller_gets_a_result_that_could_not_be_recorded(file, shop, serve, front_end):
    def break_the_journal(_):
        file.sql("ALTER TABLE steadycall_operations RENAME TO away")
        return OK

    server = serve(break_the_journal)
    client = shop(file, server.url)
    result = client.call("a", through=front_end)
    assert (result.response["data"], "not recorded" in result.log) == ({"ok": True}, True)
    file.sql("ALTER TABLE away RENAME TO steadycall_operations")
    file.pass_time(40)
    assert (client.call("a").error["outcome"], len(server.arrivals)) == ("unknown", 1)


def test_sigterm_lets_what_has_left_be_answered(file, shop, serve, stack):
    def stop_the_worker(_):
        worker.send_signal(signal.SIGTERM)
        server.closing.wait(0.5)
        return OK

    server = serve(stop_the_worker)
    client, env = shop(file, server.url), {"STEADYCALL_API_KEY": TOKEN}
    client.enqueue("a"), client.enqueue("b"), client.enqueue("c")
    flags = [f"--endpoint={server.url}", f"--journal={file.url}", "--concurrency=1"]
    worker = stack.enter_context(
        running([COMMAND, "journal", "work", *flags, "--shared-state=off"], env=env)
    )
    assert worker.wait() == 0
    assert file.states() == {"a": "done", "b": "pending", "c": "pending"}


def test_a_worker_outlasts_an_outage_longer_than_a_keys_life(
    file, shop, sandbox, closed_port, stack
):
    endpoint = f"http://127.0.0.1:{closed_port}/api/v1/graphql"
    client = shop(file, endpoint, profile="prynt", shared_state="off", base_delay=0.01)
    client.enqueue("a")
    assert client.drain(call={"stop_after": 3}).response["waiting"] == 1
    assert file.records("list")[0]["attempt_count"] > 5
    file.pass_time(3 * 86400)
    stack.close()
    sandbox(f"--port={closed_port}", "--faults=commit-drop")
    assert client.drain().response["delivered"] == 1
    assert references(endpoint) == ["a"]


def test_an_outage_does_not_put_every_unprotected_write_in_doubt(file, shop, serve):
    server = serve({"status": 503, "text": ""})
    client = shop(file, server.url, base_delay=1)
    for number in range(40):
        client.enqueue(str(number))
    drained = client.drain(call={"stop_after": 2}).response
    assert 1 <= len(server.arrivals) <= 16
    assert drained["in_doubt"] == len(server.arrivals)
    assert drained["waiting"] == 40 - len(server.arrivals)


@pytest.mark.parametrize("status", [200, 302, 403, 404])
def test_a_proxys_page_fails_no_write(file, shop, serve, status):
    server = serve({"status": status, "text": "<html>"}, OK)
    client = shop(file, server.url, profile="prynt")
    client.enqueue("a")
    assert client.drain().error["status"] == status
    assert client.drain().response["delivered"] == 1


def test_a_reply_that_is_cut_does_not_end_a_drain(file, shop, serve):
    client = shop(file, serve({"fault": "cut_body"}, OK).url)
    client.enqueue("a"), client.enqueue("b")
    drained = client.drain(call={"concurrency": 1}).response
    assert (drained["in_doubt"], drained["delivered"]) == (1, 1)


def test_a_new_version_of_shopifys_api_has_the_same_ids(file, shop, serve):
    server = serve()
    for version, token in [("2026-07", "old-token"), ("2026-10", "new-token")]:
        endpoint = server.url.replace("graphql", f"admin/api/{version}/graphql.json")
        assert shop(file, endpoint, profile="shopify").call("a", api_key=token).response
    assert len(server.arrivals) == 1


def test_only_tokens_are_masked_and_pruning_leaves_no_trace(file, shop, serve):
    text = '{"data":{"sku":"acme-shop-1","id":91234567,"echo":"{token}"}%s}'
    server = serve({"text": text % ""}, {"text": text % ',"errors":["no"]'})
    client = shop(file, server.url, headers={"X-Shop-Key": "acme-shop", "X-Part-Key": "123456"})
    variables = order("planted-variable" * 2000)
    client.call("a", variables), client.call("b")
    assert client.call("a", variables).response["data"] == {
        "sku": "acme-shop-1",
        "id": 91234567,
        "echo": "***",
    }
    file.command("prune", "--older-than=0s")
    assert b"planted" not in Path(file.url).read_bytes()


def test_no_commit_is_lost_across_a_fork(store, serve):
    script = f"""
import os, steadycall
client = steadycall.Client({serve().url!r}, journal={store.url!r})
def write(name):
    for number in range(20):
        client.request("mutation {{ a }}", operation_id=f"{{name}} {{number}}")
write("before")
for child in range(3):
    if os.fork() == 0:
        write(child)
        raise SystemExit
write("meanwhile")
assert [os.wait()[1] for _ in range(3)] == [0] * 3
write("after")
os._exit(0)
"""
    assert execute([sys.executable, "-c", script]).stderr == ""
    assert list(store.states().values()) == ["done"] * 120


def test_a_version_1_journal_opens_whole(file, shop):
    """The fixture's endpoint is on port 1, where nothing listens."""
    shutil.copy(Path(__file__).parent / "version-1.db", file.url)
    states = ["done", "failed", "in_doubt", "pending", "discarded"]
    assert file.states() == {**{state: state for state in states}, "pruned": "done"}
    client = shop(file, "http://127.0.0.1:1/graphql", max_attempts=1)
    variables = {"input": {"quantity": 500.0, "reference": "żółć"}}
    assert client.call("done", variables).response["data"] == {"createOrder": {"id": "1"}}
    assert client.call("in_doubt", variables).error["outcome"] == "unknown"
    assert "was applied" in client.call("pruned", variables).error["message"]
    assert client.drain(call={"stop_after": 2}).response["waiting"] == 1
    assert file.records("show", "pending")[0]["attempt_count"] > 0
