"""The README's examples, run on packages built as `make dist` builds them, outside the checkout."""

import json
import re
import shutil
import sys

import pytest
from support.front_ends import ROOT, TOKEN, execute, run

DIST = ROOT / "build" / "dist"
MUTATION = "mutation($input: OrderInput!) { createOrder(input: $input) { id } }"
VARIABLES = {"input": {"reference": "1001"}}


def example(language):
    return re.findall(
        rf"```{language}\n([^`]*order-1001[^`]*)```", (ROOT / "README.md").read_text()
    )[0]


def python(folder, names):
    [wheel] = DIST.glob("*.whl")
    yield [sys.executable, "-m", "pip", "install", "--no-index", f"--target={folder}", wheel]
    given = "".join(f"{name} = {value!r}\n" for name, value in names.items())
    yield [sys.executable, "-c", given + example("python")]


def node(folder, names):
    [tarball] = DIST.glob("*.tgz")
    (folder / "package.json").write_text("{}")
    yield ["npm", "install", "--offline", "--no-audit", tarball]
    given = f"const {{ {', '.join(names)} }} = {json.dumps(names)};"
    yield ["node", "--input-type=module", "-e", given + example("js")]


def php(folder, names):
    code = "extract(json_decode($argv[1], true));" + example("php")
    yield ["php", "-d", f"extension={DIST}/steadycall.so", "-r", code, json.dumps(names)]


def shell(folder, names):
    (folder / "request.json").write_text(json.dumps({"query": MUTATION, "variables": VARIABLES}))
    given = f"PATH={DIST}; token={TOKEN}; endpoint={names['endpoint']}\n"
    yield ["sh", "-c", given + example("sh")]


@pytest.mark.parametrize("steps", [python, node, php, shell])
def test_the_readmes_example_survives_a_lost_reply(steps, sandbox, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH")
    monkeypatch.chdir(tmp_path)
    url = sandbox("--faults=commit-drop")
    names = {"endpoint": url, "token": TOKEN, "mutation": MUTATION, "variables": VARIABLES}
    for step in steps(tmp_path, names):
        done = execute(step)
        assert done.returncode == 0, done.stdout + done.stderr
    tally = run("command", url, "{ tally { orders } }").response["data"]["tally"]
    assert tally == {"orders": 1}


def test_packages_run_on_glibc_2_28(tmp_path):
    [wheel], [tarball] = DIST.glob("*manylinux_2_28*.whl"), DIST.glob("*.tgz")
    shutil.unpack_archive(wheel, tmp_path, "zip")
    shutil.unpack_archive(tarball, tmp_path, "gztar")
    binaries = [DIST / "steadycall", DIST / "steadycall.so"]
    binaries += [path for name in ("*.so", "*.node", "scripts/*") for path in tmp_path.rglob(name)]
    assert len(binaries) == 5
    for path in binaries:
        needs = execute(["objdump", "-p", path]).stdout
        assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", needs))) <= 28
        assert not re.search("NEEDED.*(ssl|crypto|sqlite)", needs)


def test_there_is_one_version_number():
    version = execute([DIST / "steadycall", "--version"]).stdout.split()[1]
    assert json.loads((ROOT / "package.json").read_text())["version"] == version
    assert re.search("^## (.*)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)[1] == version
    assert len(list(DIST.glob(f"steadycall-{version}[-.]*"))) == 2
    php = ["php", "-d", f"extension={DIST}/steadycall.so", "-r", "echo phpversion('steadycall');"]
    assert execute(php).stdout == version
