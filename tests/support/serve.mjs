import { once } from 'node:events';
import { createServer } from 'node:http';

export const WRITE = 'mutation { createOrder { id } }';

/** Serves `answer(response, body, count)` for the length of a test. By default, a success. */
export async function serve(test, answer = (response) => response.end('{"data":{"ok":true}}')) {
  const arrivals = [];
  const server = createServer(async (request, response) => {
    const chunks = [];
    for await (const chunk of request) chunks.push(chunk);
    const body = Buffer.concat(chunks).toString();
    arrivals.push({ headers: request.headers, body });
    server.emit('arrival');
    answer(response, body, arrivals.length);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  test.after(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}/`, arrivals, arrival: () => once(server, 'arrival') };
}
