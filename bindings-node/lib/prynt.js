'use strict';
// Prynt's sample client, under its own names.

const { Client } = require('./client.js');
const { engine, orThrow } = require('./engine.js');
const { SteadycallError: PryntApiError } = require('./errors.js');

/** @param {{ query: string, variables?: object, idempotencyKey?: string }} request */
async function pryntRequest({ query, variables, idempotencyKey }) {
  const { PRYNT_ENDPOINT = '', PRYNT_API_KEY = '' } = process.env;
  const [endpoint, apiKey] = orThrow(engine.pryntEnvironment({ PRYNT_ENDPOINT, PRYNT_API_KEY }));
  return new Client(endpoint, { apiKey, profile: 'prynt' }).request(query, variables, { idempotencyKey });
}

module.exports = { pryntRequest, PryntApiError };
