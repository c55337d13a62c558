"""What must hold in every host: compression, proxies, and secrets that stay secret."""

import json
import subprocess

import pytest
from support.front_ends import FRONT_ENDS, run, start
from support.manual import prelude, script_command
from support.processes import free_port, peak_megabytes, running
from support.scripted import OK
from support.stores import PASSWORD

ENCODERS = {"gzip": "gzip -1", "br": "brotli -q 1", "zstd": "zstd -1"}


def encoded(encoding, source):
    body = subprocess.check_output(f"{source} | {ENCODERS[encoding]} -c", shell=True)
    return {"bytes": body, "headers": {"Content-Encoding": encoding}}


@pytest.mark.parametrize("encoding", ENCODERS)
def test_a_compressed_reply(front_end, encoding, serve):
    reply = encoded(encoding, f"echo '{json.dumps(OK['json'])}'")
    server = serve({**reply, "bytes": reply["bytes"][:-9]}, reply)
    assert run(front_end, server.url).response["data"] == {"ok": True}
    assert encoding in server.arrivals[1].headers["Accept-Encoding"]


@pytest.mark.parametrize("encoding", ENCODERS)
def test_a_bomb_is_refused_within_the_cap(encoding, serve, tmp_path):
    bomb = encoded(encoding, "head -c 500M /dev/zero")
    for through in FRONT_ENDS:
        server = serve(bomb)
        process = start(through, tmp_path, server.url, options={"max_response_bytes": 20_000_000})
        assert peak_megabytes(process, succeeds=through != "command") < 150
        assert ("larger than" in process.output.read_text(), len(server.arrivals)) == (True, 1)


def test_tls_through_a_real_proxy(front_end, serve, authority, stack, tmp_path):
    server, port = serve({"fault": "drop"}, OK, tls=authority.tls), free_port()
    (tmp_path / "proxy.conf").write_text(
        f"Listen 127.0.0.1\nPort {port}\nBasicAuth shop {PASSWORD}\n"
    )
    proxy = ["tinyproxy", "-d", "-c", tmp_path / "proxy.conf"]
    stack.enter_context(running(proxy, port, stdout=subprocess.DEVNULL))

    def call(login):
        options = {"proxy": f"http://{login}@127.0.0.1:{port}", "ca_file": authority.file}
        return run(front_end, server.url, "mutation { a }", options={**options, "profile": "prynt"})

    refused = call("shop:planted-wrong")
    assert (refused.error["outcome"], server.arrivals) == ("not_applied", [])
    assert "planted" not in refused.printed + refused.log
    assert len(call(f"shop:{PASSWORD}").response["attempts"]) == 2


DUMPS = {
    "python": """
import logging, pickle, traceback
logging.basicConfig(level=1)
variables = {"a": "planted-variable"}
things = [client, client.journal, client.paginate("{ a(after: $c) }", variables), client.batch([])]
for call in (
    lambda: client.request(mutation, variables),
    lambda: client.journal.enqueue(mutation, variables, operation_id="a"),
    lambda: next(things[2]),
    lambda: client.request(mutation, {**variables, "b": object()}),
):
    try:
        call()
    except SteadycallError as error:
        things += [error, pickle.dumps(error), traceback.format_exc()]
for thing in things:
    print(repr(thing), thing, getattr(thing, "__dict__", ""))
""",
    "js": """
import { inspect } from 'node:util';
const values = { a: 'planted-variable' };
const things = [client, client.journal, client.fetch, client.paginate('{ a(after: $c) }', values), client.batch([])];
const calls = [client.request(mutation, values), client.journal.enqueue(mutation, values, { operationId: 'a' })];
calls.push(things[3].next(), client.request(mutation, { ...values, b: NaN }));
things.push(...(await Promise.allSettled(calls)));
console.log(inspect(things, { showHidden: true, depth: null, getters: true }), JSON.stringify(things));
""",
    "php": """
$values = ['a' => 'planted-variable'];
$things = [$client, $client->journal(), $client->paginate('{ a(after: $c) }', $values)];
$calls = [
    fn () => $client->request($mutation, $values),
    fn () => $client->journal()->enqueue($mutation, $values, ['operation_id' => 'a']),
    fn () => $things[2]->valid(),
    fn () => $client->request($mutation, $values + ['b' => NAN]),
    fn () => new Steadycall\\Client('?', ['api_key' => $token]),
];
foreach ($calls as $call) {
    try {
        $call();
    } catch (Steadycall\\SteadycallError $error) {
        array_push($things, $error, (string) $error, serialize($error));
    }
}
var_dump($things);
debug_zval_dump($things);
echo var_export($things, true), json_encode($things);
""",
}


@pytest.mark.parametrize("language", DUMPS)
def test_no_dump_holds_a_token_a_password_or_a_variable(language, serve, closed_port, tmp_path):
    server = serve({"status": 400, "text": '{"errors":[{"message":"bad token {token}"}]}'})
    journal = f"postgres://shop:{PASSWORD}@127.0.0.1:{closed_port}/shop"
    script = prelude(language, f"{server.url}?access_token=planted-query", journal=journal)
    done = subprocess.run(
        script_command(language, script + DUMPS[language], tmp_path), capture_output=True, text=True
    )
    shown = done.stdout + done.stderr
    assert (done.returncode, "bad token ***" in shown, "cannot be used" in shown) == (
        0,
        True,
        True,
    ), shown
    assert "planted" not in shown
