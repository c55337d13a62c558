"""Prynt's sample clients, with only the import changed."""

import sys

import pytest
from support.front_ends import COMMAND, PHP, ROOT, TOKEN, execute

QUERY = "mutation($input: OrderInput!) { createOrder(input: $input) { id } }"
RECIPES = {
    "python": [
        sys.executable,
        "-c",
        f"""
import os
from steadycall.prynt import PryntApiError, prynt_request
try:
    order = {{"reference": "a", "quantity": int(os.environ["QUANTITY"])}}
    print("id", prynt_request("{QUERY}", {{"input": order}}, "k")["createOrder"]["id"])
except PryntApiError as e:
    print(f"{{e.code}}/{{e.sub_code}}", e.request_id, e.errors, e.data, e)
""",
    ],
    "node": [
        "node",
        "--input-type=module",
        "-e",
        f"""
import {{ pryntRequest, PryntApiError }} from 'steadycall/prynt';
try {{
  const variables = {{ input: {{ reference: 'a', quantity: Number(process.env.QUANTITY) }} }};
  const data = await pryntRequest({{ query: '{QUERY}', variables, idempotencyKey: 'k' }});
  console.log('id', data.createOrder.id);
}} catch (e) {{
  if (!(e instanceof PryntApiError)) throw e;
  console.log(e.code + '/' + e.subCode, e.requestId, e.errors, e.data, e.message);
}}
""",
    ],
    "php": [
        *PHP,
        "-r",
        f"""
use Steadycall\\Prynt\\{{PryntApiError, PryntClient}};
try {{
    $order = ['reference' => 'a', 'quantity' => (int) getenv('QUANTITY')];
    $data = (new PryntClient())->request('{QUERY}', ['input' => $order], 'k');
    echo 'id ', $data['createOrder']['id'];
}} catch (PryntApiError $e) {{
    echo $e->code(), '/', $e->subCode(), $e->requestId, json_encode([$e->errors, $e->data]), $e;
}}
""",
    ],
    "shell": [
        "sh",
        "-c",
        f"""
printf '{{"query": "%s", "variables": {{"input": {{"reference": "a", "quantity": %s}}}}}}' \\
    '{QUERY}' $QUANTITY | IDEMPOTENCY_KEY=k {COMMAND} call 2>&1 | sed 's/"id":"/id /'
""",
    ],
}


@pytest.mark.parametrize("language", RECIPES)
def test_recipe(language, sandbox, monkeypatch):
    monkeypatch.chdir(ROOT)
    url = sandbox("--faults=ok,commit-drop")
    env = {"PRYNT_ENDPOINT": url, "PRYNT_API_KEY": TOKEN}

    refused = execute(RECIPES[language], env={**env, "QUANTITY": "1"}).stdout
    for part in ("VALIDATION/QUANTITY_TOO_LOW", "req-000001", "quantity too low"):
        assert part in refused
    assert "id 1" in execute(RECIPES[language], env={**env, "QUANTITY": "50"}).stdout

    for missing in env:
        alone = {**env, missing: "", "QUANTITY": "50"}
        assert f"{missing} is not set" in execute(RECIPES[language], env=alone).stdout
