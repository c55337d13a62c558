'use strict';
// The numbers of the core's events and verbs, and the fields of its records that hold seconds.

module.exports = {
  // generated: numbers
  ITEM: 0,
  FAILURE: 1,
  DONE: 2,
  WAIT: 3,
  NEED_TOKEN: 4,
  NEED_LOOKUP: 5,
  NEED_ITEM: 6,
  ATTEMPT: 7,
  NOTICE: 8,
  START_SPAN: 9,
  ATTEMPT_SPAN: 10,
  END_SPAN: 11,
  REQUEST: 0,
  BATCH: 1,
  PAGINATE: 2,
  ENQUEUE: 3,
  INSERT: 4,
  GET: 5,
  DRAIN: 6,
  DURATIONS: new Set(['created_at', 'due_at', 'duration', 'first_sent_at', 'retry_after', 'updated_at', 'wait']),
  // generated: end
};
