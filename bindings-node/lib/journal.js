'use strict';
// `client.journal`: writes that are recorded now, and delivered by a worker.

const { finish } = require('./calling.js');
const { document, encode, encodeOptions, text } = require('./encode.js');
const { engine, orThrow, take } = require('./engine.js');
const { fromRecord } = require('./records.js');
const { watch } = require('./signals.js');

/**
 * @param {import('./native.js').Service} service
 * @param {(options: any) => [import('./calling.js').Hooks, string | undefined]} part
 * @returns {import('./index.js').Journal}
 */
function journalOf(service, part) {
  /** @type {(query: unknown, variables: unknown, options: object) => Parameters<typeof engine.enqueue>} */
  const write = (query, variables, options) => [
    service,
    document(query),
    encode('variables', variables),
    encodeOptions({ ...options }),
  ];
  return {
    async enqueue(query, variables, options) {
      return fromRecord(await finish(orThrow(engine.enqueue(...write(query, variables, options))), {}, false));
    },
    insert(query, variables, options) {
      orThrow(engine.insert(...write(query, variables, options)));
      return take();
    },
    async get(operationId) {
      const record = await finish(orThrow(engine.entry(service, text('operationId', operationId))), {}, false);
      return record && fromRecord(record);
    },
    async drain(options) {
      const [{ signal, ...hooks }, rest] = part(options);
      signal?.throwIfAborted();
      const ticket = orThrow(engine.drain(service, rest));
      const unwatch = signal && watch(signal, () => engine.windDown(ticket));
      return fromRecord(await finish(ticket, hooks, false).finally(unwatch));
    },
  };
}

module.exports = { journalOf };
