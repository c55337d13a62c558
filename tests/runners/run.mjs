// Runs one job through the npm package, and prints the result under Python's names.

import { subscribe } from 'node:diagnostics_channel';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';
import { Client, SteadycallError } from '../../bindings-node/lib/index.js';

const DURATIONS = /^(timeout|deadline|settle|.*_delay|key_lifetime|stop_after)$/;
const ANSWERS = { found: { found: { id: 'found' } }, found_null: { found: null }, absent: { absent: true } };

const job = JSON.parse(readFileSync(0, 'utf8').replace(/: (\d{16,})/g, ': "BigInt $1"'), (_, value) =>
  typeof value === 'string' && value.startsWith('BigInt ') ? BigInt(value.slice(7)) : value,
);
const result = { lookups: 0 };

function toNode(options) {
  const entries = Object.entries(options).map(([name, value]) => {
    const camel = name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
    return DURATIONS.test(name) ? [`${camel}Ms`, value === null ? null : value * 1000] : [camel, value];
  });
  return Object.fromEntries(entries);
}

function toSnake(record) {
  const entries = Object.entries(record).map(([name, value]) => {
    const snake = name.replace(/Ms$/, '').replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
    if (name === 'attempts') return [name, value.map(toSnake)];
    return [snake, name.endsWith('Ms') && value !== null ? value / 1000 : value];
  });
  return Object.fromEntries(entries);
}

async function reconcile() {
  const answer = job.reconcile.slice(0, ++result.lookups).at(-1);
  if (answer === 'throw') throw new Error('the look-up failed');
  return ANSWERS[answer];
}

function call(client) {
  const options = { ...toNode(job.call_options), reconcile: job.reconcile ? reconcile : undefined };
  if (!job.http) return client.execute(job.query, job.variables, options);
  const { method, path, ...rest } = job.http;
  return client.http(method, path, { ...rest, ...options });
}

async function paginate(client) {
  const pages = client.paginate(job.query, job.variables, toNode(job.call_options));
  result.results = [];
  try {
    for await (const node of pages) result.results.push(node);
  } finally {
    result.cursor = pages.cursor;
  }
}

function described(error) {
  console.error(inspect(error, { depth: 9 }));
  const category = error.name.replace('Error', '').replace('InDoubt', 'in_doubt').toLowerCase();
  return toSnake({ ...error, headers: error.headers, body: String(error.body), message: error.message, category });
}

async function batch(client) {
  const items = job.batch.map((item) => (item?.constructor === Object ? toNode(item) : item));
  const results = await client.batch(items, toNode(job.call_options));
  return results.map((item) => (item instanceof SteadycallError ? { error: described(item) } : { data: item }));
}

for (const name of ['attempt:failed', 'call:held']) {
  subscribe(`steadycall:${name}`, ({ message }) => console.error(message));
}
try {
  const tokens = job.options.api_key;
  if (Array.isArray(tokens))
    job.options.api_key = async () =>
      tokens
        .slice(0, ++result.lookups)
        .at(-1)
        .toString();
  const client = new Client(job.endpoint, toNode(job.options));
  console.error(inspect(client, { showHidden: true, depth: 9 }));
  for (const [calls, pause] of job.bursts) {
    for (let made = 0; made < calls; made++) await call(client);
    await sleep(pause * 1000);
  }
  const write = job.journal === 'enqueue' ? [job.query, job.variables] : [];
  if (job.journal) result.response = toSnake(await client.journal[job.journal](...write, toNode(job.call_options)));
  else if (job.paginate) await paginate(client);
  else if (job.batch === null) result.response = toSnake({ ...(await call(client)), body: null });
  else result.results = await batch(client);
} catch (error) {
  if (!(error instanceof SteadycallError)) throw error;
  result.error = described(error);
}
const text = JSON.stringify(result, (_, value) => (typeof value === 'bigint' ? `BigInt ${value}` : value));
console.log(text.replace(/"BigInt (-?\d+)"/g, '$1'));
