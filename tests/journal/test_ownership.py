"""An id stays used when a token is rotated, an account is set, or steadycall is upgraded."""

import shutil
from pathlib import Path

import pytest
from steadycall import Client
from support import stores
from support.front_ends import TOKEN, run
from support.shop import CREATE, order

REST = {"method": "POST", "path": "things", "json": {"a": 1}}


@pytest.mark.parametrize("name", ["token", "key", "client_secret"])
def test_a_token_in_the_endpoint_is_not_part_of_the_scope(file, shop, serve, front_end, name):
    server = serve()

    def call(token, **options):
        client = shop(file, f"{server.url}?shop=1&{name}={token}", api_key=None, **options)
        return client.call("a", through=front_end)

    assert call("old").response
    assert "another token" in call("new").error["message"]
    assert not call("old", account="two", journal=file.url + "2").response["replayed"]
    assert call("new", account="two", journal=file.url + "2").response["replayed"]
    assert len(server.arrivals) == 2


@pytest.mark.parametrize("name", ["token", "key", "client_secret", "apiKey"])
@pytest.mark.parametrize("where", ["query", "path", "endpoint"])
def test_no_credential_in_a_url_is_stored(file, serve, name, where):
    server, secret = serve(), "planted-secret-value"
    http = {**REST, "query": {name: secret}} if where == "query" else dict(REST)
    http["path"] += f"?{name}={secret}" * (where == "path")
    endpoint = server.url + f"?{name}={secret}" * (where == "endpoint")
    job = {"http": http, "options": {"journal": file.url}, "call_options": {"operation_id": "a"}}
    assert [run("python", endpoint, **job).response["replayed"] for _ in "12"] == [False, True]
    assert secret in server.arrivals[0].path
    assert b"planted" not in b"".join(it.read_bytes() for it in Path(file.url).parent.glob("*.db*"))


@pytest.mark.parametrize("name", ["author", "card_token", "authorization_id"])
def test_ordinary_parameters_are_part_of_the_write(file, serve, name):
    endpoint = serve().url

    def call(value):
        options = {"journal": file.url, "account": "shop"}
        job = {"options": options, "call_options": {"operation_id": "a"}}
        return run("command", endpoint, http={**REST, "query": {name: value}}, **job)

    assert call("one").response
    assert "other content" in call("another").error["message"]


@pytest.mark.parametrize("store", stores.SERVERS, indirect=True)
@pytest.mark.parametrize("then", ["drain", "call"])
def test_inserting_a_delivered_id_after_account_is_set_writes_nothing(store, shop, serve, then):
    server = serve()
    client = shop(store, server.url)
    client.call("a")
    journal = Client(server.url, api_key=TOKEN, journal=store.url, account="one").journal
    for id in "ab":
        sql, params = journal.insert(CREATE, order(id), operation_id=id, group="g")
        escape = (lambda text: text.replace("\\", "\\\\")) if "DUPLICATE" in sql else str
        store.sql(sql % tuple(f"'{escape(param)}'" for param in params))
    assert journal.get("a").state == "done"
    if then == "call":
        assert client.call("a", account="one").response["replayed"]
    assert client.drain(account="one").response["delivered"] == 1
    assert (store.sql("SELECT COUNT(*) FROM steadycall_operations"), len(server.arrivals)) == (
        "2",
        2,
    )


@pytest.fixture
def released(file, shop):
    """A journal that version 0.2 wrote for `?token=old`. Nothing listens on its port."""
    shutil.copy(Path(__file__).parent / "version-1-token-in-url.db", file.url)
    return lambda token, **options: shop(
        file, f"http://127.0.0.1:1/graphql?token={token}", api_key=None, max_attempts=1, **options
    )


def test_ids_that_were_stored_under_a_token_in_the_url_stay_used(file, released):
    client = released("old")
    assert client.call("done").response["replayed"]
    assert client.call("done", account="later").response["replayed"]
    assert client.call("of-account", account="shop").response["replayed"]
    assert "other content" in client.call("done", order("other")).error["message"]
    assert client.drain(call={"stop_after": 1}).response["waiting"] == 1
    job = {"options": {"journal": file.url, "api_key": None}, "http": REST}
    endpoint = "http://127.0.0.1:1/graphql?token=old"
    assert run("node", endpoint, call_options={"operation_id": "rest"}, **job).response["replayed"]
    assert len(file.records("list", "--all", f"--endpoint={endpoint}")) == 4


def test_they_stay_used_even_if_that_token_is_rotated(file, released):
    client = released("new")
    assert client.call("of-account", account="shop").response["replayed"]
    assert "another token" in client.call("done").error["message"]
    adopted = file.command("adopt", "done", "--endpoint=http://127.0.0.1:1/graphql?token=new")
    assert adopted.stdout == '{"adopted":3}\n'
    assert client.call("done").response["replayed"]
    assert client.drain(call={"stop_after": 1}).response["waiting"] == 1


def test_a_stored_protection_that_the_service_does_not_give_is_not_trusted(file, shop, serve):
    server = serve({"fault": "drop"})
    shop(file, server.url, idempotency="header", max_attempts=1).call("a")
    file.pass_time(60)
    assert shop(file, server.url, profile="saleor").drain().response["in_doubt"] == 1
    assert len(server.arrivals) == 1
