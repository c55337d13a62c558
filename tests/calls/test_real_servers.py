"""Every front end against servers that others wrote."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.front_ends import FRONT_ENDS, run
from support.processes import free_port, nginx, running
from support.real_servers import COMMANDS, SERVERS

CREATE = "mutation($r: String!) { createOrder(reference: $r) }"
COUNT = "query($r: String!) { count(reference: $r) }"


@pytest.mark.parametrize("server", COMMANDS)
def test_results_and_errors(server, stack):
    port = free_port()
    stack.enter_context(running([*COMMANDS[server], port], port))
    url = f"http://127.0.0.1:{port}/graphql"
    for front_end in FRONT_ENDS:
        variables = {"r": f'{front_end} "ż" 😀'}
        created = run(front_end, url, CREATE, variables=variables)
        assert created.response["data"] == {"createOrder": variables["r"]}
        assert run(front_end, url, COUNT, variables=variables).response["data"] == {"count": 1}

        invalid = run(front_end, url, "mutation { nothing }").error
        assert (invalid["kind"], len(invalid["attempts"])) == ("graphql", 1)
        assert invalid["outcome"] == "not_applied"

        partial = run(front_end, url, 'mutation { createOrder(reference: "p") explode }').error
        assert (partial["outcome"], partial["data"]) == (
            "partial",
            {"createOrder": "p", "explode": None},
        )


@pytest.mark.parametrize("protocol", ["", "http2"])
def test_nginx_in_front_of_a_restarting_server(protocol, stack, tmp_path, authority):
    port, upstream = free_port(), free_port()
    site = f"""server {{
        listen 127.0.0.1:{port} ssl {protocol}; keepalive_requests 3;
        ssl_certificate {authority.pem}; ssl_certificate_key {authority.pem};
        location / {{ proxy_pass http://127.0.0.1:{upstream}; }}
    }}"""
    url = f"https://127.0.0.1:{port}/graphql"
    options = {"ca_file": authority.file, "max_attempts": 300, "max_delay": 0.3, "settle": 0}
    pool = stack.enter_context(ThreadPoolExecutor(2 * len(FRONT_ENDS)))

    def start(front_end, query, **job):
        return pool.submit(
            run, front_end, url, query, variables={"r": front_end}, options=options, **job
        )

    def server():
        return running([*COMMANDS["yoga"], upstream], upstream)

    with nginx(tmp_path, port, site):
        with server():
            # nginx ends each connection after three requests, with a GOAWAY on HTTP/2.
            for front_end in FRONT_ENDS:
                assert start(front_end, CREATE, bursts=[(10, 0)]).result().error is None
        for front_end in FRONT_ENDS:
            error = start(front_end, CREATE).result().error
            assert (error["status"], error["outcome"], len(error["attempts"])) == (
                502,
                "unknown",
                1,
            )
        calls = [start(front_end, COUNT) for front_end in FRONT_ENDS]
        calls += [start(front_end, CREATE, reconcile=["absent"]) for front_end in FRONT_ENDS]
        time.sleep(2)
    # nginx itself restarts too.
    with nginx(tmp_path, port, site), server():
        assert [call.result().error for call in calls] == [None] * len(calls)
        assert any(call.result().response["attempts"][0]["status"] == 502 for call in calls)
        for front_end in FRONT_ENDS:
            assert start(front_end, COUNT).result().response["data"] == {"count": 1}


@pytest.mark.parametrize("code", ["REFUSED_STREAM", "INTERNAL_ERROR"])
def test_only_a_refused_http2_stream_counts_as_unsent(code, front_end, stack, authority):
    port = free_port()
    stack.enter_context(running(["node", SERVERS / "http2.mjs", authority.pem, code, port], port))
    url = f"https://127.0.0.1:{port}/"
    result = run(front_end, url, "mutation { a }", options={"ca_file": authority.file})
    if code == "REFUSED_STREAM":
        assert result.response["data"]["streams"] == 2
    else:
        assert (result.error["outcome"], len(result.error["attempts"])) == ("unknown", 1)
