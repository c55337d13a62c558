"""PHP under php-fpm, across a fork, and beside other extensions."""

import http.client
import os
import re
from pathlib import Path

import pytest
from support.front_ends import PHP
from support.manual import prelude, run_script
from support.processes import free_port, nginx, running
from support.scripted import OK

# `make experiments` asks for 100,000.
PAGES = int(os.environ.get("FPM_PAGES", "5000"))


@pytest.fixture
def fpm(stack, tmp_path):
    """One worker behind nginx, which also answers as a service. Gives a function for each page."""
    port, service = free_port(), free_port()
    (tmp_path / "fpm.conf").write_text(
        f"[global]\nerror_log={tmp_path}/fpm.log\n[www]\nlisten={tmp_path}/fpm.sock\npm=static\n"
        "pm.max_children=1\nclear_env=no\nphp_value[memory_limit]=16M\nphp_flag[display_errors]=on\n"
    )
    [program] = Path("/usr/sbin").glob("php-fpm*")
    stack.enter_context(running([program, "-FR", "-y", tmp_path / "fpm.conf", *PHP[1:]]))
    site = f"""keepalive_requests 1000000;
        server {{ listen 127.0.0.1:{service}; return 200 '{{"data":{{"list":[1,"two"]}}}}'; }}
        server {{ listen 127.0.0.1:{port}; location / {{
            fastcgi_pass unix:{tmp_path}/fpm.sock; include /etc/nginx/fastcgi_params;
            fastcgi_param SCRIPT_FILENAME {tmp_path}$uri; }} }}"""
    stack.enter_context(nginx(tmp_path, port, site))
    connection, scripts = http.client.HTTPConnection("127.0.0.1", port, timeout=60), {}
    stack.callback(connection.close)

    def page(code):
        if code not in scripts:
            scripts[code] = f"page{len(scripts)}.php"
            (tmp_path / scripts[code]).write_text(f"<?php\n{code}")
        connection.request("GET", f"/{scripts[code]}")
        return connection.getresponse().read().decode()

    while "502" in page("echo 'up';"):
        pass
    page.service, page.worker = f"http://127.0.0.1:{service}/", page("echo getmypid();")
    return page


def test_memory_is_flat_over_many_pages(fpm):
    code = f"""
$client = new Steadycall\\Client('{fpm.service}', ['api_key' => fn () => uniqid(), 'on_attempt' => fn () => 1]);
try {{
    $client->request('');
}} catch (Steadycall\\InputError) {{
    echo $client->execute('{{ list }}', ['a' => [1]])->data['list'][1];
}}
"""

    def kilobytes_after(pages):
        assert {fpm(code) for _ in range(pages)} == {"two"}
        return int(
            re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{fpm.worker}/status").read_text())[1]
        )

    before = kilobytes_after(1000)
    growth = kilobytes_after(PAGES) - before
    print(f"{PAGES} pages: {before} kB, and then {growth} kB more")
    assert growth < 200


def test_a_page_inherits_the_connection_and_nothing_else(fpm, serve):
    server = serve()
    options = "'api_key' => 'first-token', 'headers' => ['X-First' => '1'], 'on_attempt' => fn () => print 'hook'"
    call = "(new Steadycall\\Client('%s', [%s]))->request('{ ok }');"
    assert [fpm(call % (server.url, own)) for own in (options, "")] == ["hook", ""]
    first, second = server.arrivals
    assert first.connection == second.connection
    assert (second.headers["Authorization"], second.headers["X-First"]) == (None, None)


FATAL = "function () { trigger_error('boom', E_USER_ERROR); }"


@pytest.mark.parametrize(
    ("reply", "call", "words"),
    [
        ({"pad": 30_000_000}, "$client->request('{ a }');", "Allowed memory"),
        (
            {"pad": 30_000_000},
            "foreach ($client->batch([['query' => '{ a }']]) as $_);",
            "Allowed memory",
        ),
        (
            {"fault": "drop"},
            f"$client->request('{{ a }}', null, null, ['on_attempt' => {FATAL}]);",
            "boom",
        ),
        (
            {"fault": "drop"},
            f"foreach ($client->batch([['query' => '{{ a }}']], ['on_attempt' => {FATAL}]) as $_);",
            "boom",
        ),
        (
            {"status": 429, "text": ""},
            "$client->journal()->enqueue('mutation { a }', null, ['operation_id' => 'a']);"
            f"$client->journal()->drain(['on_attempt' => {FATAL}]);",
            "boom",
        ),
    ],
)
def test_a_good_call_follows_a_fatal_error_and_nothing_goes_on(
    fpm, serve, tmp_path, reply, call, words
):
    server = serve(reply, OK)
    client = prelude(
        "php", server.url, journal=str(tmp_path / "orders.db"), base_delay=0.5, jitter="none"
    )
    assert words in fpm(client + call)
    assert (
        fpm(client + "sleep(1); echo $client->request('{ ok }')['ok'], getmypid();")
        == f"1{fpm.worker}"
    )
    assert len(server.arrivals) == 2


def test_forked_children_beside_curl_openssl_and_sqlite(serve, authority, tmp_path):
    server = serve(tls=authority.tls)
    script = f"""
function work($client, $name) {{
    $client->request('mutation {{ a }}', null, null, ['operation_id' => $name]);
    iterator_to_array($client->batch([['query' => 'mutation {{ a }}']]))[0]['ok'] or exit(1);
    $own = new PDO('sqlite:{tmp_path}/shop.db');
    $own->exec('CREATE TABLE IF NOT EXISTS orders (id); INSERT INTO orders VALUES (1)');
    $curl = curl_init('{server.url}');
    curl_setopt_array($curl, [CURLOPT_CAINFO => '{authority.file}', CURLOPT_RETURNTRANSFER => true]);
    curl_exec($curl) && openssl_digest('a', 'sha256') or exit(1);
}}
work($client, 'before');
foreach (['a', 'b', 'c'] as $child) {{
    if (pcntl_fork() === 0) {{
        exit(work($client, $child) ?? 0);
    }}
}}
while (pcntl_wait($status) > 0) {{
    echo $status;
}}
work($client, 'after');
"""
    options = {"ca_file": authority.file, "journal": str(tmp_path / "orders.db"), "max_attempts": 1}
    assert run_script("php", prelude("php", server.url, **options) + script, tmp_path) == "000"
    assert len({arrival.headers["Idempotency-Key"] for arrival in server.arrivals} - {None}) == 10
