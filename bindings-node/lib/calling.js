'use strict';
// Does what each of a call's steps asks. It decides nothing.

const { channel } = require('node:diagnostics_channel');
const { encode } = require('./encode.js');
const { engine, take, wait, wake } = require('./engine.js');
const { errorFrom } = require('./errors.js');
const { attemptFrom, fromRecord } = require('./records.js');

/**
 * @typedef {Pick<import('./index.js').CallOptions, 'onAttempt' | 'reconcile' | 'signal'>} CallHooks
 * @typedef {CallHooks & { apiKey?: () => unknown }} Hooks
 * @typedef {ReturnType<typeof import('./tracing.js').start>} Trace
 */

// `src/lib.rs` and `src/token.rs` have the same numbers.
const [DONE, WAIT, FAILED, RECONCILE, TOKEN] = [0, 1, 2, 3, 7];
const OPENTELEMETRY = Symbol.for('opentelemetry.js.api.1');

const failures = channel('steadycall:attempt:failed');
const holds = channel('steadycall:call:held');

/**
 * @param {number} ticket
 * @param {Hooks} hooks
 * @param {boolean} detailed Whether to give the whole response, or only its data.
 * @returns {Promise<any>}
 */
async function finish(ticket, { onAttempt, reconcile, signal, apiKey }, detailed) {
  /** @type {Error | undefined} */
  let aborted;
  let cause;
  let found;
  const abort = () => {
    // At once, so that nothing leaves after `abort()` returns.
    engine.cancel(ticket);
    aborted = errorFrom(take(), signal?.reason);
    wake(ticket);
  };
  const unwatch = signal && require('./signals.js').watch(signal, abort);
  const trace = startTrace(ticket);
  try {
    if (signal?.aborted) abort();
    while (!aborted) {
      const step = engine.step(ticket);
      if (step === WAIT) {
        await wait(ticket);
      } else if (step === DONE) {
        const given = take();
        const data = found ?? given;
        if (onAttempt || trace) engine.successfulAttempt(ticket);
        const attempt = take();
        const result = detailed ? response(ticket, data) : data;
        unwatch?.();
        if (attempt) observe(onAttempt, trace, attemptFrom(attempt));
        trace?.end();
        return result;
      } else if (step === FAILED) {
        reportFailure(onAttempt, trace);
      } else if (step === TOKEN) {
        fetchToken(ticket, apiKey, (error) => (cause = error));
      } else if (step === RECONCILE) {
        /** @type {any} */
        let answer;
        const woken = wait(ticket);
        Promise.resolve()
          .then(reconcile)
          .then(
            (given) => (answer = given),
            (error) => (cause = error),
          )
          .then(() => wake(ticket));
        await woken;
        if (aborted) break;
        const result = answer?.found;
        if (engine.lookedUp(ticket, result != null, encodeIfPossible(result), answer?.absent === true)) found = result;
      } else {
        throw errorFrom(take(), cause, engine.takeErrorBody());
      }
    }
    throw aborted;
  } catch (error) {
    trace?.end(error);
    throw error;
  } finally {
    unwatch?.();
    engine.release(ticket);
  }
}

/**
 * @param {number} ticket
 * @param {unknown} data
 */
function response(ticket, data) {
  const body = engine.response(ticket);
  return { ...fromRecord(take()), data, body };
}

/** @param {unknown} result */
function encodeIfPossible(result) {
  try {
    return encode('result', result);
  } catch {
    return undefined;
  }
}

/**
 * @param {number} ticket
 * @param {string} [name]
 * @returns {Trace}
 */
function startTrace(ticket, name) {
  const api = Reflect.get(globalThis, OPENTELEMETRY);
  return api?.trace && require('./tracing.js').start(api, ticket, name);
}

/**
 * The core wakes whoever waits for the token.
 * @param {number} ticket
 * @param {Hooks['apiKey']} apiKey
 * @param {(error: unknown) => unknown} [threw]
 */
async function fetchToken(ticket, apiKey, threw) {
  try {
    const token = await Promise.resolve().then(apiKey);
    engine.token(ticket, typeof token === 'string' ? token : undefined, `it gave a ${typeof token}`);
  } catch (error) {
    threw?.(error);
    engine.token(ticket, undefined, 'it threw');
  }
}

/**
 * @param {Hooks['onAttempt']} hook
 * @param {Trace} trace
 */
function reportFailure(hook, trace) {
  const attempt = attemptFrom(take());
  if (attempt.number > 0 || attempt.kind) {
    failures.publish(attempt);
    observe(hook, trace, attempt);
  } else if (attempt.code === 'held') {
    holds.publish({ message: attempt.message });
  } else {
    process.emitWarning(attempt.message, 'SteadycallWarning');
  }
}

/**
 * A hook that throws must not cost the caller a result. Its text could quote variables.
 * @param {Hooks['onAttempt']} hook
 * @param {Trace} trace
 * @param {import('./index.js').Attempt} attempt
 */
async function observe(hook, trace, attempt) {
  try {
    trace?.add(attempt);
    await hook?.(attempt);
  } catch {
    process.emitWarning('onAttempt threw; the call goes on', 'SteadycallWarning');
  }
}

module.exports = { TOKEN, fetchToken, finish, observe, reportFailure, startTrace };
