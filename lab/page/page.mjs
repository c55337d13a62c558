// What the page's three parts share. None of them decides anything: they ask the lab, and draw.

export const FATES = {
  served: { mark: '●', words: 'served' },
  refused: { mark: '✕', words: 'refused' },
  timed_out: { mark: '▲', words: 'timed out' },
};

export const byId = (id) => document.getElementById(id);

/** Gives nothing if the lab did not answer, and says so on the page. */
export async function ask(verb, question = {}) {
  const request = { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(question) };
  const reply = await fetch(`api/${verb}`, request).catch(() => null);
  const trouble = byId('trouble');
  trouble.hidden = Boolean(reply?.ok);
  if (reply?.ok) return reply.json();
  const words = reply ? await reply.text() : 'The lab has stopped. Run “steadycall lab” to start it again.';
  if (trouble.textContent !== words) trouble.textContent = words;
}

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function figures({ orders, share_served, calls_per_order, time_until_served }) {
  if (orders === 0) return ['–', '–', '–'];
  const time = share_served > 0 ? `${time_until_served.toFixed(1)} s` : '–';
  return [`${Math.round(share_served * 100)}%`, calls_per_order.toFixed(1), time];
}
