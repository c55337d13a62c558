"""The manual's examples of paging, on a million nodes."""

import json
import subprocess

import pytest
from support.manual import example, prelude, run_script, script_command
from support.processes import peak_megabytes, running


def orders(pages, size):
    nodes = json.dumps([{"id": number} for number in range(size)])

    def answer(arrival):
        number = int(json.loads(arrival.body).get("variables", {}).get("after", 0)) + 1
        info = json.dumps({"endCursor": str(number), "hasNextPage": number < pages})
        return {"text": f'{{"data":{{"orders":{{"nodes":{nodes},"pageInfo":{info}}}}}}}'}

    return answer


@pytest.mark.parametrize("language", ["python", "js", "php", "sh"])
def test_memory_does_not_grow_with_the_list(language, serve, tmp_path):
    query = example("docs/paging.md", "graphql", "pageInfo")
    (tmp_path / "orders.graphql").write_text(query)
    define = {
        "python": f"query = {query!r}\nsave = len\n",
        "js": f"const query = `{query}`;\nconst save = () => {{}};\n",
        "php": f"$query = '{query}';\nfunction save() {{}}\n",
        "sh": "exec ",
    }[language]

    def peak(pages):
        server = serve(orders(pages, 1000))
        script = (
            prelude(language, server.url) + define + example("docs/paging.md", language, "paginate")
        )
        with running(
            script_command(language, script, tmp_path), stdout=subprocess.DEVNULL
        ) as process:
            megabytes = peak_megabytes(process)
        assert len(server.arrivals) == pages
        return megabytes

    # Node's young generation grows to its full size in a long run.
    assert peak(1000) - peak(100) < (40 if language == "js" else 5)


@pytest.mark.parametrize(
    ("language", "script"),
    [
        (
            "python",
            "pages = client.paginate('{ c(after: $a) }')\nfor _ in pages: print(pages.cursor or '-')",
        ),
        (
            "js",
            "const pages = client.paginate('{ c(after: $a) }');\nfor await (const _ of pages) console.log(pages.cursor ?? '-');",
        ),
        (
            "php",
            "$pages = $client->paginate('{ c(after: $a) }');\nforeach ($pages as $_) echo $pages->cursor() ?? '-', ' ';",
        ),
    ],
)
def test_the_cursor_never_runs_ahead_of_the_nodes(language, script, serve, tmp_path):
    first = {"nodes": [1, 2], "pageInfo": {"endCursor": "c2", "hasNextPage": True}}
    edges = [{"cursor": f"c{number}", "node": number} for number in (3, 4)]
    second = {"edges": edges, "pageInfo": {"endCursor": "c4", "hasNextPage": False}}
    server = serve(*({"json": {"data": {"c": page}}} for page in (first, second)))
    printed = run_script(language, prelude(language, server.url) + script, tmp_path)
    assert printed.split() == ["-", "c2", "c3", "c4"]


@pytest.mark.parametrize(
    ("language", "script"),
    [
        (
            "python",
            """
import asyncio
pages = AsyncClient(endpoint).paginate("{ orders(after: $after) }", on_attempt=lambda _: print(pages.cursor or "-"))
async def take():
    return [node async for node in pages]
async def main():
    print(sum(map(len, await asyncio.gather(take(), take()))))
asyncio.run(main())
""",
        ),
        (
            "js",
            """
const pages = client.paginate('{ orders(after: $after) }', null, { onAttempt: () => console.log(pages.cursor ?? '-') });
let count = 0;
await Promise.all([1, 2].map(async () => { for await (const _ of pages) count++; }));
console.log(count);
""",
        ),
    ],
)
def test_two_readers_share_it_and_a_hook_sees_no_later_cursor(language, script, serve, tmp_path):
    printed = run_script(language, prelude(language, serve(orders(3, 2)).url) + script, tmp_path)
    assert printed.split() == ["-", "1", "2", "6"]
