'use strict';
// Feeds a batch its items, and yields its results.

const { document, encode, encodeOptions } = require('./encode.js');
const { engine } = require('./engine.js');
const { InputError, SteadycallError, errorFrom } = require('./errors.js');
const { DONE, FAILURE } = require('./protocol.js');

/**
 * @param {InstanceType<typeof import('./driver.js').Driver>} driver
 * @param {any} items
 */
function results(driver, items) {
  const isAsync = Symbol.asyncIterator in Object(items);
  if (typeof items === 'string' || !(isAsync || Symbol.iterator in Object(items))) {
    throw new InputError('items must be an iterable of objects');
  }
  const generator = drive(driver, items, isAsync);
  /** @type {Promise<unknown[]> | undefined} */
  let all;
  return Object.assign(generator, {
    /**
     * Without this, `await client.batch(items)` would quietly send nothing.
     * @param {(results: unknown[]) => unknown} [resolve]
     * @param {(error: unknown) => unknown} [reject]
     */
    // biome-ignore lint/suspicious/noThenProperty: it is meant to be awaited.
    then(resolve, reject) {
      all ??= collect(generator);
      return all.then(resolve, reject);
    },
  });
}

/** @param {AsyncIterable<unknown>} generator */
async function collect(generator) {
  const all = [];
  try {
    for await (const result of generator) all.push(result);
  } catch (cause) {
    // An error of its own: the cause may be shared between batches, or be no object at all.
    const error = new SteadycallError('the batch was cut short; `results` has those of the items that began', {
      cause,
    });
    Object.assign(error, { kind: 'cancelled', safeToRepeat: false });
    throw Object.defineProperty(error, 'results', { value: all });
  }
  return all;
}

/**
 * @param {InstanceType<typeof import('./driver.js').Driver>} driver
 * @param {any} items
 * @param {boolean} isAsync
 */
async function* drive(driver, items, isAsync) {
  const { ticket, signal } = driver;
  const source = isAsync ? items[Symbol.asyncIterator]() : items[Symbol.iterator]();
  /** @type {{ error: unknown } | undefined} Thrown after the results of the items before it. */
  let failure;
  /** @param {unknown} error */
  const fail = (error) => {
    failure ??= { error };
    engine.replyNoItem(ticket, undefined);
  };
  driver.giveItem = () => {
    try {
      // Results must not wait for a source that is silent.
      if (isAsync)
        Promise.resolve(source.next())
          .then((next) => reply(ticket, next))
          .catch(fail);
      else reply(ticket, source.next());
    } catch (error) {
      fail(error);
    }
  };
  const unwatch = driver.watchSignal();
  try {
    for (let event = await driver.run(); event !== DONE; event = await driver.run()) {
      yield event === FAILURE ? errorFrom(driver.value) : driver.value;
    }
    if (failure) throw failure.error;
    if (signal?.aborted) throw signal.reason;
  } finally {
    unwatch?.();
    engine.cancel(ticket);
    driver.takeReports();
    engine.release(ticket);
    // Not awaited, because a silent source would answer only after its next item.
    Promise.resolve(source.return?.()).catch(() => {});
  }
}

/**
 * @param {number} ticket
 * @param {IteratorResult<any>} next
 */
function reply(ticket, { done, value: item }) {
  if (done) return engine.replyNoItem(ticket, undefined);
  try {
    if (typeof item !== 'object' || item === null) throw new InputError('an item must be an object that holds a query');
    const { query, variables, ...options } = item;
    const rest = Object.keys(options).length > 0 ? encodeOptions(options) : undefined;
    engine.replyItem(ticket, document(query), encode('variables', variables), rest);
  } catch (error) {
    engine.replyNoItem(ticket, error instanceof InputError ? error.message : 'reading the item threw');
  }
}

module.exports = { results };
