// An HTTP/2 server that resets its first stream with the given code, and counts what it ran.

import { readFileSync } from 'node:fs';
import { constants, createSecureServer } from 'node:http2';

const [pemFile, code, port] = process.argv.slice(2);
const pem = readFileSync(pemFile);
let streams = 0;

createSecureServer({ key: pem, cert: pem })
  .on('stream', (stream) => {
    stream.on('error', () => {});
    if (++streams === 1) return stream.close(constants[`NGHTTP2_${code}`]);
    stream.resume().respond({ ':status': 200 });
    stream.end(JSON.stringify({ data: { streams } }));
  })
  .listen(port, '127.0.0.1');
