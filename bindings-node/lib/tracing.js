'use strict';
// Makes the OpenTelemetry spans that the core describes.

const { engine } = require('./engine.js');
const { ATTEMPT_SPAN } = require('./protocol.js');

const [CLIENT, ERROR] = [2, 2];
// Where the API keeps the active span. Reaching its globals spares users a peer dependency.
const SPAN = Symbol.for('OpenTelemetry Context Key SPAN');
/** @param {Map<symbol, unknown>} values */
const contextOf = (values) => ({
  getValue: (/** @type {symbol} */ key) => values.get(key),
  setValue: (/** @type {symbol} */ key, /** @type {unknown} */ value) => contextOf(new Map(values).set(key, value)),
  deleteValue: (/** @type {symbol} */ key) => contextOf(new Map(values).set(key, undefined)),
});

class Span {
  /**
   * @param {any} api
   * @param {any} record
   * @param {number} ticket
   */
  constructor(api, { name, attributes }, ticket) {
    this.tracer = api.trace.getTracer('steadycall');
    this.context = api.context?.active() ?? contextOf(new Map());
    this.span = this.tracer.startSpan(name, { kind: CLIENT, attributes }, this.context);
    const { traceId, spanId, traceFlags, traceState } = this.span.spanContext();
    engine.replySpan(ticket, traceId, spanId, traceFlags, traceState?.serialize() ?? '');
  }

  /**
   * Records an attempt under this span, or ends it.
   * @param {number} event
   * @param {any} record
   */
  handle(event, { name, attributes, duration, is_error }) {
    let { span } = this;
    if (event === ATTEMPT_SPAN) {
      span = this.tracer.startSpan(
        name,
        { startTime: Date.now() - duration * 1000 },
        this.context.setValue(SPAN, span),
      );
    }
    span.setAttributes(attributes);
    if (is_error) span.setStatus({ code: ERROR });
    span.end();
  }
}

module.exports = { Span };
