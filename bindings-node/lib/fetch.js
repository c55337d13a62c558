'use strict';
// `client.fetch`: a way in for GraphQL clients that take a `fetch` of their own.

const { InputError, SteadycallError } = require('./errors.js');

const OURS_TO_SET = ['accept', 'content-type', 'content-length'];

/**
 * @param {Pick<import('./index.js').Client, 'execute'>} client
 * @param {string} endpoint
 */
function fetchOf(client, endpoint) {
  /**
   * @param {any} input
   * @param {any} [init]
   */
  return async (input, init) => {
    const request = new Request(input, init);
    const { query, variables, operationName } = await operationOf(request, new URL(endpoint));
    const headers = [.../** @type {any} */ (request.headers)].filter(([name]) => !OURS_TO_SET.includes(name));
    try {
      const signal = init?.signal ?? request.signal;
      const reply = await client.execute(query, variables, { operationName, headers, signal });
      const options = { status: statusWithBody(reply.status), headers: asBytes(reply.headers) };
      return new Response(/** @type {any} */ (reply.body), options);
    } catch (error) {
      if (!(error instanceof SteadycallError) || error.kind !== 'graphql') throw error;
      return refusal(error);
    }
  };
}

/**
 * `Response` refuses any character beyond one byte, so a value is given as its bytes, as `fetch` does.
 * @param {Record<string, string>} headers
 * @returns {[string, string][]}
 */
function asBytes(headers) {
  return Object.entries(headers).map(([name, value]) => [name, Buffer.from(value).toString('latin1')]);
}

/**
 * `Response` refuses a body under some statuses, and that must not hide a write's result.
 * @param {number | null} status
 */
function statusWithBody(status) {
  return status === null || status === 205 ? 200 : Math.min(status, 599);
}

/**
 * @param {Request} request
 * @param {URL} endpoint
 * @returns {Promise<{ query: string, variables?: object, operationName?: string }>}
 */
async function operationOf(request, endpoint) {
  const { origin, pathname, searchParams } = new URL(request.url);
  if (origin !== endpoint.origin || pathname !== endpoint.pathname) {
    throw new InputError(`this fetch calls only its client's endpoint, at ${endpoint.origin}`);
  }
  const read = async () =>
    request.method === 'GET'
      ? {
          ...Object.fromEntries(/** @type {any} */ (searchParams)),
          variables: JSON.parse(searchParams.get('variables') ?? 'null'),
        }
      : request.json();
  /** @type {any} */
  const operation = await read().catch(() => undefined);
  if (typeof operation?.query === 'string') return operation;
  throw new InputError('this fetch takes one query as JSON: no batch, upload or persisted query');
}

/**
 * The errors as a reply. Each says what became of the write, for clients keep little else.
 * @param {any} error
 */
function refusal({ errors, data, status, outcome, idempotencyKey, safeToRepeat, requestId }) {
  const steadycall = { outcome, idempotencyKey, safeToRepeat, requestId };
  const marked = errors.map((/** @type {any} */ each) => ({ ...each, extensions: { ...each.extensions, steadycall } }));
  const body = JSON.stringify({ errors: marked, data }, (_, value) =>
    typeof value === 'bigint' ? Number(value) : value,
  );
  return new Response(body, {
    status: statusWithBody(status),
    headers: { 'content-type': 'application/graphql-response+json' },
  });
}

module.exports = { fetchOf };
