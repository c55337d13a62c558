"""Whatever happens to the shared state, calls go on."""

import fcntl
import json
import os
import random
import signal
import subprocess
import time

import pytest
from steadycall import Client, UnavailableError
from support.front_ends import COMMAND, FRONT_ENDS, TOKEN, execute, run
from support.processes import running
from support.scripted import OK

HOLD = {"status": 429, "headers": {"Retry-After": "200"}, "text": ""}
BRIEF = {"deadline": 20}
PACED = {"rate": "200/s", "max_attempts": 1}


@pytest.fixture
def file(tmp_path):
    (tmp_path / "state").mkdir()
    return tmp_path / "state" / f"steadycall-{os.geteuid()}.state"


def ask(redis, *words):
    url = redis.url.replace("//:", "//default:")
    return execute(["redis-cli", "--no-auth-warning", "-u", url, *words]).stdout.strip()


def calls_go_on(server, **options):
    before, began = len(server.arrivals), time.monotonic()
    assert run("python", server.url, options={**PACED, **options}, bursts=[[59, 0]]).response
    assert len(server.arrivals) - before == 60
    # The rate is still kept, in the process's own memory if need be.
    assert server.arrivals[-1].time - began > 59 / 200


def test_the_file_is_small_private_and_holds_no_secret(serve, tmp_path):
    run("php", serve().url + "/planted-path?key=planted-key", variables={"a": "planted-variable"})
    [file] = (tmp_path / "state").iterdir()
    assert (file.parent.stat().st_mode & 0o777, file.stat().st_mode & 0o777) == (0o700, 0o600)
    assert 0 < file.stat().st_size < 700_000
    assert b"planted" not in file.read_bytes()


@pytest.mark.parametrize("damage", ["noise", "ones", "cut", "flipped"])
def test_a_damaged_file_is_as_good_as_none(serve, file, damage):
    server = serve(HOLD, OK)
    run("command", server.url, options=BRIEF)
    whole = file.read_bytes()
    damaged = {
        "noise": random.Random(1).randbytes(1 << 20),
        "ones": b"\xff" * (1 << 20),
        "cut": whole[:-10],
        "flipped": whole[:-30] + bytes([whole[-30] ^ 1]) + whole[-29:],
    }
    file.write_bytes(damaged[damage])
    calls_go_on(server)
    assert "127.0.0.1" in execute([COMMAND, "status"]).stdout


@pytest.mark.parametrize("obstacle", ["folder", "pipe", "link", "second name"])
def test_something_else_in_its_place_is_left_alone(serve, file, tmp_path, obstacle):
    precious = tmp_path / "precious"
    precious.write_text("keep")
    {
        "folder": file.mkdir,
        "pipe": lambda: os.mkfifo(file),
        "link": lambda: file.symlink_to(precious),
        "second name": lambda: os.link(precious, file),
    }[obstacle]()
    calls_go_on(serve())
    assert precious.read_text() == "keep"
    shown = execute([COMMAND, "status"])
    assert str(file) in shown.stderr and "127.0.0.1" in shown.stdout


@pytest.mark.parametrize("front_end", FRONT_ENDS)
@pytest.mark.parametrize("fault", ["password", "file"])
def test_a_store_that_cannot_be_used_gives_one_warning(serve, redis, file, front_end, fault):
    options = {"shared_state": redis.url.replace("planted-password", "planted-wrong")}
    if fault == "file":
        file.mkdir()
        options = {}
    result = run(front_end, serve().url, options=options, batch=[{"query": "{ a }"}] * 40)
    assert result.results and all("data" in item for item in result.results)
    assert result.log.count("the shared state in") == 1 and "planted" not in result.log


def test_machines_keep_their_shares_when_redis_stalls(serve, redis, stack, tmp_path):
    stack.callback(redis.process.kill)
    server = serve()
    (tmp_path / "items").write_text('{"query": "{ a }"}\n' * 5000)
    for machine in range(4):
        env = {**os.environ, "STEADYCALL_STATE_DIR": str(tmp_path / str(machine))}
        flags = [f"--endpoint={server.url}", "--rate=40/s", f"--shared-state={redis.url}"]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        stack.enter_context(
            running([COMMAND, "batch", tmp_path / "items", *flags], env=env, **quiet)
        )
    server.wait_for(200)
    redis.process.send_signal(signal.SIGSTOP)
    server.wait_for(450)
    times = [arrival.time for arrival in server.arrivals]
    assert 100 / (times[190] - times[90]) < 44
    assert 200 / (times[449] - times[249]) < 52


