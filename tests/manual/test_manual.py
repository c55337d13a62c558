"""The manual's examples that no other test runs, and its links."""

import re

import pytest
from support.front_ends import ROOT, TOKEN
from support.manual import example, prelude, run_script
from support.shop import references

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").glob("*.md")]


@pytest.mark.parametrize(
    ("page", "language"), [("python", "python"), ("node", "js"), ("php", "php"), ("shell", "sh")]
)
def test_getting_started(page, language, sandbox, tmp_path):
    endpoint = sandbox("--faults=commit-drop")
    script = example(f"docs/start-{page}.md", language, "placed as").replace("sandbox-token", TOKEN)
    script = script.replace("http://127.0.0.1:4010/api/v1/graphql", endpoint)
    assert run_script(language, script, tmp_path) == "placed as 1\n"
    assert references(endpoint) == ["1001"]


BATCH = {
    "python": "orders = [1]; items = [{'query': mutation, 'variables': variables}]\n",
    "js": "import { SteadycallError } from 'steadycall'; const items = [{ query: mutation, variables }];\n",
    "php": "$items = [['query' => $mutation, 'variables' => $variables]];\n",
    "sh": "cp request.json orders.jsonl\n",
}


@pytest.mark.parametrize("language", BATCH)
def test_batches(language, sandbox, tmp_path):
    endpoint = sandbox("--faults=commit-drop")
    run_script(
        language,
        prelude(language, endpoint)
        + BATCH[language]
        + example("docs/batches.md", language, "batch"),
        tmp_path,
    )
    assert len(references(endpoint)) == 1


def test_reconcile(sandbox, tmp_path):
    endpoint = sandbox("--faults=commit-drop", "--ignore-keys")
    run_script(
        "python",
        prelude("python", endpoint, profile="generic")
        + example("docs/writes.md", "python", "reconcile"),
        tmp_path,
    )
    assert references(endpoint) == ["1002"]


def test_a_journalled_call(sandbox, tmp_path):
    endpoint, script = sandbox(), example("docs/journal.md", "python", "/var/lib/shop")
    run_script(
        "python",
        prelude("python", endpoint) + script.replace("/var/lib/shop", str(tmp_path)) * 2,
        tmp_path,
    )
    assert len(references(endpoint)) == 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
