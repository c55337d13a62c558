"""What is particular to the shell: files, the environment, output and signals."""

import json
import os
import signal
import subprocess

import pytest
from support.front_ends import COMMAND, execute
from support.processes import running

WRITE = "mutation { createOrder { id } }"


def call(server, *arguments, stdin="{ ok }", env=None):
    return execute([COMMAND, "call", f"--endpoint={server.url}", *arguments], stdin, env)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.graphql", b"\xef\xbb\xbf{ ok }"),
        ("a.json", b'\xef\xbb\xbf\r\n{\r\n "query": "{ ok }", "operationName": null\r\n}\r\n\r\n'),
        ("a.txt", b'{"query": "{ ok }"}'),
    ],
)
def test_files_as_people_save_them(name, content, serve, tmp_path):
    server = serve({"text": '{"data": {"ok": true}, "extensions": {"n": 1.50}}'})
    (tmp_path / name).write_bytes(content)
    assert call(server, tmp_path / name).stdout == server.replies[0]["text"] + "\n"
    assert json.loads(server.arrivals[0].body) == {"query": "{ ok }"}


def test_variables_from_a_file_keep_their_digits(serve, tmp_path):
    server = serve()
    (tmp_path / "v.json").write_text('{"price": 19.90, "id": 123456789012345678901234}')
    assert call(server, f"--variables={tmp_path / 'v.json'}").returncode == 0
    assert b'{"price": 19.90, "id": 123456789012345678901234}' in server.arrivals[0].body


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (None, "No such file"),
        (b"\xff\xfe{\x00", "not UTF-8"),
        (b'{"query": "{ ok }",\n "variables": {"a": NaN}}', "line 2"),
        (b'{"query": "{ ok }", "variables": {"note": "\\ud83d"}}', "variables.note"),
        (b'{"query": "{ ok }", "varaibles": {}}', "varaibles"),
        (b'{"variables": {}}', "query is missing"),
        (b'"planted-variable"', "not a JSON object"),
    ],
)
def test_a_bad_file_is_named_and_nothing_is_sent(content, named, serve, tmp_path):
    server = serve()
    if content:
        (tmp_path / "a.json").write_bytes(content)
    done = call(server, tmp_path / "a.json")
    assert (done.returncode, server.arrivals) == (2, [])
    assert "a.json" in done.stderr and named in done.stderr and "planted" not in done.stderr


def test_the_token_is_not_a_flag(serve):
    done = call(serve(), "--api-key=planted-token")
    assert (done.returncode, "STEADYCALL_API_KEY" in done.stderr) == (2, True)
    assert "planted" not in done.stderr


def test_settings_come_from_the_environment_and_stay_out_of_help(serve):
    server = serve({"status": 503, "text": ""})
    env = {
        "STEADYCALL_ENDPOINT": server.url,
        "STEADYCALL_MAX_ATTEMPTS": "1",
        "STEADYCALL_HEADERS": "X-Secret: planted\r\nX-Other: b",
    }
    assert execute([COMMAND, "call"], "{ ok }", env).returncode == 3
    [arrival] = server.arrivals
    assert (arrival.headers["X-Secret"], arrival.headers["X-Other"]) == ("planted", "b")
    assert "planted" not in execute([COMMAND, "call", "--help"], env=env).stdout


def test_prynts_variables_never_reach_another_endpoint(serve):
    server = serve()
    env = {"PRYNT_ENDPOINT": "https://a.prynt.pl/", "PRYNT_API_KEY": "t", "IDEMPOTENCY_KEY": "k"}
    call(server, stdin=WRITE, env=env)
    assert not {"authorization", "idempotency-key"} & set(server.arrivals[0].headers)


@pytest.mark.parametrize("key", ["k-1", ""])
def test_the_shell_recipe_reads_its_key(key, serve):
    server = serve()
    env = {"PRYNT_ENDPOINT": server.url, "PRYNT_API_KEY": "t", "IDEMPOTENCY_KEY": key}
    assert execute([COMMAND, "call"], WRITE, env).returncode == 0
    sent = server.arrivals[0].headers["Idempotency-Key"]
    assert sent == key if key else len(sent) == 36


def test_a_signal_reports_the_write_in_doubt(serve, tmp_path):
    server = serve({"fault": "stall"})
    (tmp_path / "a.graphql").write_text(WRITE)
    flags = [f"--endpoint={server.url}", "--idempotency=header"]
    with running(
        [COMMAND, "call", tmp_path / "a.graphql", *flags], stderr=subprocess.PIPE
    ) as child:
        server.wait_for(1)
        child.send_signal(signal.SIGINT)
        assert child.wait(10) == 4
        assert server.arrivals[0].headers["Idempotency-Key"].encode() in child.stderr.read()


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_lost_result_is_not_a_silent_success(serve):
    done = execute(["sh", "-c", f"{COMMAND} call --endpoint={serve().url} >/dev/full"], WRITE)
    assert (done.returncode, "succeeded" in done.stderr) == (4, True)
