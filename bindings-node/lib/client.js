'use strict';

const { finish } = require('./calling.js');
const { document, encode, encodeOptions, text } = require('./encode.js');
const { engine, orThrow } = require('./engine.js');
const { InputError } = require('./errors.js');

/** @typedef {import('./index.js').CallOptions} CallOptions */

class Client {
  #service;
  #hooks;
  #endpoint;

  /**
   * @param {string | URL} endpoint
   * @param {import('./index.js').ClientOptions} [options]
   */
  constructor(endpoint, options) {
    const { onAttempt, ...rest } = record(options);
    const apiKey = typeof rest.apiKey === 'function' ? rest.apiKey : undefined;
    if (apiKey) rest.apiKey = null;
    this.#hooks = { onAttempt: hook('onAttempt', onAttempt), apiKey };
    this.#endpoint = text('endpoint', endpoint instanceof URL ? endpoint.href : endpoint);
    this.#service = orThrow(
      engine.service(this.#endpoint, encodeOptions(rest), process.env.NODE_EXTRA_CA_CERTS, !!apiKey),
    );
  }

  /**
   * @param {unknown} query
   * @param {unknown} [variables]
   * @param {CallOptions} [options]
   */
  request(query, variables, options) {
    return this.#graphql(query, variables, options, false);
  }

  /**
   * @param {unknown} query
   * @param {unknown} [variables]
   * @param {CallOptions} [options]
   */
  execute(query, variables, options) {
    return this.#graphql(query, variables, options, true);
  }

  /**
   * @param {string} method
   * @param {string} path
   * @param {import('./index.js').HttpOptions} [options]
   */
  async http(method, path, options) {
    const { query, json, body, ...others } = record(options);
    const [hooks, rest] = this.#part(others);
    const request = {
      method: text('method', method),
      path: text('path', path),
      query: encode('query', query),
      json: encode('json', json),
      body: body === undefined || body instanceof Uint8Array ? body : Buffer.from(text('body', body)),
    };
    return finish(orThrow(engine.http(this.#service, request, rest, 'reconcile' in hooks)), hooks, true);
  }

  /**
   * @param {any} items
   * @param {import('./index.js').BatchOptions} [options]
   */
  batch(items, options) {
    const [hooks, rest] = this.#partOf('a batch', options);
    // Loaded late, for each file adds to the time of every import.
    return require('./batching.js').results(items, hooks, () => orThrow(engine.batch(this.#service, rest)));
  }

  get journal() {
    return require('./journal.js').journalOf(this.#service, (options) => this.#partOf('a drain', options));
  }

  /**
   * @param {unknown} query
   * @param {unknown} [variables]
   * @param {import('./index.js').PagesOptions} [options]
   */
  paginate(query, variables, options) {
    const [hooks, rest] = this.#partOf('paginate', options);
    const pager = orThrow(engine.pager(this.#service, document(query), encode('variables', variables), rest));
    return require('./pages.js').nodesOf(pager, hooks);
  }

  close() {
    engine.closeService(this.#service);
  }

  [Symbol.dispose ?? Symbol.for('nodejs.dispose')]() {
    this.close();
  }

  get fetch() {
    return require('./fetch.js').fetchOf(this, this.#endpoint);
  }

  /**
   * As `#part`, for what is not one call.
   * @param {string} what
   * @param {CallOptions | undefined} options
   */
  #partOf(what, options) {
    const parts = this.#part(options);
    if ('reconcile' in parts[0]) throw new InputError(`reconcile is an option of a call, not of ${what}`);
    return parts;
  }

  /**
   * @param {unknown} query
   * @param {unknown} variables
   * @param {CallOptions | undefined} options
   * @param {boolean} detailed
   */
  #graphql(query, variables, options, detailed) {
    try {
      const [hooks, rest] = this.#part(options);
      const encoded = encode('variables', variables);
      const ticket = engine.graphql(this.#service, document(query), encoded, rest, 'reconcile' in hooks);
      return finish(orThrow(ticket), hooks, detailed);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /**
   * Parts the options that stay in JavaScript from those that go to the core.
   * @param {CallOptions | undefined} options
   * @returns {[import('./calling.js').Hooks, string | undefined]}
   */
  #part(options) {
    if (options === undefined) return [this.#hooks, undefined];
    const { onAttempt, reconcile, signal, ...rest } = record(options);
    if (signal && typeof signal.addEventListener !== 'function') {
      throw new InputError('signal must be an AbortSignal');
    }
    const hooks = {
      onAttempt: hook('onAttempt', onAttempt) ?? this.#hooks.onAttempt,
      signal,
      apiKey: this.#hooks.apiKey,
    };
    return [hook('reconcile', reconcile) ? { ...hooks, reconcile } : hooks, encodeOptions(rest)];
  }
}

/**
 * @template {object} T
 * @param {T | undefined} options
 * @returns {Partial<T>}
 */
function record(options) {
  if (typeof (options ?? {}) !== 'object') throw new InputError('options must be an object');
  return options ?? {};
}

/**
 * @template T
 * @param {string} name
 * @param {T} value
 */
function hook(name, value) {
  if (value != null && typeof value !== 'function') throw new InputError(`${name} must be a function`);
  return value;
}

module.exports = { Client };
