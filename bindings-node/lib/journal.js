'use strict';
// `client.journal`: writes that are recorded now, and delivered by a worker.

const { Driver } = require('./driver.js');
const { document, text } = require('./encode.js');
const { engine, take } = require('./engine.js');
const { DRAIN, ENQUEUE, GET, INSERT } = require('./protocol.js');
const { fromRecord } = require('./records.js');

/**
 * @param {import('./driver.js').Shared} client
 * @returns {import('./index.js').Journal}
 */
function journalOf(client) {
  /** @param {any} options */
  const driver = (options) => new Driver(client, options ?? {});
  return {
    async enqueue(query, variables, /** @type {any} */ options) {
      options?.signal?.throwIfAborted?.();
      return fromRecord(await driver(options).start(ENQUEUE, document(query), variables).finish());
    },
    insert(query, variables, options) {
      const { ticket } = driver(options).start(INSERT, document(query), variables);
      engine.next(ticket);
      engine.release(ticket);
      return take();
    },
    async get(operationId) {
      const record = await driver({}).start(GET, text('operationId', operationId)).finish();
      return record && fromRecord(record);
    },
    async drain(options) {
      options?.signal?.throwIfAborted?.();
      return fromRecord(await driver(options).start(DRAIN, '').finish());
    },
  };
}

module.exports = { journalOf };
