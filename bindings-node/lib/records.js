'use strict';
// The core's records under JavaScript's names: camelCase, and durations in milliseconds.

const { DURATIONS } = require('./protocol.js');

/**
 * @param {Record<string, any>} record
 * @returns {any}
 */
function fromRecord(record) {
  /** @type {Record<string, unknown>} */
  const fields = {};
  for (const [name, value] of Object.entries(record)) {
    const camel = name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
    if (DURATIONS.has(name)) fields[`${camel}Ms`] = value === null ? null : value * 1000;
    else fields[camel] = name === 'attempts' ? value.map(attemptFrom) : value;
  }
  return fields;
}

/**
 * @param {Record<string, any>} record
 * @returns {import('./index.js').Attempt}
 */
function attemptFrom(record) {
  return Object.freeze(fromRecord(record));
}

module.exports = { fromRecord, attemptFrom };
