"""What only `steadycall batch` has: files, streams, signals, a bar and an exit status."""

import json
import os
import pty
import signal
import subprocess

import pytest
from support.front_ends import COMMAND, execute
from support.processes import running
from support.scripted import OK

READ, WRITE = '{"query": "{ a }"}', '{"query": "mutation { a }"}'
PIPES = {
    "stdin": subprocess.PIPE,
    "stdout": subprocess.PIPE,
    "stderr": subprocess.PIPE,
    "text": True,
}


def arguments(server, *more):
    return [COMMAND, "batch", f"--endpoint={server.url}", "--max-attempts=1", *more]


def test_a_file_s_bad_lines_are_all_named_before_anything_is_sent(serve, tmp_path):
    server, file = serve(), tmp_path / "items.jsonl"
    lines = [READ, "", '{"query": planted', READ, '{"query": "{ a }", "variables": 3}', "[]"]
    file.write_bytes("\n".join(lines).encode() + b'\n{"query": "\xff"}')
    done = execute(arguments(server, file))
    assert (done.returncode, done.stdout, server.arrivals) == (2, "", [])
    assert [n for n in range(1, 8) if f"line {n}:" in done.stderr] == [3, 5, 6, 7]
    assert "planted" not in done.stderr


def test_a_file_as_people_save_it(serve, tmp_path):
    (tmp_path / "items").write_bytes(f"\ufeff{READ}\r\n\r\n  \r\n{READ}".encode())
    done = execute(arguments(serve(), tmp_path / "items"))
    printed = [json.loads(line) for line in done.stdout.splitlines()]
    assert printed == [{"line": line, "data": {"ok": True}} for line in (1, 4)]
    assert (done.returncode, done.stderr) == (0, "")


def test_a_stream_is_answered_line_by_line(serve):
    with running(arguments(serve()), **PIPES) as process:
        for line, member in [(READ, "data"), ("nonsense", "error"), (READ, "data")]:
            print(line, file=process.stdin, flush=True)
            assert member in json.loads(process.stdout.readline())
        process.stdin.close()
        assert process.wait(30) == 1


@pytest.mark.parametrize(
    ("lines", "second_reply", "status"),
    [
        ([READ, READ], {"status": 503, "text": ""}, 3),
        ([WRITE, READ], {"status": 503, "text": ""}, 1),
        ([READ, READ], {"status": 400, "text": ""}, 1),
        ([READ, WRITE], {"fault": "drop"}, 4),
    ],
)
def test_the_status_invites_a_repeat_only_when_the_whole_is_safe(
    serve, lines, second_reply, status
):
    done = execute(arguments(serve(OK, second_reply), "--concurrency=1"), "\n".join(lines))
    assert done.returncode == status


@pytest.mark.parametrize("sent", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_a_line_for_each_item_that_was_started(serve, tmp_path, sent):
    server = serve(OK, {"fault": "stall"})
    (tmp_path / "items").write_text(f"{WRITE}\n" * 50)
    given = ["env", "--default-signal", *arguments(server, tmp_path / "items", "--concurrency=3")]
    with running(given, **PIPES) as process:
        server.wait_for(4)
        process.send_signal(sent)
        printed, log = process.communicate(timeout=30)
    fates = [
        json.loads(line).get("error", {}).get("outcome", "done") for line in printed.splitlines()
    ]
    assert (sorted(fates), process.returncode) == (["done", *["unknown"] * 3], 4)
    assert "nothing after line 4 was sent" in log and len(server.arrivals) == 4


def test_nohup_is_respected(serve):
    with running(["nohup", *arguments(serve())], **PIPES) as process:
        for _ in range(2):
            print(READ, file=process.stdin, flush=True)
            assert "data" in json.loads(process.stdout.readline())
            process.send_signal(signal.SIGHUP)
        process.stdin.close()
        assert process.wait(30) == 0


def test_results_that_cannot_be_printed_stop_the_batch(serve, tmp_path):
    server = serve()
    (tmp_path / "items").write_text(f"{WRITE}\n" * 50000)
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            arguments(server, tmp_path / "items"), stdout=full, stderr=subprocess.PIPE
        )
    assert done.returncode == 4 and b"could not be printed" in done.stderr
    assert len(server.arrivals) < 1000


@pytest.mark.parametrize("source", ["file", "stream"])
def test_a_terminal_gets_a_bar(serve, tmp_path, source):
    (tmp_path / "items").write_text(f"{READ}\n" * 3)
    screen, terminal = pty.openpty()
    with (tmp_path / "items").open() as stream:
        given = arguments(serve(), "--rate=5/s", stream.name if source == "file" else "-")
        env = {**os.environ, "TERM": "xterm"}
        subprocess.run(given, stdin=stream, stdout=subprocess.DEVNULL, stderr=terminal, env=env)
    assert (b"2/3" if source == "file" else b" 2 ") in os.read(screen, 65536)
