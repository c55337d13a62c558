'use strict';
// Does what a task's events ask. It decides nothing.

const { channel } = require('node:diagnostics_channel');
const { encode, encodeOptions } = require('./encode.js');
const { engine, orThrow, take, wait, wake } = require('./engine.js');
const { InputError, errorFrom } = require('./errors.js');
const {
  ATTEMPT,
  DONE,
  FAILURE,
  NEED_ITEM,
  NEED_LOOKUP,
  NEED_TOKEN,
  NOTICE,
  START_SPAN,
  WAIT,
} = require('./protocol.js');
const { attemptFrom, fromRecord } = require('./records.js');

/**
 * @typedef {{ service: import('./native.js').Service, onAttempt?: Function, apiKey?: () => unknown }} Shared
 * @typedef {import('./index.js').CallOptions} CallOptions
 */

const OPENTELEMETRY = Symbol.for('opentelemetry.js.api.1');
const failures = channel('steadycall:attempt:failed');
const holds = channel('steadycall:call:held');
/** For a task that is handed to the caller, who may never run it. */
const abandoned = new FinalizationRegistry((/** @type {number} */ ticket) => engine.release(ticket));

/** One task, and the caller's functions. None of those can cost a call its result. */
class Driver {
  ticket = 0;
  /** @type {any} The last result: its data, or its error's record. */
  value;
  /** @type {unknown} What one of the caller's functions threw, or the reason for an abort. */
  cause;
  /** @type {unknown} */
  found;
  /** @type {InstanceType<typeof import('./tracing.js').Span> | undefined} */
  span;
  /** @type {(() => void) | undefined} Only a batch has it. */
  giveItem;

  /**
   * Takes the options that stay in JavaScript, and encodes the rest.
   * @param {Shared} client
   * @param {CallOptions | undefined} options
   */
  constructor(client, options) {
    this.client = client;
    this.onAttempt = client.onAttempt;
    if (options !== undefined) {
      const { onAttempt, reconcile, signal, ...rest } = record(options);
      if (signal && typeof signal.addEventListener !== 'function')
        throw new InputError('signal must be an AbortSignal');
      this.onAttempt = hook('onAttempt', onAttempt) ?? client.onAttempt;
      this.reconcile = hook('reconcile', reconcile);
      this.signal = signal;
      this.options = encodeOptions(rest);
    }
    this.tracing = Reflect.get(globalThis, OPENTELEMETRY);
    this.hooks = (this.reconcile ? 1 : 0) | (this.onAttempt ? 2 : 0) | (this.tracing?.trace ? 4 : 0);
  }

  /**
   * @param {number} verb
   * @param {string} text
   * @param {unknown} [variables]
   */
  start(verb, text, variables) {
    const encoded = encode('variables', variables);
    this.ticket = orThrow(engine.start(this.client.service, verb, text, encoded, this.options, this.hooks));
    return this;
  }

  releaseWhenCollected() {
    abandoned.register(this, this.ticket);
    return this;
  }

  /** @returns {(() => void) | undefined} Stops watching. */
  watchSignal() {
    const { signal, ticket } = this;
    if (!signal) return undefined;
    const stop = () => {
      // At once, so that nothing leaves after `abort()` returns.
      engine.stop(ticket);
      this.cause = signal.reason;
      wake(ticket);
    };
    if (signal.aborted) stop();
    return require('./signals.js').watch(signal, stop);
  }

  /**
   * Runs a task that has one result.
   * @param {boolean} [isDetailed] Whether to give the whole response, or only its data.
   */
  async finish(isDetailed) {
    const unwatch = this.watchSignal();
    try {
      const data = this.data(await this.run());
      if (!isDetailed) return data;
      const body = engine.response(this.ticket);
      return { ...fromRecord(take()), data, body };
    } finally {
      unwatch?.();
      engine.release(this.ticket);
    }
  }

  /** Runs until the task's next result, or its end, and gives that event. */
  async run() {
    for (;;) {
      const event = engine.next(this.ticket) ?? DONE;
      if (event === WAIT) {
        await wait(this.ticket);
      } else if (event <= DONE) {
        this.value = take();
        if (event === FAILURE) this.value.body = engine.takeErrorBody();
        if (this.hooks) this.takeReports();
        return event;
      } else if (event === NEED_TOKEN) {
        this.fetchToken(engine.takeTokenRequest());
      } else if (event === NEED_LOOKUP) {
        await this.lookUp();
      } else {
        this.handle(event);
      }
    }
  }

  /**
   * Gives the last result's data, or throws its error.
   * @param {number} event
   */
  data(event) {
    if (event === FAILURE) throw errorFrom(this.value, this.cause);
    return this.found ?? this.value;
  }

  takeReports() {
    for (let event = engine.report(this.ticket); event !== null; event = engine.report(this.ticket)) this.handle(event);
  }

  /** @param {number} event */
  handle(event) {
    const record = take();
    if (event === NEED_ITEM) this.giveItem?.();
    else if (event === ATTEMPT) this.observe(attemptFrom(record));
    else if (event === NOTICE && record.kind === 'held') holds.publish({ message: record.message });
    else if (event === NOTICE) process.emitWarning(record.message, 'SteadycallWarning');
    else if (event === START_SPAN) this.span = new (require('./tracing.js').Span)(this.tracing, record, this.ticket);
    else this.span?.handle(event, record);
  }

  /** @param {import('./index.js').Attempt} attempt */
  async observe(attempt) {
    if (attempt.kind) failures.publish(attempt);
    try {
      await this.onAttempt?.call(undefined, attempt);
    } catch {
      // Its text could quote variables.
      process.emitWarning('onAttempt threw; the call goes on', 'SteadycallWarning');
    }
  }

  /** An abort ends the wait for its answer. */
  async lookUp() {
    /** @type {any} */
    let answer;
    const woken = wait(this.ticket);
    Promise.resolve()
      .then(this.reconcile)
      .then((/** @type {any} */ given) => (answer = { found: ifValue(given?.found), absent: given?.absent }))
      .catch((error) => (this.cause = error))
      .then(() => wake(this.ticket));
    await woken;
    const result = answer?.found;
    const isFound = engine.replyLookup(this.ticket, result != null, encodeIfPossible(result), answer?.absent === true);
    if (isFound) this.found = result;
  }

  /**
   * The core wakes whoever waits for the token.
   * @param {import('./native.js').TokenRequest} request
   */
  async fetchToken(request) {
    try {
      const token = await Promise.resolve().then(this.client.apiKey);
      engine.replyToken(request, typeof token === 'string' ? token : undefined, `it gave a ${typeof token}`);
    } catch (error) {
      this.cause = error;
      engine.replyToken(request, undefined, 'it threw');
    }
  }
}

/**
 * A look-up that was never called, or never awaited, has found nothing yet.
 * @param {any} result
 */
function ifValue(result) {
  return typeof result === 'function' || typeof result?.then === 'function' ? undefined : result;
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

module.exports = { Driver, hook, record };
