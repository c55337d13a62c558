import json

import pytest
from support.front_ends import FRONT_ENDS, run

QUERY = "query($after: String) { shop { orders(first: 2, after: $after) { nodes { id } } } }"
pytestmark = pytest.mark.parametrize("through", FRONT_ENDS)
LANGUAGES = {"python": "python", "node": "js", "php": "php", "command": "sh"}


def page(ids, cursor, more=True, edges=False):
    nodes = [{"id": id} for id in ids]
    items = {"edges": [{"cursor": f"c{node['id']}", "node": node} for node in nodes]}
    info = {"pageInfo": {"endCursor": cursor, "hasNextPage": more}}
    return {
        "json": {"data": {"shop": {"orders": {**info, **(items if edges else {"nodes": nodes})}}}}
    }


def walk(through, server, query=QUERY, variables=None, **options):
    result = run(
        through, server.url, query, variables=variables, paginate=True, call_options=options
    )
    asked = [json.loads(arrival.body).get("variables") for arrival in server.arrivals]
    return [node["id"] for node in result.results or []], asked, result


@pytest.mark.parametrize("edges", [False, True])
def test_each_page_is_retried_and_no_node_is_lost(through, serve, edges):
    pages = [
        page([1, 2**62], 'a"', edges=edges),
        page([], "b", edges=edges),
        page([3], "c", False, edges),
    ]
    server = serve(pages[0], {"fault": "cut_body"}, *pages[1:])
    ids, asked, result = walk(through, server, variables={"n": 2**62 + 1})
    assert (ids, result.error) == ([1, 2**62, 3], None)
    assert asked == [
        {"n": 2**62 + 1, **more} for more in [{}, *[{"after": 'a"'}] * 2, {"after": "b"}]
    ]


@pytest.mark.parametrize("cursors", ["aa", "abca", "abcb"])
def test_a_repeated_cursor_stops_it_before_the_repeated_nodes(through, serve, cursors):
    server = serve(*[page([cursor], cursor) for cursor in cursors])
    ids, _, result = walk(through, server)
    assert (ids, "repeated a cursor" in result.error["message"]) == ([*cursors[:-1]], True)


def test_a_failure_leaves_the_cursor_to_resume_from(through, serve):
    ids, _, result = walk(through, serve(page([1, 2], "a"), {"status": 403, "text": ""}))
    assert (ids, result.cursor, result.error["status"]) == ([1, 2], "a", 403)
    ids, asked, result = walk(through, serve(page([], "a", False)), cursor="a")
    assert (ids, asked, result.error) == ([], [{"after": "a"}], None)


def test_the_connection_is_the_field_that_takes_the_cursor(through, serve):
    reply = page([1], "a", False)
    other = page([9], "z")["json"]["data"]["shop"]["orders"]
    reply["json"]["data"] = {"tags": other, **reply["json"]["data"]}
    query = "query($c: String, $t: String) { tags%s { nodes } shop { orders: all(after: $c) { nodes } } }"
    assert walk(through, serve(reply), query % "")[0] == [1]
    assert "connection" in walk(through, serve(reply), query % "(after: $t)")[2].error["message"]
    found = walk(through, serve(reply), query % "(after: $t)", connection="shop.orders", cursor="x")
    assert found[:2] == ([1], [{"c": "x"}])


def test_a_namesake_is_never_taken_for_the_connection(through, serve):
    reply = page([1], "a", False)
    reply["json"]["data"] = {
        "viewer": page([9], "z", False)["json"]["data"]["shop"],
        **reply["json"]["data"],
    }
    query = "query { viewer { orders } shop { orders(filter: {day: {after: $day}}, after: $c) } }"
    assert "several" in walk(through, serve(reply), query)[2].error["message"]
    assert walk(through, serve(reply), query, connection="shop.orders")[0] == [1]


def test_what_cannot_be_paged_is_an_error(through, serve):
    for query, reply, words in [
        ("{ shop { orders { nodes } } }", page([1], "a"), "after: $after"),
        (QUERY.replace("query", "mutation"), page([1], "a"), "not a mutation"),
        (QUERY, {"json": {"data": {"shop": None}}}, "no such connection"),
        (QUERY, {"json": {"data": {"orders": {"nodes": [{"id": 1}]}}}}, "pageInfo"),
        (QUERY, page([1], None), "endCursor"),
    ]:
        ids, _, result = walk(through, serve(reply), query)
        assert (ids, words in result.error["message"]) == ([], True)


def test_a_request_for_the_last_rows_is_refused(through, serve):
    query = """query($first: Int, $last: Int, $after: String, $before: String) { shop {
        orders(first: $first, last: $last, after: $after, before: $before) { nodes { id } } } }"""
    server = serve(page([5, 6], "f", more=False))
    _, asked, result = walk(through, server, query, {"last": 2})
    assert (asked, "walks forwards" in result.error["message"]) == ([], True)
    assert walk(through, server, query, {"first": 2, "last": None})[0] == [5, 6]
