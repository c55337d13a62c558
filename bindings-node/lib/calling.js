'use strict';
// Does what each of a call's steps asks. It decides nothing.

const { channel } = require('node:diagnostics_channel');
const { encode } = require('./encode.js');
const { engine, take, wait, wake } = require('./engine.js');
const { errorFrom } = require('./errors.js');
const { attemptFrom, fromRecord } = require('./records.js');
const { watch } = require('./signals.js');

/** @typedef {Pick<import('./index.js').CallOptions, 'onAttempt' | 'reconcile' | 'signal'>} Hooks */

// `src/lib.rs` has the same numbers.
const [DONE, WAIT, FAILED, RECONCILE] = [0, 1, 2, 3];

const failures = channel('steadycall:attempt:failed');

/**
 * @param {number} ticket
 * @param {Hooks} hooks
 * @param {boolean} detailed Whether to give the whole response, or only its data.
 * @returns {Promise<any>}
 */
async function finish(ticket, { onAttempt, reconcile, signal }, detailed) {
  /** @type {Error | undefined} */
  let aborted;
  let lookupError;
  let found;
  const abort = () => {
    // At once, so that nothing leaves after `abort()` returns.
    engine.cancel(ticket);
    aborted = errorFrom(take(), signal?.reason);
    wake(ticket);
  };
  const unwatch = signal && watch(signal, abort);
  try {
    if (signal?.aborted) abort();
    while (!aborted) {
      const step = engine.step(ticket);
      if (step === WAIT) {
        await wait(ticket);
      } else if (step === DONE) {
        const given = take();
        const data = found ?? given;
        if (onAttempt) engine.successfulAttempt(ticket);
        const attempt = take();
        const result = detailed ? response(ticket, data) : data;
        unwatch?.();
        if (attempt) observe(onAttempt, attemptFrom(attempt));
        return result;
      } else if (step === FAILED) {
        reportFailure(onAttempt);
      } else if (step === RECONCILE) {
        /** @type {any} */
        let answer;
        const woken = wait(ticket);
        Promise.resolve()
          .then(reconcile)
          .then(
            (given) => (answer = given),
            (error) => (lookupError = error),
          )
          .then(() => wake(ticket));
        await woken;
        if (aborted) break;
        // `{ found: null }` is a miss that somebody forgot to check.
        found = answer?.found === false ? undefined : answer?.found;
        if (found == null) engine.lookedUp(ticket, answer?.absent === true);
        else engine.found(ticket, encodeIfPossible(found));
      } else {
        throw errorFrom(take(), lookupError);
      }
    }
    throw aborted;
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

/** @param {Hooks['onAttempt']} hook */
function reportFailure(hook) {
  const attempt = attemptFrom(take());
  failures.publish(attempt);
  observe(hook, attempt);
}

/**
 * A hook that throws must not cost the caller a result. Its text could quote variables.
 * @param {Hooks['onAttempt']} hook
 * @param {import('./index.js').Attempt} attempt
 */
async function observe(hook, attempt) {
  try {
    await hook?.(attempt);
  } catch {
    process.emitWarning('onAttempt threw; the call goes on', 'SteadycallWarning');
  }
}

module.exports = { finish, observe, reportFailure };
