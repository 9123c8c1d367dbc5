'use strict';
const data = JSON.parse(document.getElementById('data').textContent);
const BLUE = '#1f6fb2', ORANGE = '#c25400', INK = '#1c2530';
const PAGE = 50, OPEN_AT_FIRST = 3, GIB = 2 ** 30;
const LABELS = ['test', 'where', 'result', 'reserved', 'hard', 'peak', 'verdict', 'advice'];
const BAD = ['out of memory', 'above its limit', 'close to its limit'];
const byId = (id) => document.getElementById(id);
// Plotly reads some HTML in its labels.
const plain = (text) => text.replaceAll('&', '&amp;').replaceAll('<', '&lt;');

function plot(element, traces, layout, levels = []) {
  const shapes = levels.map(({ y, dash }) => (
    { type: 'line', xref: 'paper', x0: 0, x1: 1, y0: y, y1: y, line: { color: INK, width: 1.5, dash } }
  ));
  const annotations = levels.map(({ y, text, left }) => ({
    xref: 'paper', x: left ? 0 : 1, xanchor: left ? 'left' : 'right', y, yanchor: 'bottom', text, showarrow: false,
    bgcolor: 'rgba(255, 255, 255, 0.8)', yshift: 1,
  }));
  const common = { height: 200, margin: { l: 56, r: 16, t: 24, b: 40 }, showlegend: false, font: { color: INK } };
  Plotly.newPlot(element, traces, { ...common, shapes, annotations, ...layout }, { displayModeBar: false, responsive: true });
}

function drawJob(element, job, label) {
  const [soft, hard, peak] = job.sizes;
  if (!job.t.length) {
    element.textContent = peak
      ? "No samples; the peak is from the scheduler's accounts."
      : 'Not measured: the job ended before its first sample, or could not be sampled.';
    return;
  }
  const top = hard || 1.1 * Math.max(soft || 0, peak);
  const [unit, scale] = top >= 2048 ? ['GiB', 1024] : ['MiB', 1];
  const levels = [];
  if (hard) levels.push({ y: hard / scale, text: `hard limit ${label.hard}`, dash: 'solid', left: true });
  if (job.max && soft) levels.push({ y: soft / scale, text: `soft limit ${label.reserved}`, dash: 'dash' });
  const isOver = job.mib.map((size) => size > top);
  const trace = {
    x: job.t,
    y: job.mib.map((size) => Math.min(size, top) / scale),
    text: job.mib.map((size, i) => `${size} MiB${isOver[i] ? ', above the limit' : ''}`),
    hovertemplate: '%{text} at %{x} s<extra></extra>',
    mode: 'lines+markers',
    cliponaxis: false,
    line: { color: BLUE },
    marker: {
      symbol: isOver.map((over) => (over ? 'triangle-up' : 'circle')),
      size: isOver.map((over) => (over ? 14 : 5)),
      color: isOver.map((over) => (over ? ORANGE : BLUE)),
      opacity: 1,
    },
  };
  const xaxis = { title: { text: 'seconds' }, rangemode: 'tozero' };
  plot(element, [trace], { xaxis, yaxis: { title: { text: unit }, range: [0, top / scale] } }, levels);
}

function fillBar(bar, [soft, hard, peak]) {
  bar.hidden = !peak || !(soft || hard);
  // A job that nothing stopped at its limit stretches the bar.
  const whole = hard > soft ? hard : Math.max(soft, hard, peak);
  const share = (size) => `${100 * Math.max(0, size) / whole}%`;
  const used = Math.min(peak, whole), within = Math.min(used, soft || used);
  bar.querySelector('.within').style.width = share(within);
  bar.querySelector('.beyond').style.width = share(used - within);
  const tick = bar.querySelector('.tick');
  tick.hidden = !soft || soft >= whole;
  tick.style.left = share(soft);
}

