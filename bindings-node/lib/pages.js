'use strict';
// What `paginate` returns. After an error, iterating again asks for the same page.

const { engine } = require('./engine.js');
const { DONE } = require('./protocol.js');

/**
 * @param {InstanceType<typeof import('./driver.js').Driver>} driver
 * @returns {import('./index.js').Pages<any>}
 */
function nodesOf(driver) {
  /** @type {unknown[]} The page's remaining nodes, the last first. */
  let left = [];
  /** @type {Promise<boolean> | undefined} Shared, so that calls of `next` that overlap skip nothing. */
  let fetching;
  let pageEnd = engine.cursor(driver.ticket, 0);
  const fetchPage = async () => {
    const unwatch = driver.watchSignal();
    const event = await driver.run().finally(unwatch);
    if (event === DONE) return false;
    left = driver.data(event).reverse();
    pageEnd = engine.cursor(driver.ticket, 0);
    return true;
  };
  return {
    get cursor() {
      return left.length > 0 ? engine.cursor(driver.ticket, left.length) : pageEnd;
    },
    async next() {
      while (left.length === 0) {
        fetching ??= fetchPage().finally(() => (fetching = undefined));
        if (!(await fetching)) return { done: true, value: undefined };
      }
      return { done: false, value: left.pop() };
    },
    [Symbol.asyncIterator]() {
      return this;
    },
  };
}

module.exports = { nodesOf };
