// A tiny shop on Apollo Server or GraphQL Yoga: node shop.mjs apollo|yoga PORT

import { createServer } from 'node:http';

const [kind, port] = process.argv.slice(2);
const orders = [];
const typeDefs = `
  type Query { count(reference: String!): Int! }
  type Mutation { createOrder(reference: String!): String!, explode: String }
`;
const resolvers = {
  Query: { count: (_, { reference }) => orders.filter((order) => order === reference).length },
  Mutation: {
    createOrder: (_, { reference }) => orders[orders.push(reference) - 1],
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
