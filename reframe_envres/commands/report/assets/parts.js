// These are the page's building blocks. Text only ever goes in as text.
const byId = (id) => document.getElementById(id);
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith('on')) element.addEventListener(name.slice(2), value);
    else if (name === 'style') Object.assign(element.style, value);
    else element.setAttribute(name, value);
  }
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}
const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) => (
  filled(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children)
);

// This rounds as rounding.py does, so that one amount never has two figures.
const size = (mib) => (mib >= 1024 ? `${Math.floor(mib * 10 / 1024 + 0.5) / 10} GiB` : `${Math.ceil(mib)} MiB`);
function duration(seconds) {
  const whole = Math.round(seconds);
  const parts = [[Math.floor(whole / 3600), 'h'], [Math.floor(whole / 60) % 60, 'm'], [whole % 60, 's']];
  return parts.filter(([count]) => count).map((part) => part.join('')).join('') || '0s';
}

const moment = (seconds) => `${new Date(Math.min(seconds, 253402214400) * 1000).toISOString().slice(0, 19).replace('T', ' ')} UTC`;

// An axis says how to write an amount, and at which steps its ticks may be.
const POWERS_OF_TWO = Array.from({ length: 48 }, (_, power) => 2 ** power);
const AXES = {
  memory: { say: size, steps: POWERS_OF_TWO },
  count: { say: String, steps: POWERS_OF_TWO },
  time: { say: duration, steps: [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, ...POWERS_OF_TWO.map((n) => 3600 * n)] },
};
function ticks(axis, end, most) {
  const step = axis.steps.find((step) => end / step <= most) || end;
  return Array.from({ length: Math.floor(end / step) + 1 }, (_, i) => [i * step, axis.say(i * step)]);
}

// The scale follows the use. A level that would flatten it is only named, above the plot.
function drawChart(width, { points, axis, levels = [], limits = [], end, labels, isStepped, kills = [], peak = 0, peakText }) {
  const [left, right, top, bottom] = [62, width - 14, 26, 176];
  const highest = Math.max(peak, ...[...points, ...kills].map(([, amount]) => amount), 1);
  const isNear = (amount) => amount <= 3 * highest;
  const ceiling = 1.12 * Math.max(highest, ...[...levels.map(({ at }) => at), ...limits.map(([, at]) => at)].filter(isNear));
  const x = (when) => left + (right - left) * when / (end || 1);
  const y = (amount) => bottom - (bottom - top) * amount / ceiling;
  const path = (line) => line.map(([when, amount], i) => (
    `${i ? (isStepped ? `H${x(when)}L` : 'L') : 'M'}${x(when)},${y(amount)}`
  )).join('');
  const room = Math.max(1, Math.floor((right - left) / 90));
  const xTicks = labels
    ? labels.map((text, i) => [i, text]).filter(([i]) => (labels.length - 1 - i) % Math.ceil(labels.length / room) === 0)
    : ticks(AXES.time, end || 1, Math.max(3, room));
  const far = levels.filter(({ at }) => !isNear(at)).map(({ name, at }) => `${name} ${axis.say(at)}`);
  if (limits.some(([, at]) => !isNear(at))) far.push(`request up to ${axis.say(Math.max(...limits.map(([, at]) => at)))}`);
  const anchor = (when) => (x(when) > right - 24 ? 'end' : 'middle');
  return svg('svg', { width, height: 200, 'aria-hidden': true },
    ticks(axis, ceiling, 4).flatMap(([amount, text]) => [
      svg('path', { class: 'grid', d: `M${left},${y(amount)}H${right}` }),
      svg('text', { x: left - 6, y: y(amount) + 4, 'text-anchor': 'end' }, text),
    ]),
    xTicks.map(([when, text]) => svg('text', { x: x(when), y: bottom + 17, 'text-anchor': anchor(when) }, text)),
    far.length && svg('text', { class: 'label', x: 0, y: 13 }, `↑ off the scale: ${far.join(', ')}`),
    limits.filter(([, at]) => isNear(at)).map(([when, at]) => svg('path', {
      class: 'level dashed', d: `M${Math.max(left, x(when - 0.5))},${y(at)}H${Math.min(right, x(when + 0.5))}`,
    })),
    svg('path', { class: 'use', d: path(points) }),
    (isStepped ? [] : points).map(([when, amount]) => svg('circle', { class: 'point', cx: x(when), cy: y(amount), r: 2.5 },
      svg('title', {}, `${axis.say(amount)} at ${labels ? labels[when] : duration(when)}`))),
    levels.filter(({ at }) => isNear(at)).flatMap(({ name, at, isDashed }) => [
      svg('path', { class: isDashed ? 'level dashed' : 'level', d: `M${left},${y(at)}H${right}` }),
      svg('text', { class: 'label', x: isDashed ? right : left + 2, y: y(at) - 4, 'text-anchor': isDashed ? 'end' : 'start' }, `${name} ${axis.say(at)}`),
    ]),
    // The levels have their names above their lines, so this one has its own below.
    peakText && [
      svg('path', { class: 'level dotted', d: `M${left},${y(peak)}H${right}` }),
      svg('text', { class: 'label', x: right - 10, y: y(peak) + 16, 'text-anchor': 'end' }, peakText),
    ],
    kills.map(([when, amount]) => svg('text', { class: 'kill', x: x(when), y: y(amount) + 5, 'text-anchor': 'middle' }, '✕')));
}

