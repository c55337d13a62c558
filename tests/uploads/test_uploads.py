import hashlib
import os

import pytest
from support.front_ends import run, start
from support.manual import example, prelude, run_script
from support.processes import free_port, nginx, peak_megabytes, running
from support.real_servers import COMMANDS
from support.scripted import OK

ATTACH = "mutation($files: [%s!]!) { attach(files: $files) }"
PRYNT = {"profile": "prynt"}


@pytest.fixture
def artwork(tmp_path):
    (tmp_path / "flyer.pdf").write_bytes(os.urandom(1_300_000))
    return tmp_path / "flyer.pdf"


def upload(front_end, url, path, **job):
    return run(
        front_end, url, ATTACH % "File", call_options={"files": {"files.0": str(path)}}, **job
    )


@pytest.mark.parametrize(("server", "scalar"), [("yoga", "File"), ("strawberry", "Upload")])
def test_servers_that_others_wrote(server, scalar, stack, artwork, front_end):
    port, empty = free_port(), artwork.with_name("żółć 1")
    empty.touch()
    stack.enter_context(running([*COMMANDS[server], port], port))
    files = {"files": {"files.0": str(artwork), "files.1": str(empty)}}
    result = run(front_end, f"http://127.0.0.1:{port}/graphql", ATTACH % scalar, call_options=files)
    assert result.response["data"]["attach"] == [
        f"flyer.pdf application/pdf {hashlib.sha256(artwork.read_bytes()).hexdigest()}",
        f"żółć 1 application/octet-stream {hashlib.sha256().hexdigest()}",
    ]


def test_each_attempt_sends_the_same_bytes(front_end, serve, artwork):
    server = serve({"fault": "drop"}, OK)
    assert upload(front_end, server.url, artwork, options=PRYNT).response
    first, second = server.arrivals
    assert first.body == second.body and artwork.read_bytes() in first.body


@pytest.mark.parametrize("hides_it", [False, True])
def test_a_file_that_changed_is_never_sent_whole(front_end, serve, artwork, hides_it):
    def change(_):
        before = artwork.stat()
        artwork.write_bytes(os.urandom(before.st_size))
        os.utime(artwork, ns=(0, before.st_mtime_ns + (0 if hides_it else 10**9)))
        return {"status": 503, "text": ""}

    server = serve(change, OK)
    error = upload(front_end, server.url, artwork, options=PRYNT).error
    assert ("changed" in error["message"], error["outcome"]) == (True, "unknown")
    assert [arrival.body.endswith(b"--\r\n") for arrival in server.arrivals[1:]] in ([], [False])


def test_what_cannot_be_uploaded_sends_nothing(front_end, serve, artwork):
    server = serve()
    assert "No such file" in upload(front_end, server.url, f"{artwork}x").error["message"]
    assert "regular file" in upload(front_end, server.url, artwork.parent).error["message"]
    assert (
        "no place"
        in upload(front_end, server.url, artwork, variables={"files": 1}).error["message"]
    )
    assert not server.arrivals


def test_a_callers_key_gives_the_same_bytes_under_any_token(serve, artwork):
    server, files = serve(), {"f.1": str(artwork), "f.0": str(artwork)}
    for token in ("one-token", ["another-token"]):
        call = {"files": files, "idempotency_key": "k"}
        run("python", server.url, "mutation { a }", options={"api_key": token}, call_options=call)
    assert server.arrivals[0].body == server.arrivals[1].body


def test_a_name_stays_text(serve, artwork):
    server, file = serve(), {"path": str(artwork), "name": 'a"\r\nX: b.png'}
    run("python", server.url, "mutation { a }", call_options={"files": {"f": file}})
    assert b'filename="a%22%0D%0AX: b.png"\r\nContent-Type: image/png' in server.arrivals[0].body


@pytest.mark.parametrize("through", ["python", "python-async", "node", "php", "command"])
def test_500_megabytes_take_little_memory(through, artwork, tmp_path):
    port = free_port()
    site = f"""server {{ listen 127.0.0.1:{port}; client_max_body_size 0;
        location /graphql {{ proxy_pass http://127.0.0.1:{port}/done; proxy_pass_request_body off;
            proxy_set_header Content-Length ""; }}
        location /done {{ return 200 '{{"data":{{"ok":true}}}}'; }} }}"""

    def peak(size):
        os.truncate(artwork, size)
        job = {"call_options": {"files": {"f": str(artwork)}, "timeout": 120}}
        process = start(
            through, tmp_path, f"http://127.0.0.1:{port}/graphql", "mutation { a }", **job
        )
        megabytes = peak_megabytes(process)
        assert '"ok"' in process.output.read_text()
        return megabytes

    with nginx(tmp_path, port, site):
        assert peak(500_000_000) - peak(20_000_000) < 15


@pytest.mark.parametrize("language", ["python", "js", "php", "sh"])
def test_the_manuals_upload(language, serve, artwork, tmp_path, monkeypatch):
    server = serve()
    monkeypatch.chdir(tmp_path)
    run_script(
        language,
        prelude(language, server.url) + example("docs/uploads.md", language, "flyer"),
        tmp_path,
    )
    assert b'{"0":["variables.input.artwork"]}' in server.arrivals[0].body
