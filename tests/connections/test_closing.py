"""Idle connections and journals are bounded, and `close` gives them back."""

import sys
import time

import pytest
from support.front_ends import PHP, ROOT, execute
from support.processes import free_port, nginx

NODE_PACKAGE = ROOT / "bindings-node" / "lib" / "index.js"
# Each prints its open files before a client, with it, and after closing it; then a later error.
CLOSING = {
    "python": """
import os, sys, steadycall
count = lambda: print(len(os.listdir("/proc/self/fd")))
for journal in sys.argv[2:]:
    count()
    with steadycall.Client(sys.argv[1], journal=journal) as client:
        client.request("mutation { a }", operation_id="1")
        count()
count()
try:
    client.request("{ a }")
except steadycall.InputError as error:
    print(error)
""",
    "node": f"""
const {{ Client }} = require('{NODE_PACKAGE}');
const count = () => console.log(String(require('fs').readdirSync('/proc/self/fd').length));
(async () => {{
  let client;
  for (const journal of process.argv.slice(2)) {{
    count();
    client = new Client(process.argv[1], {{ journal }});
    await client.request('mutation {{ a }}', null, {{ operationId: '1' }});
    count();
    client[Symbol.dispose]();
  }}
  count();
  await client.request('{{ a }}').catch((error) => console.log(error.message));
}})();
""",
    "php": """
$count = fn () => print(count(scandir('/proc/self/fd')) . "\\n");
foreach (array_slice($argv, 2) as $journal) {
    $count();
    $client = new Steadycall\\Client($argv[1], ['journal' => $journal]);
    $client->request('mutation { a }', null, null, ['operation_id' => '1']);
    $count();
    $client->close();
}
$count();
try { $client->request('{ a }'); } catch (Throwable $error) { echo $error->getMessage(); }
""",
}
PROGRAMS = {"python": [sys.executable, "-c"], "node": ["node", "-e"], "php": [*PHP, "-r"]}


@pytest.mark.parametrize("host", CLOSING)
def test_close_gives_back_the_connection_and_the_journal(host, serve, tmp_path):
    # The first client also starts the runtime, which stays.
    journals = [tmp_path / "first.db", tmp_path / "second.db"]
    done = execute([*PROGRAMS[host], CLOSING[host], serve().url, *journals])
    assert done.returncode == 0, done.stdout + done.stderr
    *_, before, during, after, message = done.stdout.splitlines()
    assert int(before) == int(after) < int(during) - 1
    assert "the client is closed" in message


def python(code, *arguments):
    limit = (
        "import resource, sys, steadycall; resource.setrlimit(resource.RLIMIT_NOFILE, (128,) * 2)"
    )
    done = execute([sys.executable, "-c", f"{limit}\n{code}", *arguments])
    assert done.returncode == 0, done.stderr[-2000:]


def test_closing_spares_other_clients_and_calls_under_way(serve):
    server = serve(lambda _: time.sleep(0.2) or {"json": {"data": {"a": 1}}})
    code = """
import asyncio
async def main():
    other = steadycall.AsyncClient(sys.argv[1])
    async with steadycall.AsyncClient(sys.argv[1]) as client:
        call = asyncio.ensure_future(client.request("mutation { a }"))
        await asyncio.sleep(0.1)
    assert await call == await other.request("{ a }") == {"a": 1}
asyncio.run(main())
"""
    python(code, server.url)
    assert len({arrival.connection for arrival in server.arrivals}) == 1


def test_many_endpoints_stay_within_the_limit_on_open_files(stack, tmp_path):
    ports = {free_port() for _ in range(300)}
    listens = "".join(f"listen 127.0.0.1:{port};" for port in ports)
    site = f"""server {{ {listens} return 200 '{{"data":{{"a":1}}}}'; }}"""
    stack.enter_context(nginx(tmp_path, max(ports), site))
    code = """
clients = [steadycall.Client(f"http://127.0.0.1:{it}", max_attempts=1) for it in sys.argv[1:]]
for client in clients * 2:
    client.request("{ a }")
"""
    python(code, *ports)


def test_many_journals_stay_within_the_limit_on_open_files(serve, tmp_path):
    code = """
for number in [*range(100)] * 2:
    client = steadycall.Client(sys.argv[1], journal=f"{sys.argv[2]}/{number}.db")
    client.request("mutation { a }", operation_id="1")
"""
    server = serve()
    python(code, server.url, tmp_path)
    assert len(server.arrivals) == 100
