"""Replies that bend the rules of HTTP, and replies that would take too much memory."""

import gzip
import json

import pytest
from support.front_ends import FRONT_ENDS, execute, run, start
from support.processes import peak_megabytes

WRITE = "mutation { a }"
BODY = b'{"data":{"a":1}}'
PACKED = gzip.compress(BODY)
OPENING = b"HTTP/1.1 200 OK\r\n"
ENDING = b"Content-Length: 16\r\n\r\n" + BODY

UNAMBIGUOUS = {
    "no length": OPENING + b"\r\n" + BODY,
    "no length, gzip": OPENING + b"Content-Encoding: GZIP\r\n\r\n" + gzip.compress(BODY),
    "HTTP/1.0": b"HTTP/1.0 200 OK\r\n\r\n" + BODY + b"\n",
    "no reason": b"HTTP/1.1 200\r\n" + ENDING,
    "bare line feeds": (OPENING + ENDING).replace(b"\r", b""),
    "a space before the colon": OPENING + b"X-A : b\r\n" + ENDING,
    "a space in a name": OPENING + b"X A: b\r\n" + ENDING,
    "a folded header": OPENING + b"X-A: b\r\n c\r\n" + ENDING,
    "Latin-1 and control bytes": OPENING + b"X-A: \xe9\r\nX-B: \x01\r\n" + ENDING,
    "300 headers": OPENING + b"Set-Cookie: a=b\r\n" * 300 + ENDING,
    "a long header": OPENING + b"X-A: " + b"b" * 90_000 + b"\r\n" + ENDING,
    "the length twice": OPENING + b"Content-Length: 16\r\n" + ENDING,
    "early hints": b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + OPENING + ENDING,
    "bytes after the body": OPENING + ENDING + b"\r\n",
    "gzip twice": OPENING + b"Content-Encoding: gzip, gzip\r\n\r\n" + gzip.compress(PACKED),
    "identity, then gzip": OPENING
    + b"Content-Encoding: identity\r\nContent-Encoding: gzip\r\n\r\n"
    + PACKED,
    "transferred as it is": OPENING + b"Transfer-Encoding: identity\r\n\r\n" + BODY,
    "transferred as gzip": OPENING
    + b"Transfer-Encoding: gzip, chunked\r\n\r\n%x\r\n%b\r\n0\r\n\r\n" % (len(PACKED), PACKED),
}


@pytest.mark.parametrize("name", UNAMBIGUOUS)
def test_what_curl_accepts_is_accepted(name, serve, authority):
    server = serve({"raw": UNAMBIGUOUS[name]}, tls=authority.tls)
    curl = execute(["curl", "-s", "--compressed", "--cacert", authority.file, server.url])
    assert json.loads(curl.stdout) == {"data": {"a": 1}}
    result = run(
        "python", server.url, WRITE, options={"ca_file": authority.file}, bursts=[(1, 0.05)]
    )
    assert result.response["data"] == {"a": 1}


@pytest.mark.parametrize("has_tls", [False, True])
@pytest.mark.parametrize("status", [b"200", b"401"])
def test_json_that_a_close_has_cut_proves_nothing(status, has_tls, serve, authority):
    reply = {"raw": b"HTTP/1.1 " + status + b' X\r\n\r\n{"errors":[{"message":"no"'}
    server = serve(reply, tls=authority.tls if has_tls else None)
    error = run("command", server.url, WRITE, options={"ca_file": authority.file}).error
    assert (error["kind"], error["outcome"]) == ("connection", "unknown")


def repeated(opening, item, closing, count):
    body = opening + (item + b",") * (count - 1) + item + closing
    return {"bytes": gzip.compress(body, 1), "headers": {"Content-Encoding": "gzip"}}


@pytest.mark.parametrize(
    "shape",
    [
        (b'{"errors":[', b"{}", b"]}"),
        (b'{"errors":[{"path":[', b"{}", b"]}]}"),
        (b'{"data":{"a":{"userErrors":[', b"{}", b"]}}}"),
    ],
)
def test_millions_of_errors_take_memory_in_proportion(shape, serve, tmp_path):
    server = serve(repeated(*shape, 3_000_000))
    through = FRONT_ENDS if shape[0] == b'{"errors":[' else ["command"]
    for name in through:
        process = start(name, tmp_path, server.url, WRITE, options={"profile": "shopify"})
        assert peak_megabytes(process, succeeds=name != "command") < 200


@pytest.mark.parametrize(("count", "outcome"), [(9_999, "not_applied"), (20_000, "unknown")])
def test_errors_that_were_not_read_prove_nothing(count, outcome, serve):
    server = serve({**repeated(b'{"errors":[', b'{"message":"no"}', b"]}", count), "status": 400})
    error = run("command", server.url, WRITE).error
    assert (error["outcome"], len(error["errors"])) == (outcome, min(count, 10_000))


def test_a_cut_reply_in_a_transfer_coding_without_chunks_proves_nothing(serve):
    raw = b'HTTP/1.1 401 X\r\nTransfer-Encoding: identity\r\n\r\n{"errors":[{"message":"no"'
    error = run("command", serve({"raw": raw}).url, WRITE).error
    assert (error["kind"], error["outcome"]) == ("connection", "unknown")
