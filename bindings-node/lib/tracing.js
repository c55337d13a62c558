'use strict';
// OpenTelemetry spans for a call or a batch, and for each attempt. They hold no message, for a
// server's text may quote variables.

const { engine, take } = require('./engine.js');

const [CLIENT, ERROR] = [2, 2];
// Where the API keeps the active span. Reaching its globals spares users a peer dependency.
const SPAN = Symbol.for('OpenTelemetry Context Key SPAN');
/** @param {Map<symbol, unknown>} values */
const contextOf = (values) => ({
  getValue: (/** @type {symbol} */ key) => values.get(key),
  setValue: (/** @type {symbol} */ key, /** @type {unknown} */ value) => contextOf(new Map(values).set(key, value)),
  deleteValue: (/** @type {symbol} */ key) => contextOf(new Map(values).set(key, undefined)),
});

/**
 * @param {any} api
 * @param {number} ticket
 * @param {string} [name] For work that does not name itself.
 */
function start(api, ticket, name) {
  engine.span(ticket);
  const described = take() ?? (name && { name });
  if (!described) return undefined;
  const tracer = api.trace.getTracer('steadycall');
  const context = api.context?.active() ?? contextOf(new Map());
  const span = tracer.startSpan(described.name, { kind: CLIENT, attributes: described.attributes }, context);
  const { traceId, spanId, traceFlags, traceState } = span.spanContext();
  const parent = `00-${traceId}-${spanId}-${traceFlags.toString(16).padStart(2, '0')}`;
  if (/[^0]/.test(spanId)) engine.trace(ticket, parent, traceState?.serialize() ?? '');
  return {
    /** @param {import('./index.js').Attempt} attempt */
    add(attempt) {
      const attributes = {
        'steadycall.attempt': attempt.number,
        'steadycall.request_id': attempt.requestId ?? undefined,
        'http.response.status_code': attempt.status ?? undefined,
      };
      const options = { attributes, startTime: Date.now() - attempt.durationMs };
      end(tracer.startSpan('attempt', options, context.setValue(SPAN, span)), attempt);
    },
    /** @param {any} [failure] */
    end: (failure) => end(span, failure),
  };
}

/**
 * @param {any} span
 * @param {any} failure
 */
function end(span, failure) {
  if (failure?.kind) span.setStatus({ code: ERROR }).setAttribute('error.type', failure.kind);
  if (failure?.outcome) span.setAttribute('steadycall.outcome', failure.outcome);
  span.end();
}

module.exports = { start };
