// One Node client. For each line of input it works that many seconds, and prints its count.

import { deepStrictEqual } from 'node:assert';
import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

const query = 'query Order($id: ID!) { order(id: $id) { id number status customer { name email } } }';
const variables = { id: 'ord_1001' };
const headers = { authorization: 'Bearer bench-token', 'content-type': 'application/json' };
const job = JSON.parse(process.argv[3]);
const expected = () => JSON.parse(readFileSync(job.file, 'utf8')).data;

const clients = {
  async steadycall() {
    const { Client } = await import('steadycall');
    const client = new Client(job.url, { apiKey: 'bench-token' });
    return () => client.request(query, variables);
  },
  async 'graphql-request'() {
    const { GraphQLClient } = await import('graphql-request');
    const client = new GraphQLClient(job.url, { headers });
    return () => client.request(query, variables);
  },
  async undici() {
    const { Pool } = await import('undici');
    const { origin, pathname: path } = new URL(job.url);
    const pool = new Pool(origin, { connections: job.at_once });
    return async () => {
      const { body } = await pool.request({
        path,
        method: 'POST',
        headers,
        body: JSON.stringify({ query, variables }),
      });
      return JSON.parse(await body.text()).data;
    };
  },
  // An empty key is refused only after the whole body has been built.
  async encode() {
    const { Client } = await import('steadycall');
    const [client, large] = [new Client(job.url), expected()];
    const refused = (error) => error.message.includes('idempotencyKey') && large;
    return () => client.request(query, large, { idempotencyKey: '' }).catch(refused);
  },
  async 'stock-encode'() {
    const large = expected();
    return () => JSON.stringify(large) && large;
  },
};

const call = await clients[process.argv[2]]();
if (job.check ?? true) deepStrictEqual(await call(), expected());
for await (const line of createInterface({ input: process.stdin })) {
  const began = performance.now();
  const until = began + Number(line) * 1000;
  let count = 0;
  const lane = async () => {
    for (; performance.now() < until; count++) await call();
  };
  await Promise.all(Array.from({ length: job.at_once }, lane));
  console.log(count, (performance.now() - began) / 1000);
}
