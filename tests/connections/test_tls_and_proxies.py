"""TLS and proxies."""

import os
import socket
import ssl
import subprocess
from base64 import b64encode
from pathlib import Path
from urllib.parse import unquote
from uuid import uuid4

import pytest
from support.front_ends import LIBRARIES, PHP, RUNNERS, run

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


@pytest.mark.parametrize("password", ["p@ss", "p%40ss", "a:b/c#d?@"])
def test_a_proxys_password_needs_no_escaping(password, serve, closed_port):
    proxy = serve()
    address = f"http://shop:{password}@127.0.0.1:{proxy.port}"
    url = f"http://127.0.0.1:{closed_port}/q"
    assert run("command", url, options={"proxy": address}).response
    assert run("command", url, env={"http_proxy": address}).response
    login = b64encode(f"shop:{unquote(password)}".encode()).decode()
    assert [it.headers["Proxy-Authorization"] for it in proxy.arrivals] == [f"Basic {login}"] * 2


def test_no_proxy_is_honoured(serve):
    proxy, server = serve(), serve()
    env = {"HTTP_PROXY": f"127.0.0.1:{proxy.port}", "NO_PROXY": "a.example, 127.0.0.0/8"}
    assert run("command", server.url, env=env).response
    assert (len(server.arrivals), proxy.arrivals) == (1, [])


@pytest.mark.parametrize(("status", "tries"), [(407, 1), (403, 1), (502, 5)])
def test_a_proxys_refusal_is_final_but_its_fault_is_not(status, tries, serve, closed_port):
    proxy = serve({"status": status, "text": ""})
    options = {"proxy": f"http://127.0.0.1:{proxy.port}"}
    error = run("command", f"https://127.0.0.1:{closed_port}/", WRITE, options=options).error
    assert (error["outcome"], len(proxy.arrivals)) == ("not_applied", tries)
    assert f"the proxy refused to connect (HTTP {status})" in error["message"]


@pytest.fixture
def self_signed(tmp_path):
    def make(*flags, subject="/CN=shop", made="+0d"):
        certificate, key = (tmp_path / f"{uuid4()}.pem" for _ in range(2))
        arguments = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "30"]
        arguments += ["-subj", subject, "-keyout", key, "-out", certificate, *flags]
        [library] = Path("/usr/lib").glob("*/faketime/libfaketime.so.1")
        env = {**os.environ, "LD_PRELOAD": str(library), "FAKETIME": made}
        subprocess.run(arguments, env=env, check=True, capture_output=True)
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(certificate, key)
        return context, {"ca_file": str(certificate)}

    return make


FOR_LOOPBACK = ("-addext", "subjectAltName=IP:127.0.0.1")


def test_a_self_signed_certificate_is_trusted_when_given(front_end, serve, self_signed):
    for context, options in [self_signed(*FOR_LOOPBACK), self_signed(subject="/CN=127.0.0.1")]:
        assert run(front_end, serve(tls=context).url, options=options).response


def test_a_self_signed_certificate_must_be_that_one_with_its_name_and_dates(serve, self_signed):
    other_name = ("-addext", "subjectAltName=DNS:a.example")
    for context, options in [
        self_signed(),
        self_signed(*other_name, subject="/CN=127.0.0.1"),
        self_signed(*FOR_LOOPBACK, made="-31d"),
        self_signed(*FOR_LOOPBACK, made="+1d"),
        (self_signed(*FOR_LOOPBACK)[0], self_signed(*FOR_LOOPBACK)[1]),
    ]:
        assert run("command", serve(tls=context).url, options=options).error["kind"] == "tls"
