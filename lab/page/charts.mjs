// The charts. Each fate has a shape or a pattern of its own, as well as a colour.

import { FATES } from './page.mjs';

const { uPlot } = globalThis;
const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);
const axis = (own) => ({
  stroke: colour('quiet'),
  grid: { stroke: colour('line'), width: 1 },
  ticks: { show: false },
  ...own,
});
const timeAxis = () =>
  axis({ size: 24, space: 60, incrs: [10, 20, 30, 60, 120], values: (_, all) => all.map((at) => `${at} s`) });

function chart(holder, height, options) {
  const size = () => ({ width: holder.clientWidth, height });
  const fixed = { legend: { show: false }, cursor: { show: false }, padding: [8, 16, 0, 0] };
  const plot = new uPlot({ ...size(), ...fixed, ...options }, [[], [], [], []], holder);
  new ResizeObserver(() => plot.setSize(size())).observe(holder);
  return plot;
}

function hatching(fate) {
  const tile = Object.assign(document.createElement('canvas'), { width: 6, height: 6 }).getContext('2d');
  tile.fillStyle = colour('card');
  tile.fillRect(0, 0, 6, 6);
  tile.fillStyle = colour(fate);
  for (let step = 0; step < 6; step++) tile.fillRect(step, 5 - step, 2, 1);
  return tile.createPattern(tile.canvas, 'repeat');
}

/** Gives a function that draws the last minute. Served is solid, refused hatched, timed out hollow. */
export function loadChart(holder) {
  const fills = { timed_out: colour('card'), refused: hatching('refused'), served: colour('served') };
  const bars = { paths: uPlot.paths.bars({ size: [0.8], align: 1 }), points: { show: false }, width: 1 };
  const plot = chart(holder, 150, {
    scales: { x: { time: false }, y: { range: (_, __, most) => [0, Math.max(12, most * 1.1)] } },
    axes: [timeAxis(), axis({ size: 36, incrs: [5, 10, 20, 50] })],
    series: [{}, ...Object.entries(fills).map(([fate, fill]) => ({ ...bars, fill, stroke: colour(fate) }))],
  });
  return (load, now) => {
    const seconds = Array.from({ length: 61 }, (_, index) => Math.max(0, Math.floor(now) - 59) + index);
    // The tallest first, so that each is drawn over the one before.
    const stacked = (kinds) => seconds.map((at) => load[at]?.slice(0, kinds).reduce((a, b) => a + b) || null);
    plot.setData([seconds, stacked(3), stacked(2), stacked(1)]);
  };
}

const SHAPES = {
  refused: (x, y, r) => `M${x - r} ${y - r}l${2 * r} ${2 * r}m0 ${-2 * r}l${-2 * r} ${2 * r}`,
  timed_out: (x, y, r) => `M${x} ${y - r}l${r} ${2 * r}h${-2 * r}z`,
  served: (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`,
};

/** Gives a function that draws each call at its time, in its client's row. */
export function timeline(holder) {
  const marks = (fate) => (plot, series) => {
    const radius = (plot.scales.y.max > 25 ? 1.2 : 2.2) * devicePixelRatio;
    const mark = (row, index) =>
      row === null
        ? ''
        : SHAPES[fate](plot.valToPos(plot.data[0][index], 'x', true), plot.valToPos(row, 'y', true), radius);
    const path = new Path2D(plot.data[series].map(mark).join(''));
    return { stroke: path, fill: path };
  };
  const series = (fate) => ({
    label: FATES[fate].words,
    stroke: colour(fate),
    fill: colour(fate),
    paths: marks(fate),
    points: { show: false },
  });
  const plot = chart(holder, 124, {
    scales: { x: { time: false, auto: false }, y: { auto: false } },
    axes: [timeAxis(), axis({ size: 12, values: () => [], grid: { show: false } })],
    series: [{}, ...Object.keys(SHAPES).map(series)],
  });
  return (calls, clients, end) =>
    plot.batch(() => {
      const rows = (wanted) => calls.map(([, client, fate]) => (fate === wanted ? client : null));
      plot.setData([calls.map(([at]) => at), ...Object.keys(SHAPES).map(rows)], false);
      plot.setScale('x', { min: 0, max: end });
      plot.setScale('y', { min: -1, max: clients });
    });
}
