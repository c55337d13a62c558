// A shop that counts its writes and fails on request: node oracle.mjs apollo|yoga PORT
// The header X-Status replaces a reply's status. The body is always the engine's own.

import { createServer } from 'node:http';

const [kind, port] = process.argv.slice(2);
const writes = [];
const typeDefs = `
  type Query { count(reference: String!): Int! }
  type Order { id: String!, broken: String, strictBroken: String!, strictNull: String! }
  type Mutation {
    order(reference: String!, fail: String): Order
    strictOrder(reference: String!, fail: String): Order!
  }
`;

function explode() {
  throw new Error('boom');
}

function order(_, { reference, fail }) {
  if (fail === 'before') explode();
  writes.push(reference);
  if (fail === 'after') explode();
  return fail === 'null' ? null : { id: reference };
}

const resolvers = {
  Query: { count: (_, { reference }) => writes.filter((write) => write === reference).length },
  Order: { broken: explode, strictBroken: explode, strictNull: () => null },
  Mutation: { order, strictOrder: order },
};

if (kind === 'apollo') {
  const { ApolloServer } = await import('@apollo/server');
  const { startStandaloneServer } = await import('@apollo/server/standalone');
  const willSendResponse = ({ request, response }) => {
    response.http.status = Number(request.http.headers.get('x-status') ?? 200);
  };
  const plugins = [{ requestDidStart: () => ({ willSendResponse }) }];
  const listen = { host: '127.0.0.1', port: Number(port) };
  await startStandaloneServer(new ApolloServer({ typeDefs, resolvers, plugins }), { listen });
} else {
  const { createSchema, createYoga } = await import('graphql-yoga');
  const onResponse = ({ request, response, setResponse, fetchAPI }) => {
    const status = Number(request.headers.get('x-status') ?? 200);
    setResponse(new fetchAPI.Response(response.body, { status, headers: response.headers }));
  };
  const schema = createSchema({ typeDefs, resolvers });
  createServer(createYoga({ schema, plugins: [{ onResponse }], logging: false })).listen(Number(port), '127.0.0.1');
}