def test_ten_thousand_tenants_are_each_held(serve, file):
    server = serve(HOLD)
    client = Client(server.url, **BRIEF)
    items = [
        {"query": "{ a }", "headers": {"Authorization": f"Bearer {tenant}"}}
        for tenant in range(10_000)
    ]
    for _ in range(2):
        assert all(isinstance(it, UnavailableError) for it in client.batch(items, concurrency=32))
    assert len(server.arrivals) == 10_000
    assert file.stat().st_blocks * 512 < 10_000_000


def test_a_folder_that_cannot_be_written(serve, monkeypatch):
    monkeypatch.setenv("STEADYCALL_STATE_DIR", "/proc/read-only")
    calls_go_on(serve())


def test_a_limit_on_file_size_kills_nobody(serve):
    server = serve()
    call = f"ulimit -f 0; echo '{{ a }}' | {COMMAND} call --endpoint={server.url}"
    assert execute(["sh", "-c", call]).returncode == 0


def test_a_lock_that_is_never_released(serve, file):
    with file.open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        calls_go_on(serve())


def test_the_file_is_cut_and_deleted_under_running_calls(serve, file):
    def meddle(_):
        if len(server.arrivals) % 2:
            file.write_bytes(b"")
        else:
            file.unlink(missing_ok=True)
        return OK

    server = serve(meddle)
    assert run("php", server.url, options=PACED, bursts=[[100, 0]]).response


def test_processes_killed_while_they_wait_or_write(serve, tmp_path):
    server, rng = serve(), random.Random(1)
    (tmp_path / "items").write_text('{"query": "{ a }"}\n' * 5000)
    arguments = [COMMAND, "batch", tmp_path / "items", f"--endpoint={server.url}", "--rate=200/s"]
    env = {**os.environ, "STEADYCALL_API_KEY": TOKEN}
    for _ in range(8):
        with running(
            [*arguments, "--concurrency=4000"], stdout=subprocess.DEVNULL, env=env
        ) as process:
            server.wait_for(len(server.arrivals) + rng.randrange(1, 60))
            process.kill()
    time.sleep(0.5)
    calls_go_on(server, deadline=5)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
def test_redis_is_lost_in_mid_run(serve, redis, stack, how):
    def lose(_):
        if len(server.arrivals) == 20:
            redis.process.send_signal(how)
        return OK

    stack.callback(redis.process.kill)
    server = serve(lose)
    calls_go_on(server, shared_state=redis.url)
    calls_go_on(server, shared_state=redis.url)


def test_redis_is_the_only_thing_that_machines_share_and_its_keys_expire(serve, redis, tmp_path):
    server, options = serve(HOLD, OK), {**BRIEF, "shared_state": redis.url}
    results = [
        run(
            front_end,
            server.url,
            options=options,
            env={"STEADYCALL_STATE_DIR": str(tmp_path / front_end)},
        )
        for front_end in ("python", "node", "php", "command")
    ]
    assert len(server.arrivals) == 1
    assert not any("planted" in result.log + json.dumps(result.error) for result in results)

    key = ask(redis, "keys", "*")
    assert 0 < int(ask(redis, "ttl", key)) <= 900
    ask(redis, "set", key, "noise")
    assert run("command", server.url, options=options).response


def test_a_connection_that_redis_closed_is_opened_again(serve, redis):
    server, options = serve(OK, HOLD), {**BRIEF, "shared_state": redis.url}
    client = Client(server.url, api_key=TOKEN, **options)
    client.request("{ a }")
    run("command", server.url, "{ a }", options=options)
    assert int(ask(redis, "client", "kill", "type", "normal")) >= 1
    time.sleep(0.1)
    with pytest.raises(UnavailableError, match="no turn"):
        client.request("{ a }")


def test_status_says_when_redis_cannot_be_reached(closed_port):
    done = execute([COMMAND, "status", f"--shared-state=redis://:planted@127.0.0.1:{closed_port}"])
    assert done.returncode == 2 and "Redis" in done.stderr and "planted" not in done.stderr
