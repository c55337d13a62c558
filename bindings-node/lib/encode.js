'use strict';
// JavaScript values to JSON, refusing what `JSON.stringify` would change without a word.

const { InputError } = require('./errors.js');

const MAX_DEPTH = 512;
const SHOWN_STEPS = 8;
// With the u flag a whole pair is one character, and does not match. `\p{…}` would slow the import.
const LONE_SURROGATE = /[\ud800-\udfff]/u;

/**
 * @param {string} root What an error calls the value.
 * @param {unknown} value
 * @returns {string | undefined}
 */
function encode(root, value) {
  if (value === undefined) return undefined;
  if (isPlain(value, 0)) {
    const text = JSON.stringify(value);
    // Only half a surrogate pair is written as such an escape.
    if (!text.includes('\\ud')) return text;
  }
  return write(value, [root]);
}

/**
 * Whether `JSON.stringify` is sure to get this right.
 * @param {any} value
 * @param {number} depth
 * @returns {boolean}
 */
function isPlain(value, depth) {
  if (typeof value === 'string' || typeof value === 'boolean') return true;
  if (typeof value === 'number') return Number.isFinite(value);
  if (value === null || value === undefined) return true;
  if (typeof value !== 'object' || depth >= MAX_DEPTH) return false;
  if (Array.isArray(value)) {
    for (let index = 0; index < value.length; index++) {
      if (!isPlain(value[index], depth + 1)) return false;
    }
    return true;
  }
  const prototype = Object.getPrototypeOf(value);
  if (prototype === Date.prototype) return !Number.isNaN(value.getTime());
  if (prototype !== Object.prototype && prototype !== null) return false;
  for (const key in value) {
    if (!isPlain(value[key], depth + 1)) return false;
  }
  return true;
}

/**
 * @param {any} value
 * @param {string[]} path
 * @returns {string | undefined}
 */
function write(value, path) {
  /** @param {string} reason */
  const refusal = (reason) => new InputError(`${path.slice(0, SHOWN_STEPS + 1).join('')} ${reason}`);
  if (value instanceof Date && Number.isNaN(value.getTime())) throw refusal('is an invalid date');
  if (typeof value?.toJSON === 'function' && typeof value !== 'bigint' && !ArrayBuffer.isView(value)) {
    value = value.toJSON();
  }
  const type = Object.prototype.toString.call(value).slice('[object '.length, -1);
  switch (type) {
    case 'BigInt':
      return String(value);
    case 'Number':
      if (!Number.isFinite(value.valueOf())) throw refusal('is NaN or infinite, which JSON cannot hold');
      return JSON.stringify(value);
    case 'String':
      if (LONE_SURROGATE.test(value)) throw refusal('holds text that is not valid Unicode');
      return JSON.stringify(value);
    case 'Boolean':
    case 'Null':
    case 'Undefined':
      return JSON.stringify(value);
    case 'Array':
    case 'Object':
    case 'Map':
      if (path.length > MAX_DEPTH) throw refusal(`contains itself, or is more than ${MAX_DEPTH} levels deep`);
      return type === 'Array'
        ? writeArray(value, path)
        : writeObject(type === 'Map' ? value : Object.entries(value), path);
    default:
      throw refusal(`is of type ${type}, which has no JSON form`);
  }
}

/**
 * @param {unknown} value
 * @param {string[]} path
 * @param {string} step
 */
function writeAt(value, path, step) {
  path.push(step);
  const text = write(value, path);
  path.pop();
  return text;
}

/**
 * @param {unknown[]} items
 * @param {string[]} path
 */
function writeArray(items, path) {
  return `[${Array.from(items, (item, index) => writeAt(item, path, `[${index}]`) ?? 'null').join(',')}]`;
}

/**
 * @param {Iterable<[unknown, unknown]>} entries
 * @param {string[]} path
 */
function writeObject(entries, path) {
  const members = [];
  for (const [key, value] of entries) {
    const text = writeAt(value, path, `.${String(key)}`);
    if (text !== undefined) members.push(`${write(String(key), path)}:${text}`);
  }
  return `{${members.join(',')}}`;
}

/**
 * @param {string} name
 * @param {unknown} value
 * @returns {string}
 */
function text(name, value) {
  if (typeof value === 'string' && !LONE_SURROGATE.test(value)) return value;
  throw new InputError(`${name} must be a string of valid Unicode`);
}

/** @type {WeakMap<object, string>} */
const printed = new WeakMap();

/**
 * A query's text. Whoever has a parsed document has the package that prints it.
 * @param {any} query
 */
function document(query) {
  if (query?.kind !== 'Document') return text('query', query instanceof String ? String(query) : query);
  if (!printed.has(query)) printed.set(query, printer()(query));
  return text('query', printed.get(query));
}

/** @returns {(query: object) => string} */
function printer() {
  try {
    // @ts-expect-error It is an optional peer.
    return require('graphql').print;
  } catch (cause) {
    throw new InputError('query is a parsed document, and the graphql package cannot be loaded', { cause });
  }
}

/** @param {Record<string, unknown>} options */
function encodeOptions(options) {
  // A misspelt name is an error even when its value is undefined.
  for (const name in options) options[name] ??= null;
  if (options.headers && Symbol.iterator in Object(options.headers) && typeof options.headers === 'object') {
    options.headers = new Map(/** @type {Iterable<[string, string]>} */ (options.headers));
  }
  return /** @type {string} */ (encode('options', options));
}

module.exports = { document, encode, encodeOptions, text };
