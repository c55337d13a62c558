'use strict';
// What `paginate` returns. After an error, iterating again asks for the same page.

const { finish } = require('./calling.js');
const { engine, orThrow } = require('./engine.js');

/**
 * @param {import('./native.js').Pager} pager
 * @param {import('./calling.js').Hooks} hooks
 * @returns {import('./index.js').Pages<any>}
 */
function nodesOf(pager, hooks) {
  /** @type {unknown[]} The page's remaining nodes, the last first. */
  let left = [];
  /** @type {Promise<boolean> | undefined} Shared, so that calls of `next` that overlap skip nothing. */
  let turning;
  let pageEnd = engine.cursor(pager, 0);
  const turnPage = async () => {
    const ticket = orThrow(engine.nextPage(pager));
    if (ticket >= 0) left = (await finish(ticket, hooks, false)).reverse();
    pageEnd = engine.cursor(pager, 0);
    return ticket >= 0;
  };
  return {
    get cursor() {
      return left.length > 0 ? engine.cursor(pager, left.length) : pageEnd;
    },
    async next() {
      while (left.length === 0) {
        turning ??= turnPage().finally(() => (turning = undefined));
        if (!(await turning)) return { done: true, value: undefined };
      }
      return { done: false, value: left.pop() };
    },
    [Symbol.asyncIterator]() {
      return this;
    },
  };
}

module.exports = { nodesOf };
