"""Each way of installing, outside the checkout, followed by a real call. Run by `make test-install`.

Builds from source share one folder and skip optimising, or each would take minutes.
"""

import json
import os
import subprocess
from functools import cache

import pytest
from support.front_ends import ROOT, TOKEN
from support.manual import example
from support.shop import CREATE, order, references

DIST, RUNTIMES = ROOT / "dist", ROOT / "build" / "runtimes"
GIT = f"file://{ROOT}"
QUICK = {"OPT_LEVEL": "0", "LTO": "false", "CODEGEN_UNITS": "256"}


@cache
def runtime(package):
    """The programs of a conda-forge package. Without a version, it is the newest."""
    folder = RUNTIMES / package.replace("=", "-")
    if not folder.exists():
        subprocess.run(
            ["micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge", package], check=True
        )
    return folder / "bin"


@pytest.fixture
def shell(tmp_path, monkeypatch):
    for name in ("PYTHONPATH", "NODE_PATH"):
        monkeypatch.delenv(name)
    for name, value in QUICK.items():
        monkeypatch.setenv(f"CARGO_PROFILE_RELEASE_{name}", value)
    monkeypatch.setenv("CARGO_TARGET_DIR", str(ROOT / "target" / "install"))

    def run(script, package=None):
        path = (f"{runtime(package)}:" if package else "") + os.environ["PATH"]
        env = {**os.environ, "PATH": path}
        done = subprocess.run(
            ["sh", "-ec", script], cwd=tmp_path, env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout

    return run


@pytest.fixture
def place_order(sandbox, shell, tmp_path):
    """Runs the README's example, and checks that one order is made through a lost reply."""

    def place(language, command, package=None):
        endpoint = sandbox("--faults=commit-drop")
        names = {"endpoint": endpoint, "token": TOKEN, "mutation": CREATE, "variables": order(1001)}
        given = {
            "python": f"globals().update({names!r})\n",
            "js": f"Object.assign(globalThis, {json.dumps(names)});\n",
            "php": f"<?php extract(json_decode('{json.dumps(names)}', true));\n",
            "sh": f"endpoint={endpoint} token={TOKEN}\n",
        }[language]
        (tmp_path / "request.json").write_text(
            json.dumps({"query": CREATE, "variables": order(1001)})
        )
        (tmp_path / "example.mjs").write_text(given + example("README.md", language, "order-1001"))
        shell(f"{command} example.mjs", package)
        assert references(endpoint) == ["1001"]

    return place


@pytest.mark.parametrize(
    ("python", "source"),
    [
        ("python=3.9", "dist/*.whl"),
        ("python", "dist/*.whl"),
        ("python=3.9", "build/sdist/*"),
        ("python", "git"),
    ],
)
def test_pip(shell, place_order, python, source):
    source = f"git+{GIT}" if source == "git" else ROOT / source
    shell(f"python -m venv venv; venv/bin/pip install -q --no-cache-dir {source}", python)
    place_order("python", "venv/bin/python")
    place_order("sh", "PATH=venv/bin /bin/sh")


@pytest.mark.parametrize(
    ("node", "source"),
    [("nodejs=26", "*.tgz"), ("nodejs=26", "git")],
)
def test_npm(shell, place_order, node, source):
    source = f"--allow-git=root git+{GIT}" if source == "git" else DIST / source
    shell(f"echo {{}} > package.json; npm install --no-audit {source}", node)
    place_order("js", "node", node)
    shell("node -e 'require(`steadycall`).Client.name; require(`steadycall/prynt`)'", node)


def test_php_loads_the_built_extension(place_order):
    place_order("php", f"php -d extension={DIST}/steadycall.so")


@pytest.mark.parametrize("php", [None, "php"], ids=["the system's", "the newest"])
def test_phpize_configure_make_install(shell, place_order, tmp_path, php):
    folder = json.loads((ROOT / "composer.json").read_text())["php-ext"]["build-path"]
    steps = f"phpize; ./configure; make; make install INSTALL_ROOT={tmp_path}/root"
    shell(f"git clone -q {GIT} clone; cd clone/{folder}; {steps}", php)
    [extension] = (tmp_path / "root").rglob("steadycall.so")
    place_order("php", f"php -d extension={extension}", php)
    errors = "try { new Steadycall\\Client(1); } catch (Steadycall\\Prynt\\PryntApiError $e) { echo $e->kind; }"
    assert shell(f"php -d extension={extension} -r '{errors}'", php) == "input"


def test_cargo_install(shell, place_order):
    shell(f"cargo install -q --locked --git {GIT} --root . steadycall-cli")
    place_order("sh", "PATH=bin /bin/sh")


def test_the_core_as_a_dependency(shell, sandbox, tmp_path):
    endpoint = sandbox("--faults=commit-drop")
    shell(
        f"cargo init -q --name shop; cargo add -q steadycall --git {GIT}; cargo add -q serde_json"
    )
    (tmp_path / "src" / "main.rs").write_text(example("docs/start-rust.md", "rust", "fn main"))
    shell(f"ENDPOINT={endpoint} TOKEN={TOKEN} cargo run -q --release")
    assert references(endpoint) == ["1001"]


def test_the_release_workflow(shell):
    shell(f"cd {ROOT}; actionlint", "actionlint")


def test_packages_are_small():
    packages = [*DIST.glob("*.whl"), *DIST.glob("*.tgz"), DIST / "steadycall.so"]
    assert len(packages) == 3
    assert max(path.stat().st_size for path in packages) < 15_000_000
