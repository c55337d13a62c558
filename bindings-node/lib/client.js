'use strict';

const { Driver, hook, record } = require('./driver.js');
const { document, encode, encodeOptions, text } = require('./encode.js');
const { engine, orThrow } = require('./engine.js');
const { BATCH, PAGINATE, REQUEST } = require('./protocol.js');

/** @typedef {import('./index.js').CallOptions} CallOptions */

class Client {
  /** @type {import('./driver.js').Shared} */
  #shared;
  #endpoint;

  /**
   * @param {string | URL} endpoint
   * @param {import('./index.js').ClientOptions} [options]
   */
  constructor(endpoint, options) {
    const { onAttempt, ...rest } = record(options);
    const apiKey = typeof rest.apiKey === 'function' ? rest.apiKey : undefined;
    if (apiKey) rest.apiKey = null;
    this.#endpoint = text('endpoint', endpoint instanceof URL ? endpoint.href : endpoint);
    const service = engine.service(this.#endpoint, encodeOptions(rest), process.env.NODE_EXTRA_CA_CERTS, !!apiKey);
    this.#shared = { service: orThrow(service), onAttempt: hook('onAttempt', onAttempt), apiKey };
  }

  /** @type {(query: unknown, variables?: unknown, options?: CallOptions) => Promise<unknown>} */
  request(query, variables, options) {
    return this.#graphql(query, variables, options, false);
  }

  /** @type {(query: unknown, variables?: unknown, options?: CallOptions) => Promise<any>} */
  execute(query, variables, options) {
    return this.#graphql(query, variables, options, true);
  }

  /** @type {(method: string, path: string, options?: import('./index.js').HttpOptions) => Promise<any>} */
  async http(method, path, options) {
    const { query, json, body, ...others } = record(options);
    const driver = new Driver(this.#shared, others);
    const request = {
      method: text('method', method),
      path: text('path', path),
      query: encode('query', query),
      json: encode('json', json),
      body: body === undefined || body instanceof Uint8Array ? body : Buffer.from(text('body', body)),
    };
    driver.ticket = orThrow(engine.http(this.#shared.service, request, driver.options, driver.hooks));
    return driver.finish(true);
  }

  /** @type {(items: any, options?: import('./index.js').BatchOptions) => unknown} */
  batch(items, options) {
    const driver = new Driver(this.#shared, options).start(BATCH, '').releaseWhenCollected();
    // Loaded late, because each file adds to the time of every import.
    return require('./batching.js').results(driver, items);
  }

  /** @type {(query: unknown, variables?: unknown, options?: import('./index.js').PagesOptions) => unknown} */
  paginate(query, variables, options) {
    const driver = new Driver(this.#shared, options).start(PAGINATE, document(query), variables);
    return require('./pages.js').nodesOf(driver.releaseWhenCollected());
  }

  get journal() {
    return require('./journal.js').journalOf(this.#shared);
  }

  get fetch() {
    return require('./fetch.js').fetchOf(this, this.#endpoint);
  }

  close() {
    engine.closeService(this.#shared.service);
  }

  [Symbol.dispose]() {
    this.close();
  }

  /** @type {(query: unknown, variables: unknown, options: CallOptions | undefined, isDetailed: boolean) => Promise<any>} */
  #graphql(query, variables, options, isDetailed) {
    try {
      return new Driver(this.#shared, options).start(REQUEST, document(query), variables).finish(isDetailed);
    } catch (error) {
      return Promise.reject(error);
    }
  }
}

module.exports = { Client };
