// A tiny shop on Apollo Server or GraphQL Yoga: node shop.mjs apollo|yoga PORT

import { createHash } from 'node:crypto';
import { createServer } from 'node:http';

const [kind, port] = process.argv.slice(2);
const orders = [];
const typeDefs = `
  type Query { count(reference: String!): Int! }
  scalar File
  type Mutation { createOrder(reference: String!): String!, explode: String, attach(files: [File!]!): [String!]! }
`;
const resolvers = {
  Query: { count: (_, { reference }) => orders.filter((order) => order === reference).length },
  Mutation: {
    createOrder: (_, { reference }) => orders[orders.push(reference) - 1],
    attach: (_, { files }) =>
      files.map(async (file) => {
        const digest = createHash('sha256').update(Buffer.from(await file.arrayBuffer()));
        return `${file.name} ${file.type} ${digest.digest('hex')}`;
      }),
    explode: () => {
      throw new Error('boom');
    },
  },
};

if (kind === 'apollo') {
  const { ApolloServer } = await import('@apollo/server');
  const { startStandaloneServer } = await import('@apollo/server/standalone');
  const listen = { host: '127.0.0.1', port: Number(port) };
  await startStandaloneServer(new ApolloServer({ typeDefs, resolvers }), { listen });
} else {
  const { createSchema, createYoga } = await import('graphql-yoga');
  const yoga = createYoga({ schema: createSchema({ typeDefs, resolvers }), logging: false });
  createServer(yoga).listen(Number(port), '127.0.0.1');
}
