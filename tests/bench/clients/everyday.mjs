// Pages through a list, or uploads a file, and prints the count and the seconds.

import { openAsBlob } from 'node:fs';

const [name, url, query, file] = process.argv.slice(2);
let upload;
let nodes;
if (name === 'steadycall') {
  const client = new (await import('steadycall')).Client(url);
  upload = () => client.request(query, null, { files: { file } });
  nodes = () => client.paginate(query);
} else {
  const client = new (await import('graphql-request')).GraphQLClient(url);
  // graphql-request has no uploads, so its users fall back on fetch.
  upload = async () => {
    const body = new FormData();
    body.set('operations', JSON.stringify({ query, variables: { file: null } }));
    body.set('map', '{"0":["variables.file"]}');
    body.set('0', await openAsBlob(file));
    return (await (await fetch(url, { method: 'POST', body })).json()).data;
  };
  nodes = async function* () {
    for (let info = { hasNextPage: true }; info.hasNextPage;) {
      const { orders } = await client.request(query, { after: info.endCursor });
      yield* orders.nodes;
      info = orders.pageInfo;
    }
  };
}

const began = performance.now();
let count = 0;
if (file) count = Object.keys(await upload()).length;
else for await (const _ of nodes()) count++;
console.log(count, (performance.now() - began) / 1000);
