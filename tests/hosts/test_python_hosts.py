"""Python inside the servers and schedulers that people run it in."""

import signal
import subprocess
import sys
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.manual import prelude, run_script, script_command
from support.processes import free_port, running
from support.scripted import OK

STALL = {"fault": "stall"}
LONG_WAIT = {"status": 429, "text": "", "headers": {"Retry-After": "100"}}
# A call in the parent leaves a TLS connection for each child to inherit.
WRITE = """
def write(number):
    assert client.request("mutation { a }", {"n": number}) == {"n": number}
write(0)
"""


def echo(arrival):
    return {"text": '{"data":' + arrival.body.decode().split('"variables":')[1]}


@pytest.fixture
def secure(serve, authority):
    server = serve(echo, tls=authority.tls)
    server.script = prelude("python", server.url, ca_file=authority.file, max_attempts=1) + WRITE
    return server


def assert_own_keys(server, count):
    assert len({arrival.headers["Idempotency-Key"] for arrival in server.arrivals}) == count
    assert len(server.arrivals) == count


@pytest.mark.parametrize("worker", ["sync", "gthread", "gevent"])
def test_gunicorn_with_preload(worker, secure, stack, tmp_path):
    app = """
def app(environ, start_response):
    write(int(environ["QUERY_STRING"]))
    start_response("200 OK", [])
    return [b"placed"]
"""
    script_command("python", secure.script + app, tmp_path)
    port = free_port()
    flags = ["--preload", "-w3", "-k", worker, "--max-requests=15", f"-b127.0.0.1:{port}"]
    stack.enter_context(
        running([sys.executable, "-m", "gunicorn", *flags, "main:app"], port, cwd=tmp_path)
    )

    def page(number):
        return urllib.request.urlopen(f"http://127.0.0.1:{port}/?{number}", timeout=60).read()

    assert list(map(page, range(1, 61))) == [b"placed"] * 60
    assert_own_keys(secure, 61)


def test_celery_prefork(secure, redis, stack, tmp_path):
    tasks = (
        f"import celery\napp = celery.Celery('main', broker={redis.url!r}, backend={redis.url!r})\n"
    )
    script_command("python", secure.script + tasks + "task = app.task(write)\n", tmp_path)
    worker = [
        sys.executable,
        "-m",
        "celery",
        "-A",
        "main",
        "worker",
        "-c3",
        "--max-tasks-per-child=5",
    ]
    stack.enter_context(running(worker, cwd=tmp_path, stdout=subprocess.DEVNULL))
    send = "from main import task; [job.get(60) for job in [task.delay(n) for n in range(30)]]"
    subprocess.run([sys.executable, "-c", send], cwd=tmp_path, check=True)
    assert_own_keys(secure, 32)


def test_multiprocessing_forks_while_threads_are_calling(secure, tmp_path):
    script = """
import multiprocessing, threading
threads = [threading.Thread(target=lambda: [write(1) for _ in range(50)]) for _ in range(2)]
[thread.start() for thread in threads]
with multiprocessing.get_context("fork").Pool(3, maxtasksperchild=2) as pool:
    pool.map_async(write, range(60), chunksize=1).get(100)
[thread.join() for thread in threads]
"""
    run_script("python", secure.script + script, tmp_path)
    assert_own_keys(secure, 161)


def test_32_threads_and_several_loops_share_one_client(secure, tmp_path):
    script = """
import asyncio
from concurrent.futures import ThreadPoolExecutor
on_loop = AsyncClient(endpoint, api_key=token, **options)
async def many(first):
    numbers = range(first, first + 20)
    results = await asyncio.gather(*(on_loop.request("mutation { a }", {"n": n}) for n in numbers))
    assert results == [{"n": n} for n in numbers]
with ThreadPoolExecutor(32) as pool:
    loops = pool.map(lambda first: asyncio.run(many(first)), range(0, 160, 20))
    list(pool.map(write, range(320))), list(loops)
"""
    run_script("python", secure.script + script, tmp_path)
    assert_own_keys(secure, 481)


