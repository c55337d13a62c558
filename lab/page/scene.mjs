import { ask, byId, element } from './page.mjs';

function side(title, { answered, key, orders }) {
  const sending = key ? `Sends it under the key ${key.slice(0, 8)}…` : 'Sends it with no key.';
  const step = (isAnswered) =>
    element('li', {}, `${sending} ${isAnswered ? 'The reply arrives.' : 'The reply is lost.'}`);
  const row = ({ id, reference, product, quantity }) =>
    element('li', { className: 'order' }, `#${id} · order ${reference} · ${quantity} × ${product}`);
  const isOne = orders.length === 1;
  return element(
    'article',
    { className: 'card' },
    element('h3', {}, title),
    element('ol', {}, ...answered.map(step)),
    element(
      'p',
      { className: `verdict ${isOne ? 'served' : 'refused'}` },
      `The shop has ${orders.length} ${isOne ? 'order' : 'orders'}`,
    ),
    element('ul', { className: 'orders' }, ...orders.map(row)),
  );
}

byId('play').addEventListener('click', async () => {
  const scene = await ask('scene');
  if (scene) byId('stage').replaceChildren(side('A naive loop', scene.naive), side('steadycall', scene.steady));
});
