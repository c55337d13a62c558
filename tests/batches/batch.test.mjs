import assert from 'node:assert/strict';
import { once } from 'node:events';
import { PassThrough } from 'node:stream';
import { test } from 'node:test';
import { Client, InputError } from '../../bindings-node/lib/index.js';
import { serve, WRITE } from '../support/serve.mjs';

const READ = { query: '{ a }' };
const OK = { ok: true };

test('results do not wait for a silent stream', async (t) => {
  const source = new PassThrough({ objectMode: true });
  source.write(READ);
  let count = 0;
  for await (const result of new Client((await serve(t)).url).batch(source)) {
    assert.deepEqual(result, OK);
    if (++count < 3) source.write(READ);
    else source.end();
  }
  assert.equal(count, 3);
});

test("a source's error comes after the results before it", async (t) => {
  async function* source() {
    yield* [READ, READ];
    throw new RangeError('gone');
  }
  const error = await new Client((await serve(t)).url).batch(source()).then(null, (thrown) => thrown);
  assert.deepEqual([error.cause.message, error.results], ['gone', [OK, OK]]);
});

test('an abort gives each started item its outcome, and sends no more', async (t) => {
  const controller = new AbortController();
  const { url, arrivals } = await serve(t, (_response, _body, count) => count === 2 && controller.abort());
  const outcomes = [];
  const batch = new Client(url).batch(Array(9).fill({ query: WRITE }), { concurrency: 2, signal: controller.signal });
  await assert.rejects(
    async () => {
      for await (const error of batch) outcomes.push(error.outcome);
    },
    { name: 'AbortError' },
  );
  assert.deepEqual([outcomes, arrivals.length], [['unknown', 'unknown'], 2]);
});

test('writes left unread are warned of, and the source is closed', async (t) => {
  let first;
  const { url } = await serve(t, (response, body, count) => {
    if (!body.includes('mutation')) first = response;
    if (count === 2) first.end('{"data":{}}');
  });
  const source = (function* () {
    yield* [READ, { query: WRITE, idempotencyKey: 'k1' }, READ, READ];
  })();
  const warned = once(process, 'warning');
  for await (const _ of new Client(url).batch(source, { concurrency: 2 })) break;
  assert.match((await warned)[0].message, /index 1 may have been applied \(idempotency key k1\)/);
  assert.ok(source.next().done);
});

test('items must be an iterable', () => {
  for (const items of [undefined, READ, '{ a }']) {
    assert.throws(() => new Client('http://127.0.0.1:1').batch(items), InputError);
  }
});

test('awaited batches that share a signal each keep their own results', async (t) => {
  const controller = new AbortController();
  const { url } = await serve(t, (_response, _body, count) => count === 3 && controller.abort('shutdown'));
  const batches = [1, 2].map((count) =>
    new Client(url).batch(Array(count).fill({ query: WRITE }), { signal: controller.signal }),
  );
  const errors = (await Promise.allSettled(batches)).map(({ reason }) => [reason.cause, reason.results.length]);
  assert.deepEqual(errors, [
    ['shutdown', 1],
    ['shutdown', 2],
  ]);
});
