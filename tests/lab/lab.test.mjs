// The lab in a real browser. It leaves screenshots in build/screenshots.

import assert from 'node:assert/strict';
import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { after, before, test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { chromium } from 'playwright-core';

const inCheckout = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
const COMMAND = inCheckout('target/debug/steadycall');
let lab;
let url;
let browser;
let terminal = '';

before(async () => {
  lab = spawn(COMMAND, ['lab', '--port=0'], { env: { ...process.env, NO_COLOR: '', CLICOLOR_FORCE: '1' } });
  url = String(await once(lab.stdout, 'data')).trim();
  lab.stdout.on('data', (text) => (terminal += text));
  const executablePath = execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim();
  browser = await chromium.launch({ executablePath });
});
after(async () => {
  await browser.close();
  lab.kill();
});

async function open(t, { width = 1240, query = '' } = {}) {
  const page = await browser.newPage({ viewport: { width, height: 800 } });
  const troubles = [];
  page.on('pageerror', (error) => troubles.push(error.message));
  page.on('console', (message) => message.type() === 'error' && troubles.push(message.text()));
  page.on('request', (asked) => asked.url().startsWith(url) || troubles.push(asked.url()));
  t.after(() => {
    assert.deepEqual(troubles, []);
    return page.close();
  });
  await page.goto(url + query);
  await page.locator('#code pre').first().waitFor();
  return page;
}

const shoot = (page, name, fullPage = true) =>
  page.screenshot({ path: inCheckout(`build/screenshots/${name}.png`), fullPage });
const tiles = (page, words) => page.locator('#tiles li', { hasText: words });
const table = (page) => page.locator('#comparison tbody tr').allInnerTexts();

test('the keyboard switches the real clients from no retry to the governor', async (t) => {
  const page = await open(t);
  await page.getByRole('button', { name: 'No retry' }).press('Enter');
  await tiles(page, 'Gave up').nth(7).waitFor();
  for (let step = 0; step < 4; step++) await page.keyboard.press('Tab');
  await page.keyboard.press('Space');
  await page.getByRole('button', { name: 'Shared governor', pressed: true }).waitFor();
  await tiles(page, 'Waits').first().waitFor();
  await tiles(page, 'Served').nth(7).waitFor();
  assert.ok(Number.parseInt(await page.locator('dd').first().innerText(), 10) >= 80);
  assert.match(await page.locator('#load').getAttribute('aria-label'), /At most [1-9]/);
  assert.ok(terminal.includes('\x1b[31mrefused') && terminal.includes('\x1b[32mserved'));
  await shoot(page, 'desktop');
});

test('a slider reruns every strategy, and the code and the address follow', async (t) => {
  const page = await open(t, { query: '?jitter=full&clients=nonsense&cap=9999' });
  const before = await table(page);
  assert.match(before[0], /No retry\s+10%\s+1\.0/);
  await page.getByLabel('Attempts').press('Home');
  await page.waitForURL(/attempts=1&cap=30&jitter=full$/);
  const after = await table(page);
  assert.deepEqual([after.length, after[1].includes('10%'), before[1].includes('10%')], [5, true, false]);
  assert.equal(await page.locator('#timelines canvas').count(), 5);
  assert.deepEqual(await table(await open(t, { query: new URL(page.url()).search })), after);

  const { Client } = await import('../../bindings-node/lib/index.js');
  const [shell, python, node, php] = await page.locator('#code pre').allInnerTexts();
  assert.ok(new Function('Client', 'endpoint', `${node} return client;`)(Client, url) instanceof Client);
  assert.match(node, /maxDelayMs: 30000/);
  assert.match(python, /max_attempts=1,\s+base_delay=1,\s+max_delay=30,\s+jitter="full"/);
  assert.match(php, /'jitter' => 'full'/);
  assert.match(shell, /--max-attempts=1 \\\n/);
});

test('the lost reply makes two orders against one, on a phone too', async (t) => {
  const page = await open(t, { width: 360 });
  await page.getByRole('button', { name: /both ways/ }).press('Enter');
  await page.locator('.verdict').first().waitFor();
  assert.deepEqual(await page.locator('.verdict').allInnerTexts(), ['The shop has 2 orders', 'The shop has 1 order']);
  assert.equal(await page.locator('.orders li').count(), 3);
  assert.equal(await page.evaluate('document.documentElement.scrollWidth'), 360);
  await shoot(page, 'phone');
});

test("another site's page cannot drive it", async (t) => {
  const site = createServer((_, response) => response.end('<p>')).listen(0, '127.0.0.1');
  await once(site, 'listening');
  const page = await browser.newPage();
  t.after(() => page.close().then(() => site.close()));
  await page.goto(`http://127.0.0.1:${site.address().port}/`);
  const post = { method: 'POST', body: '{"strategy":"immediate"}', headers: { 'content-type': 'application/json' } };
  const drive = ([api, post]) => Promise.allSettled([fetch(api, post), fetch(api, { ...post, mode: 'no-cors' })]);
  await page.evaluate(drive, [`${url}api/mosaic`, post]);
  assert.notEqual((await (await fetch(`${url}api/mosaic`, { ...post, body: '{}' })).json()).strategy, 'immediate');
  for (const headers of [{ host: 'shop.example' }, { origin: 'http://shop.example' }]) {
    const asked = request(`${url}api/mosaic`, { method: 'POST', headers: { ...post.headers, ...headers } });
    const [reply] = await once(asked.end('{}'), 'response');
    assert.equal(reply.resume().statusCode, 403);
  }
});

test('a busy port gets a clear message', () => {
  const { status, stderr } = spawnSync(COMMAND, ['lab', `--port=${new URL(url).port}`], { encoding: 'utf8' });
  assert.equal(status, 2);
  assert.match(stderr, /in use.*choose another with --port/);
});

test('the embedded uPlot is the pinned package', () => {
  for (const name of ['uPlot.iife.min.js', 'uPlot.min.css']) {
    assert.deepEqual(
      readFileSync(inCheckout(`lab/page/uplot/${name}`)),
      readFileSync(inCheckout(`tests/node_modules/uplot/dist/${name}`)),
    );
  }
});
