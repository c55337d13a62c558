'use strict';
// One class for each thing that a caller does about a failure.

const { fromRecord } = require('./records.js');

class SteadycallError extends Error {
  kind = 'input';
  code = null;
  subCode = null;
  params = null;
  requestId = null;
  status = null;
  /** @type {unknown[]} */
  errors = [];
  data = null;
  outcome = null;
  /** @type {unknown[]} */
  attempts = [];
  idempotencyKey = null;
  retryAfterMs = null;
  safeToRepeat = true;

  /** @param {ConstructorParameters<typeof Error>} parameters */
  constructor(...parameters) {
    super(...parameters);
    // Not enumerable, so that logging the error does not log the whole reply.
    Object.defineProperties(this, {
      headers: { value: {}, writable: true },
      body: { value: Buffer.alloc(0), writable: true },
    });
  }
}
class InputError extends SteadycallError {}
class RefusedError extends SteadycallError {}
class UnavailableError extends SteadycallError {}
class InDoubtError extends SteadycallError {}

const classes = { SteadycallError, InputError, RefusedError, UnavailableError, InDoubtError };
for (const [name, type] of Object.entries(classes)) type.prototype.name = name;

/** @type {Record<string, typeof SteadycallError>} */
const BY_CATEGORY = {
  input: InputError,
  refused: RefusedError,
  unavailable: UnavailableError,
  in_doubt: InDoubtError,
};

/**
 * @param {Record<string, any>} record
 * @param {unknown} [cause]
 */
function errorFrom({ category, message, ...record }, cause) {
  const error = new BY_CATEGORY[category](message, cause === undefined ? {} : { cause });
  // The name by which JavaScript code knows a cancellation.
  if (record.kind === 'cancelled') error.name = 'AbortError';
  return Object.assign(error, fromRecord(record));
}

module.exports = { ...classes, errorFrom };
