"""Node's workers, exits and bundlers."""

import shutil

from support.front_ends import ROOT, execute
from support.manual import example, prelude, run_script, script_command
from support.scripted import OK


def test_a_worker_that_is_terminated_in_mid_call_sends_nothing_more(serve, tmp_path):
    def answer(arrival):
        wait = {"status": 429, "text": "", "headers": {"Retry-After": "3"}}
        return (
            wait
            if b"waits" in arrival.body
            else {"fault": "stall"}
            if b"hangs" in arrival.body
            else OK
        )

    server = serve(answer)
    script = """
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Worker, isMainThread, parentPort } from 'node:worker_threads';
if (isMainThread) {
  for (let round = 0; round < 10; round++) {
    const worker = new Worker(new URL(import.meta.url));
    await once(worker, 'message');
    await worker.terminate();
  }
  await sleep(3500);
  console.log((await client.request('{ ok }')).ok);
} else {
  client.request('{ hangs }');
  client.batch(Array(1000).fill({ query: '{ ok }' })).then();
  await client.request('mutation { waits }', null, { onAttempt: () => parentPort.postMessage(0) });
}
"""
    assert (
        run_script("js", prelude("js", server.url, sharedState="off") + script, tmp_path)
        == "true\n"
    )
    assert sum(b"waits" in arrival.body for arrival in server.arrivals) == 10


def test_a_call_keeps_the_process_alive_and_an_idle_client_does_not(serve, tmp_path):
    server = serve({"status": 503, "text": "", "headers": {"Retry-After": "0.5"}}, OK)
    script = "client.request(mutation, variables, { operationId: 'a' }).then(({ ok }) => console.log(ok));"
    journal = str(tmp_path / "orders.db")
    assert (
        run_script("js", prelude("js", server.url, journal=journal) + script, tmp_path) == "true\n"
    )


def test_one_signal_for_10000_calls_leaks_nothing(sandbox, tmp_path):
    script = """
import { getEventListeners } from 'node:events';
const { signal } = new AbortController();
const heapAfter = async (calls) => {
  for (let made = 0; made < calls; made += 50) {
    await Promise.all(Array.from({ length: 50 }, () => client.request('{ __typename }', null, { signal })));
  }
  gc();
  return process.memoryUsage().heapUsed;
};
const before = await heapAfter(1000);
console.log((await heapAfter(10000)) - before, getEventListeners(signal, 'abort').length);
"""
    printed = run_script(
        "js", prelude("js", sandbox()) + script, tmp_path, {"NODE_OPTIONS": "--expose-gc"}
    )
    growth, listeners = map(int, printed.split())
    assert (growth < 500_000, listeners) == (True, 0)


def test_a_missing_binary_is_named(tmp_path):
    shutil.copytree(ROOT / "bindings-node" / "lib", tmp_path / "lib")
    done = execute(["node", tmp_path / "lib" / "index.js"])
    assert "steadycall.node is missing, or was not built for linux-" in done.stderr


def test_bundling_as_documented(serve, tmp_path):
    script = (
        prelude("js", serve().url) + "client.request('{ ok }').then(({ ok }) => console.log(ok));"
    )
    script_command("js", script, tmp_path)
    (tmp_path / "main.mjs").rename(tmp_path / "app.js")
    bundle = example("docs/start-node.md", "sh", "esbuild")
    assert run_script("sh", bundle + "node out/app.js", tmp_path) == "true\n"
