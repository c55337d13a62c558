import { loadChart } from './charts.mjs';
import { ask, byId, element, FATES, figures } from './page.mjs';

const REFRESH_MS = 150;
const DOING = { nothing: 'Ready', calling: 'Calling…', served: 'Served', gave_up: 'Gave up' };
const drawLoad = loadChart(byId('load'));

function tile({ calls, doing }, index, now) {
  const left = doing.until - now;
  const waiting = left > 0 ? `Waits ${left.toFixed(1)} s` : 'Waits its turn';
  const marks = element('p', { className: 'calls', role: 'img' });
  marks.ariaLabel = calls.map((fate) => FATES[fate].words).join(', ') || 'no calls yet';
  marks.append(...calls.map((fate) => element('span', { className: fate }, FATES[fate].mark)));
  return element(
    'li',
    { className: `card ${doing.what}` },
    element('h3', {}, `Client ${index + 1}`),
    element('p', { className: 'doing' }, DOING[doing.what] ?? waiting),
    element('progress', { value: left > 0 ? left / (doing.until - doing.from) : 0, ariaHidden: 'true' }),
    marks,
  );
}

function draw({ strategies, strategy, now, next_orders, tiles, summary, load }) {
  const buttons = byId('strategies');
  for (const [value, label] of strategies.slice(buttons.children.length)) {
    buttons.append(element('button', { type: 'button', value, onclick: () => refresh({ strategy: value }) }, label));
  }
  for (const button of buttons.children) button.setAttribute('aria-pressed', button.value === strategy);
  byId('tiles').replaceChildren(...tiles.map((each, index) => tile(each, index, now)));
  for (const [index, text] of figures(summary).entries()) document.querySelectorAll('dd')[index].textContent = text;
  byId('countdown').textContent = `Next orders in ${Math.ceil(next_orders - now)} s`;
  const totals = Object.values(load).map(([served, refused, late]) => served + refused + late);
  byId('load').ariaLabel = `At most ${Math.max(0, ...totals)} calls in a second`;
  drawLoad(load, now);
}

async function refresh(question) {
  const picture = await ask('mosaic', question);
  if (picture) draw(picture);
  return picture;
}

async function keepFresh() {
  setTimeout(keepFresh, (await refresh()) ? REFRESH_MS : 2000);
}

keepFresh();
