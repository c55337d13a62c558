'use strict';
// The addon, and the two ways that it reaches JavaScript: giving values, and waking calls.

const { errorFrom } = require('./errors.js');

/** @type {typeof import('./native.js')} */
const { Engine } = loadAddon();

function loadAddon() {
  try {
    // @ts-expect-error The type checker cannot read a binary.
    return require('../steadycall.node');
  } catch (cause) {
    const platform = `${process.platform}-${process.arch}`;
    throw new Error(
      `steadycall.node is missing, or was not built for ${platform}. Install the package on this platform, and keep it out of bundles.`,
      { cause },
    );
  }
}

/** @type {unknown} */
let given;

/**
 * @param {string} text
 * @param {string | null} mark What the strings that stand for long integers begin with.
 */
function parse(text, mark) {
  try {
    given = mark === null ? JSON.parse(text) : restoreIntegers(JSON.parse(text), mark);
    return true;
  } catch {
    return false;
  }
}

/**
 * @param {any} value
 * @param {string} mark
 * @returns {unknown}
 */
function restoreIntegers(value, mark) {
  if (typeof value === 'string' && value.startsWith(mark)) {
    const digits = value.slice(mark.length);
    return Number.isSafeInteger(Number(digits)) ? Number(digits) : BigInt(digits);
  }
  if (typeof value === 'object' && value !== null) {
    for (const key of Array.isArray(value) ? value.keys() : Object.keys(value)) {
      value[key] = restoreIntegers(value[key], mark);
    }
  }
  return value;
}

/** @returns {any} The value or record that the engine last gave. */
function take() {
  const value = given;
  given = undefined;
  return value;
}

/**
 * @template T
 * @param {T | null} result
 * @returns {T}
 */
function orThrow(result) {
  if (result === null) throw errorFrom(take());
  return result;
}

/** @type {Map<number, () => void>} */
const waiting = new Map();
/** @type {NodeJS.Timeout | undefined} Holds the process open while calls wait. */
let keepAlive;

/**
 * @param {number} ticket
 * @returns {Promise<void>}
 */
function wait(ticket) {
  keepAlive ??= setInterval(() => {}, 2 ** 30);
  if (waiting.size === 0) keepAlive.ref();
  return new Promise((resolve) => waiting.set(ticket, resolve));
}

/** @param {number} ticket */
function wake(ticket) {
  waiting.get(ticket)?.();
  waiting.delete(ticket);
  if (waiting.size === 0) keepAlive?.unref();
}

const engine = new Engine(parse, () => engine.takeReady().forEach(wake));

module.exports = { engine, take, orThrow, wait, wake };
