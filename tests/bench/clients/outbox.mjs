// Works on a journal, or on pg-boss's queue, and prints the writes a second.

import { readFileSync } from 'node:fs';
import { PgBoss } from 'pg-boss';
import { Client } from 'steadycall';
import { Pool } from 'undici';

const [name, text] = process.argv.slice(2);
const job = JSON.parse(text);
const query = 'mutation Create($input: OrderInput!) { createOrder(input: $input) { id number status } }';
const orders = Array.from({ length: job.count }, (_, number) => ({
  id: `${process.pid}-${number}`,
  variables: { input: { reference: `order-${number}`, product: 'flyer', quantity: 500 } },
}));
const client = new Client(job.url, { apiKey: 'bench-token', profile: 'prynt', journal: job.journal });

const contestants = {
  async request() {
    return async () => {
      for (const { id, variables } of orders) await client.request(query, variables, { operationId: id });
    };
  },
  async drain() {
    await Promise.all(orders.map(({ id, variables }) => client.journal.enqueue(query, variables, { operationId: id })));
    return async () => {
      const { delivered } = await client.journal.drain({ concurrency: job.at_once });
      if (delivered !== job.count) throw new Error(`delivered ${delivered}`);
    };
  },
  // Its fastest way: batches fetched without a pause, and each result stored as ours is.
  async 'pg-boss'() {
    const boss = await new PgBoss({ connectionString: job.journal, supervise: false, schedule: false }).start();
    await boss.createQueue('orders');
    await boss.insert(
      'orders',
      orders.map(({ id, variables }) => ({ data: { id, query, variables } })),
    );
    await boss.getDb().executeSql('ANALYZE');
    const { origin, pathname: path } = new URL(job.url);
    const pool = new Pool(origin, { connections: job.at_once, connect: { ca: readFileSync(job.ca) } });
    const send = async ({ data: { id, ...body } }) => {
      const headers = { authorization: 'Bearer bench-token', 'idempotency-key': id };
      return (await pool.request({ path, method: 'POST', headers, body: JSON.stringify(body) })).body.json();
    };
    let delivered = 0;
    const lane = async () => {
      for (;;) {
        const jobs = await boss.fetch('orders', { batchSize: job.at_once / job.lanes });
        if (jobs.length === 0) return;
        const results = await Promise.all(jobs.map(send));
        const ids = jobs.map(({ id }) => id);
        if (job.keeps_results) await Promise.all(ids.map((id, index) => boss.complete('orders', id, results[index])));
        else await boss.complete('orders', ids);
        delivered += jobs.length;
      }
    };
    return async () => {
      await Promise.all(Array.from({ length: job.lanes }, lane));
      if (delivered !== job.count) throw new Error(`delivered ${delivered}`);
    };
  },
};

const work = await contestants[name]();
const began = performance.now();
await work();
console.log((job.count * 1000) / (performance.now() - began));
process.exit();
