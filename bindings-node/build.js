'use strict';
// Builds the addon when npm installs from git. A packed tarball has it already, and no source.

const { execFileSync } = require('node:child_process');
const { copyFileSync } = require('node:fs');
const { join } = require('node:path');

const build = ['build', '--release', '--locked', '--message-format=json-render-diagnostics'];
let messages;
try {
  messages = execFileSync('cargo', build, { cwd: __dirname, stdio: ['ignore', 'pipe', 'inherit'], maxBuffer: 2 ** 28 });
} catch (cause) {
  throw new Error('steadycall could not be built from source; it needs Rust 1.100 or later', { cause });
}
const addon = String(messages)
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line))
  .findLast((message) => message.target?.kind.includes('cdylib'));
copyFileSync(addon.filenames[0], join(__dirname, 'steadycall.node'));
