// A TCP relay on loopback that adds a round trip: node delay.mjs PORT UPSTREAM_PORT MILLISECONDS
import { connect, createServer } from 'node:net';

const [port, upstream, delay] = process.argv.slice(2).map(Number);

createServer({ noDelay: true }, (client) => {
  const server = connect({ port: upstream, host: '127.0.0.1', noDelay: true });
  // Timers have whole milliseconds, so the delay is rounded up.
  client.on('data', (data) => setTimeout(() => server.write(data), Math.ceil(delay)));
  server.pipe(client);
  client.on('close', () => server.destroy()).on('error', () => {});
  server.on('close', () => client.destroy()).on('error', () => {});
}).listen(port, '127.0.0.1');
