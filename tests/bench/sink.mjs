// Reads each request whole, and answers with a page of the list in FILE: node sink.mjs FILE PORT

import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';

const nodes = readFileSync(process.argv[2]);
let cursor = 0;
createServer((request, response) => {
  request.resume().on('end', () => {
    const info = JSON.stringify({ hasNextPage: ++cursor % Number(request.url.slice(1)) !== 0, endCursor: `${cursor}` });
    const body = Buffer.concat([
      Buffer.from('{"data":{"orders":{"nodes":'),
      nodes,
      Buffer.from(`,"pageInfo":${info}}}}`),
    ]);
    response.writeHead(200, { 'content-type': 'application/json', 'content-length': body.length }).end(body);
  });
}).listen(Number(process.argv[3]), '127.0.0.1');