// A chart is drawn at its real width, so that its text keeps its size in a narrow window.
function chart(description, plot) {
  const box = html('div', { class: 'chart', role: 'img', 'aria-label': description });
  new ResizeObserver(() => box.clientWidth && box.replaceChildren(drawChart(box.clientWidth, plot))).observe(box);
  return box;
}

function bar(solid, striped, mark) {
  const whole = Math.max(solid, striped, mark.end), share = (amount) => `${100 * Math.max(0, amount) / whole}%`;
  return html('span', { class: 'bar', 'aria-hidden': true },
    html('i', { class: 'within', style: { width: share(solid) } }),
    html('i', { class: 'beyond', style: { width: share(striped - solid) } }),
    mark.at && html('i', { class: 'mark', style: { left: share(mark.at) } }));
}

// In a narrow window, each cell stands on a line of its own, after the name of its column.
const cells = (heads, values) => html('tr', {}, values.map((value, i) => html('td', { 'data-head': heads[i] }, html('span', {}, value))));
const table = (heads, rows = []) => html('table', {},
  html('thead', {}, html('tr', {}, heads.map((head) => html('th', { scope: 'col' }, head)))),
  html('tbody', {}, rows.map((row) => cells(heads, row))));

// Its details are made when it is first opened. The address knows it by its name.
function expandable(kind, name, isOpen, summary, details) {
  const row = html('details', { class: kind, 'data-name': name }, html('summary', { class: 'row' }, summary));
  const fill = () => row.append(html('div', { class: 'detail' }, details()));
  if (isOpen) fill();
  else row.addEventListener('toggle', fill, { once: true });
  return Object.assign(row, { open: isOpen, isInAddress: isOpen });
}

// A long list comes in parts. This gives the function that sets its items.
function listInParts(home, holder, list, part, make) {
  let items = [], words = {}, opened = new Set();
  const status = html('span', { role: 'status' });
  const more = html('button', { onclick: () => extend()?.querySelector('summary, a')?.focus() }, 'Show more');
  function extend(count = part) {
    const rows = items.slice(list.childElementCount, list.childElementCount + count).map((item) => make(item, opened.has(item)));
    list.append(...rows);
    status.textContent = items.length ? `${list.childElementCount} of ${items.length} ${words.noun}. ` : words.ifNone;
    status.className = items.length ? '' : 'lead';
    more.hidden = list.childElementCount === items.length;
    return rows[0];
  }
  home.append(holder, html('p', { class: 'note' }, status, more));
  return (chosen, { noun, ifNone = `There are no ${noun}.`, open = [] }) => {
    // An open row keeps its place, unless that is far down. It then comes first.
    const isNear = (item) => chosen.slice(0, 10 * part).includes(item);
    [words, opened] = [{ noun, ifNone }, new Set(open)];
    items = [...new Set([...open.filter((item) => !isNear(item)), ...chosen])];
    list.replaceChildren();
    extend(part * Math.ceil(Math.max(1, ...open.map((item) => items.indexOf(item) + 1)) / part));
  };
}

function rowsInParts(home, part, make) {
  const list = html('div');
  return listInParts(home, list, list, part, make);
}

function tableInParts(home, heads, noun, items, make) {
  const whole = table(heads);
  listInParts(home, whole, whole.tBodies[0], 10, (item) => cells(heads, make(item)))(items, { noun });
}

function toCopy(text, what) {
  const shown = html('code', {}, text), status = html('small', { role: 'status' });
  let clearing;
  async function copy() {
    try {
      await navigator.clipboard.writeText(text);
      status.textContent = ' Copied.';
      clearTimeout(clearing);
      clearing = setTimeout(() => status.replaceChildren(), 2000);
    } catch {  // as over plain http
      getSelection().selectAllChildren(shown);
      status.textContent = ' It is selected: press Ctrl+C.';
    }
  }
  return html('span', { class: 'copy' }, shown, ' ', html('button', { onclick: copy, 'aria-label': `Copy ${what}` }, 'Copy'), status);
}
