import json
from pathlib import Path

import pytest
from support.front_ends import run
from support.manual import prelude, run_script
from support.scripted import OK

# Each prints its spans as: name, id, parent's id, whether it failed, attributes.
SCRIPTS = {
    "python": """
import json
from opentelemetry import trace
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
class Printer(SpanProcessor):
    def on_end(self, span):
        parent = "root" if span.parent == root.get_span_context() else f"{span.parent.span_id:016x}"
        print(json.dumps([span.name, f"{span.context.span_id:016x}", parent, not span.status.is_ok, dict(span.attributes)]))
provider = TracerProvider()
provider.add_span_processor(Printer())
trace.set_tracer_provider(provider)
root = trace.get_tracer("shop").start_span("checkout")
with trace.use_span(root):
    client.request("query Stock { ok }")
    list(client.batch([{"query": "{ ok }"}]))
    try:
        client.request(mutation, variables)
    except RefusedError:
        pass
""",
    "js": """
import { trace } from '@opentelemetry/api';
import { NodeTracerProvider } from '@opentelemetry/sdk-trace-node';
let root;
const onEnd = (span) => {
  const parent = span.parentSpanContext.spanId.replace(root, 'root');
  console.log(JSON.stringify([span.name, span.spanContext().spanId, parent, span.status.code === 2, span.attributes]));
};
new NodeTracerProvider({ spanProcessors: [{ onStart() {}, onEnd }] }).register();
await trace.getTracer('shop').startActiveSpan('checkout', async (span) => {
  root = span.spanContext().spanId;
  await client.request('query Stock { ok }');
  await client.batch([{ query: '{ ok }' }]);
  await client.request(mutation, variables).catch(() => {});
});
""",
    "php": f"""
require '{Path(__file__).with_name("opentelemetry.php")}';
$client->request('query Stock {{ ok }}');
iterator_to_array($client->batch([['query' => '{{ ok }}']]));
try {{
    $client->request($mutation, $variables);
}} catch (Steadycall\\RefusedError) {{
}}
""",
}


@pytest.mark.parametrize("language", SCRIPTS)
def test_a_span_for_each_call_and_attempt(language, serve, tmp_path):
    busy = {"status": 503, "text": "", "headers": {"X-Request-ID": "r1", "Retry-After": "0.01"}}
    server = serve(busy, OK, OK, {"status": 422, "json": {"errors": [{"message": "planted"}]}})
    printed = run_script(language, prelude(language, server.url) + SCRIPTS[language], tmp_path)
    spans = [json.loads(line) for line in printed.splitlines()]
    calls = {id: name for name, id, parent, *_ in spans if parent == "root"}
    assert [(name, calls.get(parent), failed) for name, _, parent, failed, _ in spans] == [
        ("attempt", "query Stock", True),
        ("attempt", "query Stock", False),
        ("query Stock", None, False),
        ("attempt", "batch", False),
        ("batch", None, False),
        ("attempt", "mutation", True),
        ("mutation", None, True),
    ]
    parents = [calls[arrival.headers["traceparent"].split("-")[2]] for arrival in server.arrivals]
    assert parents == ["query Stock", "query Stock", "batch", "mutation"]
    assert spans[0][4]["steadycall.request_id"] == "r1"
    assert spans[2][4]["graphql.operation.name"] == "Stock"
    assert spans[-1][4]["steadycall.outcome"] == "not_applied"
    assert "planted" not in printed


def test_the_command_passes_on_the_shells_trace(serve):
    server, parent = serve(), f"00-{'a' * 32}-{'b' * 16}-01"
    run("command", server.url, env={"TRACEPARENT": parent})
    assert server.arrivals[0].headers["traceparent"] == parent
