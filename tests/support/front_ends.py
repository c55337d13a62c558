"""Runs one job through any front end, each in a process of its own."""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILT = ROOT / "target" / "debug"
RUNNERS = ROOT / "tests" / "runners"
COMMAND = str(BUILT / "steadycall")
PHP = ["php", "-d", f"extension={BUILT}/libsteadycall_php.so", "-d", "zend.exception_ignore_args=0"]
TOKEN = "planted-token/0123"

LIBRARIES = {
    "rust": [BUILT / "case-runner"],
    "rust-blocking": [BUILT / "case-runner", "blocking"],
    "python": [sys.executable, RUNNERS / "run.py"],
    "python-async": [sys.executable, RUNNERS / "run.py", "async"],
    "node": ["node", RUNNERS / "run.mjs"],
    "php": [*PHP, RUNNERS / "run.php"],
}
FRONT_ENDS = [*LIBRARIES, "command"]
EXIT_STATUSES = {"refused": 1, "input": 2, "unavailable": 3, "in_doubt": 4}
SHELL_ANSWERS = {
    "found": """echo '{"found": {"id": "found"}}'""",
    "found_null": """echo '{"found": null}'""",
    "absent": """echo '{"absent": true}'""",
    "other": "echo maybe",
    "throw": """echo '{"absent": true}'; exit 1""",
}
sys.setrecursionlimit(5000)


@dataclass
class Result:
    printed: str
    log: str
    ended: float
    lookups: int = 0
    response: dict = None
    error: dict = None
    results: list = None
    cursor: str = None


def execute(arguments, stdin="", env=None, timeout=120):
    return subprocess.run(
        list(map(str, arguments)),
        input=stdin,
        env={**os.environ, **(env or {})},
        capture_output=True,
        encoding="utf-8",
        timeout=timeout,
    )


def run(front_end, endpoint, query="query { ok }", *, env=None, **fields):
    """`journal` is a verb of the outbox. What it gives comes as the result's `response`."""
    job = _job(endpoint, query, fields)
    if front_end == "command":
        with tempfile.TemporaryDirectory() as folder:
            return _run_command(job, Path(folder), dict(env or {}))
    done = execute(LIBRARIES[front_end], json.dumps(job), env)
    assert done.returncode == 0, done.stdout + done.stderr
    return Result(done.stdout, done.stderr, time.monotonic(), **json.loads(done.stdout))


def start(front_end, folder, endpoint, query="query { ok }", **fields):
    """As `run`, for a process that is to be killed or paused."""
    job, env, folder = _job(endpoint, query, fields), {}, Path(tempfile.mkdtemp(dir=folder))
    if front_end == "command":
        arguments = _command_line(job, folder, env)
    else:
        arguments = LIBRARIES[front_end]
        (folder / "input").write_text(json.dumps(job))
    with open(folder / "input") as stdin, open(folder / "output", "w") as output:
        arguments, env = list(map(str, arguments)), {**os.environ, **env}
        process = subprocess.Popen(arguments, stdin=stdin, stdout=output, stderr=output, env=env)
    process.output = folder / "output"
    return process


def _job(endpoint, query, fields):
    job = {"variables": None, "http": None, "reconcile": None, "bursts": [], "call_options": {}}
    job.update(
        {"batch": None, "journal": None, "paginate": False, **fields},
        endpoint=endpoint,
        query=query,
    )
    job["options"] = {"api_key": TOKEN, "base_delay": 0.05, **fields.get("options", {})}
    return job


def _command_line(job, folder, env):
    (folder / "input").write_text("".join(json.dumps(item) + "\n" for item in job["batch"] or []))

    def file(name, value):
        (folder / name).write_text(json.dumps(value))
        return folder / name

    def in_turn(commands):
        *earlier, last = commands
        turns = "".join(f"{turn}) {command};; " for turn, command in enumerate(earlier, 1))
        path = shlex.quote(str(folder / "asked"))
        return f"echo >>{path}; case $(wc -l <{path}) in {turns}*) {last};; esac"

    (folder / "asked").touch()
    if job["http"]:
        http = dict(job["http"])
        arguments = ["http", http.pop("method"), http.pop("path")]
        arguments += [f"--{name}={file(name, value)}" for name, value in http.items()]
    elif job["batch"] is not None:
        arguments = ["batch", "-"]
    elif job["journal"] == "drain":
        arguments = ["journal", "work", "--until-empty"]
    else:
        request = {"query": job["query"], "variables": job["variables"]}
        verb = ["journal", job["journal"]] if job["journal"] else ["call"]
        verb = ["paginate"] if job["paginate"] else verb
        arguments = [*verb, file("request.json", request)]
    for name, value in {**job["options"], **job["call_options"]}.items():
        if name == "api_key" and isinstance(value, list):
            answers = [f"echo {shlex.quote(token)}" if token else "false" for token in value]
            env["STEADYCALL_API_KEY_COMMAND"] = in_turn(answers)
        elif name == "files":
            arguments += [f"--file={variable}={path}" for variable, path in value.items()]
        elif name == "api_key" and value is not None:
            env["STEADYCALL_API_KEY"] = value
        elif name == "journal" and value is not None:
            env["STEADYCALL_JOURNAL"] = value
        elif name == "headers" and name not in job["call_options"]:
            env["STEADYCALL_HEADERS"] = "\n".join(map(": ".join, value.items()))
        elif name == "headers":
            arguments += [f"--header={header}: {text}" for header, text in value.items()]
        elif value is not None:
            text = value if isinstance(value, str) else json.dumps(value)
            arguments.append(f"--{name.replace('_', '-')}={text}")
    if job["reconcile"]:
        arguments.append("--reconcile=" + in_turn([SHELL_ANSWERS[it] for it in job["reconcile"]]))
    flags = [f"--endpoint={job['endpoint']}", "--error-format=json"]
    if job["batch"] is None and not job["journal"] and not job["paginate"]:
        flags.append("--details")
    return [COMMAND, *arguments, *flags]


def _run_command(job, folder, env):
    done = execute(_command_line(job, folder, env), (folder / "input").read_text(), env)
    lookups = len((folder / "asked").read_text())
    result = Result(done.stdout, done.stderr, time.monotonic(), lookups)
    if job["paginate"]:
        result.results = [json.loads(line) for line in done.stdout.splitlines()]
        result.cursor = next(iter(re.findall("--cursor='(.*)'", done.stderr)), None)
        result.error = json.loads(done.stderr.splitlines()[-1]) if done.returncode else None
    elif job["batch"] is not None and done.returncode != EXIT_STATUSES["input"]:
        result.results = [json.loads(line) for line in done.stdout.splitlines()]
    elif done.returncode == 0 or (job["journal"] and done.stdout):
        result.response = json.loads(done.stdout)
    else:
        result.error = json.loads(done.stderr.splitlines()[-1])
        assert (done.returncode, done.stdout) == (EXIT_STATUSES[result.error["category"]], "")
    return result
