import { timeline } from './charts.mjs';
import { ask, byId, element, figures } from './page.mjs';

const sliders = [...byId('settings').querySelectorAll('input')];
const namesOf = (slider) => slider.dataset.names?.split(' ');
const settingOf = (slider) => namesOf(slider)?.[slider.valueAsNumber] ?? slider.valueAsNumber;
const timelines = [];
let latest = 0;

function addTimeline(label) {
  const holder = element('div', { role: 'img', ariaLabel: `The calls of “${label}”, summed up in the table` });
  byId('timelines').append(element('figure', { className: 'card' }, element('figcaption', {}, label), holder));
  return timeline(holder);
}

function draw({ runs, code }, clients) {
  const row = ({ label, summary }) =>
    element(
      'tr',
      {},
      element('th', { scope: 'row' }, label),
      ...figures(summary).map((text) => element('td', {}, text)),
    );
  byId('comparison').tBodies[0].replaceChildren(...runs.map(row));
  const end = Math.max(130, ...runs.map(({ calls }) => (calls.at(-1)?.[0] ?? 0) + 2));
  for (const [index, { label, calls }] of runs.entries()) {
    timelines[index] ??= addTimeline(label);
    timelines[index](calls, clients, end);
  }
  const block = ([language, text]) =>
    element(
      'figure',
      { className: 'card' },
      element('figcaption', {}, language),
      element('pre', { tabIndex: 0 }, text),
    );
  byId('code').replaceChildren(...code.map(block));
}

async function simulate() {
  const settings = Object.fromEntries(sliders.map((slider) => [slider.id, settingOf(slider)]));
  for (const slider of sliders) {
    const text = `${settings[slider.id]}${slider.dataset.unit ?? ''}`;
    slider.previousElementSibling.textContent = text;
    slider.setAttribute('aria-valuetext', text);
  }
  const own = ++latest;
  const result = await ask('simulate', settings);
  if (own !== latest) return;
  const changed = sliders.filter((slider) => slider.value !== slider.defaultValue);
  const query = new URLSearchParams(changed.map(({ id }) => [id, settings[id]]));
  if (result) draw(result, settings.clients);
  history.replaceState(null, '', `${location.pathname}${changed.length > 0 ? `?${query}` : ''}${location.hash}`);
}

for (const [name, text] of new URLSearchParams(location.search)) {
  const slider = sliders.find(({ id }) => id === name);
  if (slider && (namesOf(slider)?.includes(text) ?? Number.isFinite(Number(text)))) {
    slider.value = namesOf(slider)?.indexOf(text) ?? text;
  }
}
byId('settings').addEventListener('input', simulate);
// The sliders move only after this event.
byId('settings').addEventListener('reset', () => setTimeout(simulate));
simulate();
