'use strict';
// One listener for each AbortSignal, however many calls share it, and none once they end.

/** @type {WeakMap<EventTarget, Set<() => void>>} */
const callbacksOf = new WeakMap();

/** @this {EventTarget} */
function onAbort() {
  for (const callback of callbacksOf.get(this) ?? []) callback();
}

/**
 * @param {AbortSignal} signal
 * @param {() => void} callback
 * @returns {() => void} Stops watching.
 */
function watch(signal, callback) {
  const callbacks = callbacksOf.get(signal) ?? new Set();
  if (callbacks.size === 0) {
    callbacksOf.set(signal, callbacks);
    signal.addEventListener('abort', onAbort);
  }
  callbacks.add(callback);
  return () => {
    callbacks.delete(callback);
    if (callbacks.size === 0) signal.removeEventListener('abort', onAbort);
  };
}

module.exports = { watch };
