"""TLS, proxies, and connections that servers close."""

import socket

import pytest
from support.front_ends import LIBRARIES, PHP, RUNNERS, run
from support.scripted import OK

WRITE = "mutation { createOrder { id } }"


def test_a_private_ca_is_trusted_when_given(front_end, serve, authority):
    server = serve(tls=authority.tls)
    result = run(front_end, server.url, options={"ca_file": authority.file})
    assert result.response["data"] == {"ok": True}


def test_an_unknown_ca_is_final_and_unsent(front_end, serve, authority):
    server = serve(tls=authority.tls)
    error = run(front_end, server.url, WRITE).error
    assert (error["kind"], error["outcome"], len(error["attempts"])) == ("tls", "not_applied", 1)
    assert server.arrivals == []


def test_a_certificate_for_another_name_is_refused(serve, authority):
    url = serve(tls=authority.tls).url.replace("127.0.0.1", "localhost")
    assert run("command", url, options={"ca_file": authority.file}).error["kind"] == "tls"


@pytest.mark.parametrize(
    ("name", "variable"),
    [
        ("command", "SSL_CERT_FILE"),
        ("python", "REQUESTS_CA_BUNDLE"),
        ("node", "NODE_EXTRA_CA_CERTS"),
    ],
)
def test_the_hosts_ca_variable_is_honoured(name, variable, serve, authority):
    assert run(name, serve(tls=authority.tls).url, env={variable: authority.file}).response


def test_phps_ca_setting_is_honoured(serve, authority, monkeypatch):
    arguments = [*PHP, "-d", f"curl.cainfo={authority.file}", RUNNERS / "run.php"]
    monkeypatch.setitem(LIBRARIES, "php", arguments)
    assert run("php", serve(tls=authority.tls).url).response


def test_a_stalled_handshake_counts_as_unsent(front_end, stack):
    mute = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    url = f"https://127.0.0.1:{mute.getsockname()[1]}/"
    error = run(front_end, url, WRITE, options={"timeout": 0.3, "max_attempts": 2}).error
    assert (error["kind"], error["outcome"], len(error["attempts"])) == (
        "timeout",
        "not_applied",
        2,
    )


@pytest.mark.parametrize("by", ["option", "environment"])
def test_a_proxy_is_used_with_its_login(by, serve, closed_port):
    proxy = serve()
    address, url = f"http://u:pw@127.0.0.1:{proxy.port}", f"http://127.0.0.1:{closed_port}/q"
    given = {"options": {"proxy": address}} if by == "option" else {"env": {"HTTP_PROXY": address}}
    assert run("command", url, **given).response
    assert (proxy.arrivals[0].path, proxy.arrivals[0].headers["Proxy-Authorization"]) == (
        url,
        "Basic dTpwdw==",
    )


def test_1000_unprotected_writes_survive_idle_closes(library, serve, authority):
    # Pauses on both sides of our own limit for a connection's age, which is 0.1 s.
    server = serve(tls=authority.tls, idle=0.03)
    bursts = [(50, 0.08), (50, 0.15)] * 10
    result = run(library, server.url, WRITE, bursts=bursts, options={"ca_file": authority.file})
    assert result.error is None
    assert len(server.arrivals) == 1001
    assert len({arrival.connection for arrival in server.arrivals}) < 200


def test_an_unprotected_write_avoids_a_connection_that_may_be_closing(library, serve):
    server = serve(deaf_after=0.4)
    assert run(library, server.url, WRITE, bursts=[(2, 0.5)] * 2).error is None
    assert len(server.arrivals) == 5


def test_reads_keep_their_connection(library, serve):
    server = serve(OK)
    run(library, server.url, bursts=[(2, 0.2)] * 2)
    assert len({arrival.connection for arrival in server.arrivals}) == 1