@pytest.mark.parametrize(
    "work", ["client.request('{ ok }')", "next(client.batch([{'query': '{ ok }'}]))"]
)
def test_gevent_is_not_blocked(work, serve, tmp_path):
    def once_all_have_come(_):
        server.wait_for(10)
        return OK

    server = serve(once_all_have_come)
    script = "from gevent import monkey; monkey.patch_all()\n" + prelude(
        "python", server.url, max_attempts=1
    )
    script += f"import gevent\nprint(sum(it.get()['ok'] for it in [gevent.spawn(lambda: {work}) for _ in range(10)]))"
    assert run_script("python", script, tmp_path) == "10\n"


def test_a_gevent_timeout_tells_the_outcome(serve, tmp_path):
    script = """
import gevent
try:
    with gevent.Timeout(1):
        client.request(mutation)
except gevent.Timeout as timeout:
    print(interrupted(timeout).outcome)
"""
    assert (
        run_script("python", prelude("python", serve(STALL).url) + script, tmp_path) == "unknown\n"
    )


@pytest.mark.parametrize(("reply", "outcome"), [(STALL, "unknown"), (LONG_WAIT, "not_applied")])
def test_ctrl_c_answers_within_200_ms(reply, outcome, serve, tmp_path):
    script = """
while True:
    try:
        client.request(mutation)
    except KeyboardInterrupt as interrupt:
        print(interrupted(interrupt).outcome, flush=True)
"""
    server, delays = serve(reply), []
    arguments = script_command(
        "python", prelude("python", server.url, shared_state="off") + script, tmp_path
    )
    with running(arguments, stdout=subprocess.PIPE, text=True) as process:
        # The best of several, because a busy machine may delay any one.
        for count in range(1, 6):
            server.wait_for(count)
            time.sleep(0.3)
            began = time.monotonic()
            process.send_signal(signal.SIGINT)
            assert process.stdout.readline().strip() == outcome
            delays.append(time.monotonic() - began)
    assert min(delays) < 0.2


def test_200_runs_that_exit_in_mid_call(serve, tmp_path):
    script = """
import asyncio, sys, threading, time
kind = int(sys.argv[1])
def forever():
    while True:
        client.request("{ ok }") if kind % 3 else list(client.batch([{"query": "{ ok }"}] * 4))
async def leave():
    asyncio.ensure_future(AsyncClient(endpoint).request("{ ok }"))
    await asyncio.sleep(0.002)
for _ in range(3):
    threading.Thread(target=forever, daemon=True).start()
if kind % 4 == 0:
    asyncio.new_event_loop().run_until_complete(leave())
time.sleep(kind % 10 / 500)
"""
    server = serve(lambda _: STALL if len(server.arrivals) % 20 == 0 else OK)
    arguments = script_command("python", prelude("python", server.url) + script, tmp_path)
    with ThreadPoolExecutor(2) as pool:
        runs = pool.map(
            lambda kind: subprocess.run([*arguments, str(kind)], timeout=60), range(200)
        )
        assert {done.returncode for done in runs} == {0}
    assert len(server.arrivals) > 200


def test_a_task_cancelled_in_a_wait_sends_nothing_more(serve, tmp_path):
    server = serve({"status": 429, "text": "", "headers": {"Retry-After": "0.5"}}, OK)
    script = """
import asyncio
async def main():
    task = asyncio.ensure_future(AsyncClient(endpoint).request(mutation, on_attempt=lambda _: task.cancel()))
    await asyncio.wait([task])
    await asyncio.sleep(1)
    print(task.cancelled())
asyncio.run(main())
"""
    assert run_script("python", prelude("python", server.url) + script, tmp_path) == "True\n"
    assert len(server.arrivals) == 1