function rowOf(job, isOpen) {
  const row = byId('job').content.firstElementChild.cloneNode(true);
  const label = Object.fromEntries(LABELS.map((name, i) => [name, job.labels[i]]));
  for (const cell of row.querySelectorAll('[data-label]')) cell.textContent = label[cell.dataset.label];
  row.classList.toggle('bad', BAD.includes(label.verdict));
  fillBar(row.querySelector('.bar'), job.sizes);
  row.querySelector('pre').textContent = job.lines.map((index) => data.lines[index]).join('\n');
  row.addEventListener('toggle', () => drawJob(row.querySelector('.chart'), job, label), { once: true });
  row.open = isOpen;
  return row;
}

let matching = [];

function showMore() {
  const list = byId('job-list'), start = list.childElementCount;
  list.append(...matching.slice(start, start + PAGE).map((job, i) => rowOf(job, start + i < OPEN_AT_FIRST)));
  byId('shown').textContent = `${list.childElementCount} of ${matching.length} job(s).`;
  byId('more').hidden = list.childElementCount === matching.length;
}

function filter() {
  const words = byId('search').value.toLowerCase(), verdict = byId('verdict').value;
  matching = data.jobs.filter(({ labels }) => (
    `${labels[0]} ${labels[1]}`.toLowerCase().includes(words) && (!verdict || labels[LABELS.indexOf('verdict')] === verdict)
  ));
  for (const chart of byId('job-list').querySelectorAll('.js-plotly-plot')) Plotly.purge(chart);
  byId('job-list').replaceChildren();
  showMore();
}

function drawNodes() {
  const nodes = data.nodes, y = nodes.map((_, i) => i);
  const sizes = (key) => nodes.map((node) => node[key] && node[key] / GIB);
  const bars = { type: 'bar', orientation: 'h', y, hovertemplate: '%{x:.2f} GiB' };
  const traces = [
    { ...bars, name: 'sum of soft limits', x: sizes('soft'), marker: { color: BLUE } },
    { ...bars, name: 'sum of hard limits', x: sizes('hard'), marker: { color: ORANGE, pattern: { shape: '/', solidity: 0.6 } } },
    { ...bars, type: 'scatter', mode: 'markers', name: "node's memory", x: sizes('memory'), marker: { symbol: 'line-ns', size: 24, line: { color: INK, width: 3 } } },
  ];
  plot(byId('node-chart'), traces, {
    height: 90 + 38 * nodes.length,
    showlegend: true,
    legend: { orientation: 'h', x: 0, y: 1, yanchor: 'bottom' },
    xaxis: { title: { text: 'GiB' }, rangemode: 'tozero' },
    yaxis: { tickvals: y, ticktext: nodes.map((node) => plain(node.name)), autorange: 'reversed', automargin: true, zeroline: false },
  });
}

function drawPool(element, pool) {
  const [unit, scale] = pool.resource === 'memory' ? ['GiB', GIB] : [pool.resource, 1];
  const level = (name, more) => ({ y: pool[name] / scale, text: `${name} ${+(pool[name] / scale).toFixed(2)}`, ...more });
  const levels = [];
  if (pool.deserved !== null) levels.push(level('deserved', { dash: 'dash', left: true }));
  if (pool.max !== null) levels.push(level('max', { dash: 'solid' }));
  const trace = {
    x: pool.use.map(([when]) => when), y: pool.use.map(([, amount]) => amount / scale),
    mode: 'lines', line: { shape: 'hv', color: BLUE }, fill: 'tozeroy', name: 'in flight',
  };
  const top = 1.15 * Math.max(pool.max || 0, pool.peak) / scale;
  plot(element, [trace], { xaxis: { title: { text: 'seconds' } }, yaxis: { title: { text: unit }, range: [0, top] } }, levels);
}

byId('search').addEventListener('input', filter);
byId('verdict').addEventListener('change', filter);
byId('more').addEventListener('click', showMore);
filter();
if (data.nodes.length) drawNodes();
document.querySelectorAll('.pool-chart').forEach((element, i) => drawPool(element, data.pools[i]));
