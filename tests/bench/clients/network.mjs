// Runs one job of network.py, and prints its seconds: for lone calls, the mean of one.

import { ok } from 'node:assert';
import { setTimeout } from 'node:timers/promises';

const job = JSON.parse(process.argv[3]);
const { url, query } = job;
let call;
let batch;
let pages;
if (process.argv[2] === 'steadycall') {
  const client = new (await import('steadycall')).Client(url);
  call = () => client.request(query);
  batch = () => client.batch(Array(job.calls).fill({ query }), { concurrency: job.at_once });
  pages = async () => {
    const nodes = [];
    for await (const node of client.paginate(query)) nodes.push(node);
    return nodes;
  };
} else {
  const client = new (await import('graphql-request')).GraphQLClient(url);
  call = (variables) => client.request(query, variables);
  batch = async () => {
    const results = [];
    let left = job.calls;
    const lane = async () => {
      while (left-- > 0) results.push(await call());
    };
    await Promise.all(Array.from({ length: job.at_once }, lane));
    return results;
  };
  pages = async () => {
    const nodes = [];
    for (let info = { hasNextPage: true }; info.hasNextPage;) {
      const { orders } = await call({ after: info.endCursor });
      nodes.push(...orders.nodes);
      info = orders.pageInfo;
    }
    return nodes;
  };
}

async function timed(work) {
  const began = performance.now();
  const result = await work();
  return [(performance.now() - began) / 1000, result];
}

if (job.kind === 'lone') {
  let total = 0;
  for (let number = -job.warm_ups; number < job.calls; number++) {
    await setTimeout(job.pause * 1000);
    const [took] = await timed(call);
    if (number >= 0) total += took;
  }
  console.log(String(total / job.calls));
} else {
  const [took, results] = await timed(job.kind === 'batch' ? batch : pages);
  ok(results.length >= 400 && !results.some((result) => result instanceof Error));
  console.log(String(took));
}
