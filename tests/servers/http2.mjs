// An HTTP/2 server that counts its streams and connections. It may reset its first stream with a
// given code, and close connections that have been idle for some milliseconds.

import { readFileSync } from 'node:fs';
import { constants, createSecureServer } from 'node:http2';

const [pemFile, code, port, idle = 0] = process.argv.slice(2);
const pem = readFileSync(pemFile);
let streams = 0;
let connections = 0;

createSecureServer({ key: pem, cert: pem, settings: { maxConcurrentStreams: 100 } })
  .on('session', (session) => {
    connections++;
    session.setTimeout(Number(idle), () => session.close());
  })
  .on('stream', (stream) => {
    stream.on('error', () => {});
    if (++streams === 1 && code !== 'NONE') return stream.close(constants[`NGHTTP2_${code}`]);
    stream.resume().respond({ ':status': 200 });
    stream.end(JSON.stringify({ data: { streams, connections } }));
  })
  .listen(port, '127.0.0.1');
