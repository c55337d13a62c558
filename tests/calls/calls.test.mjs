import assert from 'node:assert/strict';
import { getEventListeners } from 'node:events';
import { createRequire } from 'node:module';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, InDoubtError, SteadycallError } from '../../bindings-node/lib/index.js';
import { serve, WRITE } from '../support/serve.mjs';

test('import and require give the same classes', () => {
  assert.equal(createRequire(import.meta.url)('../..').SteadycallError, SteadycallError);
});

test('an abort during a send tells the key and outcome', async (t) => {
  const { url, arrivals, arrival } = await serve(t, () => {});
  const controller = new AbortController();
  const call = new Client(url, { idempotency: 'header' }).request(WRITE, {}, { signal: controller.signal });
  await arrival();
  controller.abort('why');
  const error = await call.catch((thrown) => thrown);
  assert.ok(error instanceof InDoubtError);
  assert.deepEqual(
    [error.name, error.cause, error.outcome, error.idempotencyKey],
    ['AbortError', 'why', 'unknown', arrivals[0].headers['idempotency-key']],
  );
});

test('nothing is sent after an abort, before the call or during a wait', async (t) => {
  const { url, arrivals } = await serve(t, (response) => response.writeHead(429, { 'retry-after': '0.2' }).end());
  const controller = new AbortController();
  const options = { signal: controller.signal, onAttempt: () => setImmediate(() => controller.abort()) };
  for (let round = 0; round < 2; round++) {
    await assert.rejects(new Client(url).request(WRITE, {}, options), { name: 'AbortError', outcome: 'not_applied' });
  }
  await sleep(400);
  assert.equal(arrivals.length, 1);
});

test('an abort ends a look-up that hangs', async (t) => {
  const { url } = await serve(t, (response) => response.destroy());
  const controller = new AbortController();
  const options = { signal: controller.signal, reconcile: () => new Promise(() => controller.abort()) };
  await assert.rejects(new Client(url).request(WRITE, {}, options), { name: 'AbortError', outcome: 'unknown' });
});

test('concurrent calls get their own results, and leave no listener', async (t) => {
  const { url } = await serve(t, (response, body) => response.end(`{"data":${body}}`));
  const { signal } = new AbortController();
  const numbers = [...Array(200).keys()];
  const calls = numbers.map((n) => new Client(url).request('{ n }', { n }, { signal }));
  assert.equal(getEventListeners(signal, 'abort').length, 1);
  assert.deepEqual(
    (await Promise.all(calls)).map((data) => data.variables.n),
    numbers,
  );
  assert.equal(getEventListeners(signal, 'abort').length, 0);
});

test('a hook may throw or call the client', async (t) => {
  const { url } = await serve(t, (response, _, count) => response.writeHead(count > 1 ? 200 : 503).end('{"data":{}}'));
  const client = new Client(url, { baseDelayMs: 1 });
  const [kinds, inner] = [[], []];
  const onAttempt = (attempt) => {
    kinds.push(attempt.kind);
    inner.push(client.request('{ ok }'));
    throw new Error('from the hook');
  };
  assert.deepEqual(await client.request('{ ok }', {}, { onAttempt }), {});
  assert.deepEqual(
    [kinds, await Promise.all(inner)],
    [
      ['http', null],
      [{}, {}],
    ],
  );
});

test('a look-up that was not awaited, or not called, finds nothing', async (t) => {
  const { url } = await serve(t, (response) => response.destroy());
  const find = async () => null;
  for (const found of [find(), find]) {
    await assert.rejects(new Client(url).request(WRITE, {}, { reconcile: () => ({ found }) }), InDoubtError);
  }
});

test('a token function that calls its own client comes to an end', async (t) => {
  const { url } = await serve(t);
  let running = 0;
  const apiKey = () => {
    running += 1;
    return client.request('{ login }').finally(() => (running -= 1));
  };
  const client = new Client(url, { apiKey, timeoutMs: 50, deadlineMs: 150 });
  await assert.rejects(client.request('{ a }'), SteadycallError);
  for (let turn = 0; running > 0 && turn < 100; turn += 1) await sleep(50);
  client.close();
  assert.equal(running, 0);
});
