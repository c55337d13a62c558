import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Client, InputError } from '../../bindings-node/lib/index.js';
import { serve } from '../support/serve.mjs';

test('values are sent as users expect', async (t) => {
  const { url, arrivals } = await serve(t);
  const money = new (class Decimal {
    toJSON = () => '19.90';
  })();
  const plain = { gone: undefined, none: null, at: new Date(0), holes: [undefined], path: 'c:\\udir 😀' };
  const sent = '"none":null,"at":"1970-01-01T00:00:00.000Z","holes":[null],"path":"c:\\\\udir 😀"';
  await new Client(url).request('{ ok }', plain);
  await new Client(new URL(url)).request('{ ok }', { ...plain, id: -(2n ** 70n), money, map: new Map([['a', 1]]) });
  assert.equal(arrivals[0].body, `{"query":"{ ok }","variables":{${sent}}}`);
  assert.ok(arrivals[1].body.includes(`{${sent},"id":-1180591620717411303424,"money":"19.90","map":{"a":1}}`));
});

test('a value that cannot be sent is named', async (t) => {
  const { url, arrivals } = await serve(t);
  const cycle = {};
  cycle.a = cycle.b = cycle;
  const refused = [Number.NaN, '\ud83d', cycle, new Date(Number.NaN), new Set([1]), Buffer.from('a'), () => {}];
  for (const v of [...refused, Symbol('a'), Promise.resolve(1), { '\ud83d': 1 }]) {
    await assert.rejects(
      new Client(url).request('{ ok }', { items: [0, { v }] }),
      (error) => error instanceof InputError && error.message.startsWith('variables.items[1].v'),
    );
  }
  assert.deepEqual(arrivals, []);
});

test('only integers beyond 2^53 become BigInt', async (t) => {
  const text = '[9007199254740991,9007199254740992,-9007199254740993,"9007199254740993",1e21]';
  const { url } = await serve(t, (response) => response.end(`{"data":{"__proto__":${text}}}`));
  const data = await new Client(url).request('{ ok }');
  const expected = [9007199254740991, 9007199254740992n, -9007199254740993n, '9007199254740993', 1e21];
  assert.deepEqual(Object.entries(data), [['__proto__', expected]]);
});

test('options are refused under their JavaScript names', async (t) => {
  const { url } = await serve(t);
  assert.throws(() => new Client(url, { timeout: 5 }), /did you mean timeoutMs/);
  assert.throws(() => new Client(url, { apikey: undefined }), /did you mean apiKey/);
  assert.throws(() => new Client(undefined), InputError);
  await assert.rejects(new Client(url).request('{ ok }', {}, { signal: true }), /signal/);
});

test('http carries bytes, and takes a Headers object', async (t) => {
  const { url, arrivals } = await serve(t, (response) => response.end('plain'));
  const options = { body: Buffer.from('abc'), headers: new Headers({ 'X-A': 'b' }) };
  assert.equal(String((await new Client(url).http('PUT', 'file', options)).body), 'plain');
  assert.deepEqual([arrivals[0].body, arrivals[0].headers['x-a']], ['abc', 'b']);
});
