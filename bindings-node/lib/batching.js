'use strict';
// Does what each of a batch's steps asks. It decides nothing.

const { TOKEN, fetchToken, observe, reportFailure, startTrace } = require('./calling.js');
const { document, encode, encodeOptions } = require('./encode.js');
const { engine, take, wait, wake } = require('./engine.js');
const { InputError, SteadycallError, errorFrom } = require('./errors.js');
const { attemptFrom } = require('./records.js');
const { watch } = require('./signals.js');

// `src/batch.rs` has the same numbers.
const [WAIT, FAILED, ERROR, WANTED, RESULT] = [1, 2, 4, 5, 6];

/**
 * @param {any} items
 * @param {import('./calling.js').Hooks} hooks
 * @param {() => number} begin Gives a new batch's ticket.
 */
function results(items, hooks, begin) {
  const isAsync = Symbol.asyncIterator in Object(items);
  if (typeof items === 'string' || !(isAsync || Symbol.iterator in Object(items))) {
    throw new InputError('items must be an iterable of objects');
  }
  // Only to refuse bad options now: a generator that is never started could not release it.
  engine.abandon(begin());
  const generator = drive(items, isAsync, hooks, begin);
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
 * @param {any} items
 * @param {boolean} isAsync
 * @param {import('./calling.js').Hooks} hooks
 * @param {() => number} begin
 */
async function* drive(items, isAsync, { onAttempt, signal, apiKey }, begin) {
  const source = isAsync ? items[Symbol.asyncIterator]() : items[Symbol.iterator]();
  const ticket = begin();
  const trace = startTrace(ticket, 'batch');
  /** @type {{ error: unknown } | undefined} Thrown after the results of the items before it. */
  let failure;
  /** @type {IteratorResult<any> | undefined} */
  let next;
  let asked = false;
  /** @param {unknown} error */
  const fail = (error) => {
    failure ??= { error };
    engine.end(ticket);
    wake(ticket);
  };
  const abort = () => {
    engine.stop(ticket);
    fail(signal?.reason);
  };
  const unwatch = signal && watch(signal, abort);
  try {
    if (signal?.aborted) abort();
    for (;;) {
      const step = engine.stepBatch(ticket, !asked);
      if (step === WANTED && next) {
        if (next.done) engine.end(ticket);
        else push(ticket, next.value);
        next = undefined;
      } else if (step === WANTED) {
        try {
          const coming = source.next();
          asked = isAsync;
          if (!isAsync) next = coming;
          // Results must not wait for a source that is silent.
          else
            Promise.resolve(coming).then((given) => {
              [next, asked] = [given, false];
              wake(ticket);
            }, fail);
        } catch (error) {
          fail(error);
        }
      } else if (step === WAIT) {
        await wait(ticket);
      } else if (step === FAILED) {
        reportFailure(onAttempt, trace);
      } else if (step === TOKEN) {
        fetchToken(ticket, apiKey);
      } else if (step === ERROR) {
        yield errorFrom(take(), undefined, engine.takeErrorBody());
      } else if (step === RESULT) {
        const data = take();
        if (onAttempt || trace) {
          engine.successfulAttempt(ticket);
          const attempt = take();
          if (attempt) observe(onAttempt, trace, attemptFrom(attempt));
        }
        yield data;
      } else {
        break;
      }
    }
    if (failure) throw failure.error;
  } finally {
    unwatch?.();
    trace?.end();
    for (const line of engine.abandon(ticket)) process.emitWarning(line, 'SteadycallWarning');
    // Not awaited, for a silent source would answer only after its next item.
    Promise.resolve(source.return?.()).catch(() => {});
  }
}

/**
 * @param {number} ticket
 * @param {any} item
 */
function push(ticket, item) {
  try {
    if (typeof item !== 'object' || item === null) throw new InputError('an item must be an object that holds a query');
    const { query, variables, ...options } = item;
    const rest = Object.keys(options).length > 0 ? encodeOptions(options) : undefined;
    engine.push(ticket, document(query), encode('variables', variables), rest);
  } catch (error) {
    engine.refuse(ticket, error instanceof InputError ? error.message : 'reading the item threw');
  }
}

module.exports = { results };
