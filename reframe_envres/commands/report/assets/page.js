// These are the page's views of the data that page.py lays out.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId('data').textContent);
const text = (number) => data.texts[number];
const inGroupsOf = (length, items) => Array.from({ length: items.length / length }, (_, i) => items.slice(i * length, (i + 1) * length));
const unpack = (kind, values) => Object.fromEntries(data.fields[kind].map(([name, isText], i) => [name, isText ? text(values[i]) : values[i]]));
const groupOf = (job) => data.groups[job.group];
const NAMED_AT_THE_TOP = 6;

const jobs = data.jobs.map((values, place) => {
  const job = unpack('job', values);
  return {
    ...job,
    place,
    nights: job.nights.map((night) => unpack('night', night)),
    words: `${job.test} ${job.where} ${job.result} ${job.verdict}`.toLowerCase(),
  };
});

function oneOfEachCase(chosen) {
  const seen = new Set();
  return chosen.filter((job) => !seen.has(job.case) && seen.add(job.case));
}

function matcher(query) {
  const words = query.toLowerCase().split(/\s+/);
  return (item) => words.every((word) => item.words.includes(word));
}

function useOverTime(job) {
  const points = inGroupsOf(2, job.samples);
  if (!points.length) {
    return html('p', {}, job.peak
      ? "No samples; the peak is from the scheduler's accounts."
      : 'Not measured: the job ended before its first sample, or could not be sampled.');
  }
  const levels = [{ name: job.hard === job.soft ? 'limit' : 'hard limit', at: job.hard }];
  if (job.hard !== job.soft) levels.push({ name: 'soft limit', at: job.soft, isDashed: true });
  return chart(`Memory over time, with a peak of ${job.peakText}`, {
    points, axis: AXES.memory, peak: job.peak, levels: levels.filter(({ at }) => at), end: Math.max(job.elapsed, points.at(-1)[0]),
  });
}

function nightByNight({ nights }) {
  const isOneDay = nights[0].date.slice(0, 10) === nights.at(-1).date.slice(0, 10);
  const labels = nights.map(({ date }) => (isOneDay ? date.slice(11, 16) : date.slice(5, 10)));
  const series = (key) => nights.map((night, i) => [i, night[key]]).filter(([, amount]) => amount !== null);
  const plot = (title, use, request, axis, kill) => html('div', {}, html('h3', {}, `${title}, night by night`),
    chart(`${title} of each night, as in the table below`, {
      points: series(use), limits: series(request), axis, labels, end: nights.length - 1,
      kills: nights.flatMap((night, i) => (night.outcome === kill ? [[i, night[use] ?? 0]] : [])),
    }));
  const or = (amount, say) => (amount === null ? '–' : say(amount));
  const rows = html('div');
  tableInParts(rows, ['Run', 'Peak', 'Reserved', 'Time', 'Limit', 'Result'], 'run(s)', [...nights].reverse(), (night) => (
    [night.date, or(night.peak, size), or(night.reserved, size), or(night.elapsed, duration), or(night.limit, duration), night.outcome]
  ));
  return [
    html('div', { class: 'columns' },
      plot('Peak', 'peak', 'reserved', AXES.memory, 'out of memory'),
      plot('Time', 'elapsed', 'limit', AXES.time, 'out of time')),
    html('p', { class: 'note' }, 'The dashes are the request, and ✕ is a job that was killed there.'),
    rows,
  ];
}

function jobDetails(job) {
  const facts = inGroupsOf(2, job.facts.map(text)).flatMap(([name, value]) => [name && html('dt', {}, name), html('dd', {}, value)]);
  const directives = inGroupsOf(3, job.directives.map(text)).map(([line, from, notes]) => (
    [html('code', {}, line), [from, notes && html('br'), html('small', {}, notes)]]
  ));
  return [
    html('div', { class: 'columns' },
      html('dl', {}, facts),
      html('div', {}, html('h3', {}, 'Memory over time'), useOverTime(job)),
      directives.length && html('div', {}, table(['Directive', 'From'], directives)),
      job.rule !== null && linesToCopy(data.rules[job.rule].map(text), 'Copy this rule')),
    ...(job.nights.length ? nightByNight(job) : []),
  ];
}

function jobRow(job) {
  const { soft, hard, peak } = job;
  return expandable('job', [
    html('span', {}, html('b', { class: 'name' }, job.test), html('br'), html('small', {}, `${job.where}, ${job.result}`)),
    html('span', {}, job.reserved === 'none' ? job.peakText : peak ? `${job.peakText} of ${job.reserved}` : `${job.peakText}; ${job.reserved} reserved`,
      peak && (soft || hard) && bar(Math.min(peak, soft || peak), peak, { end: Math.max(soft, hard), at: soft < Math.max(hard, peak) && soft })),
    html('span', {}, job.time),
    html('span', {}, html('span', { class: groupOf(job).is_urgent ? 'bad' : '' }, job.verdict),
      job.change && [html('br'), html('code', {}, `→ ${job.change}`)]),
  ], () => jobDetails(job));
}

const ORDERS = {
  urgency: (a, b) => a.place - b.place,
  unused: (a, b) => (b.peak ? b.soft - b.peak : 0) - (a.peak ? a.soft - a.peak : 0),
  peak: (a, b) => b.peak - a.peak,
  time: (a, b) => b.elapsed - a.elapsed,
  wait: (a, b) => b.wait - a.wait,
  name: ((collator) => (a, b) => collator.compare(a.test, b.test))(new Intl.Collator('en', { numeric: true })),
};
const showJobs = rowsInParts(byId('job-list'), 25, 'job(s)', jobRow);
function chosenJobs() {
  const group = byId('group').value;
  return jobs.filter(matcher(byId('search').value)).filter((job) => !group || job.group === +group).sort(ORDERS[byId('order').value]);
}

function goToJobs(search, group, first) {
  [byId('search').value, byId('group').value] = [search, group];
  showJobs(first ? [first, ...chosenJobs().filter((job) => job !== first)] : chosenJobs());
  const row = byId('job-list').querySelector('details');
  row.open = Boolean(first);
  row.querySelector('summary').focus();
  byId('jobs').scrollIntoView();
}
const linkTo = (job) => html('button', { class: 'link', onclick: () => goToJobs(job.test, '', job) }, job.test);

function showUrgent() {
  const due = oneOfEachCase(jobs.filter((job) => groupOf(job).without_advice));
  if (!due.length) return byId('urgent').remove();
  const item = (job) => html('li', {}, linkTo(job), html('small', {}, ` ${job.where}`), html('br'),
    html('span', { class: groupOf(job).is_urgent ? 'bad' : '' }, job.verdict), ' ',
    job.change ? html('code', {}, `→ ${job.change}`) : html('small', {}, `(${groupOf(job).without_advice})`));
  byId('urgent').append(html('ol', {}, due.slice(0, NAMED_AT_THE_TOP).map(item)));
  if (due.length > NAMED_AT_THE_TOP) byId('urgent').append(html('a', { href: '#jobs' }, `${due.length - NAMED_AT_THE_TOP} more are among the jobs`));
}

function showNights() {
  function move(job, key, say, least) {
    const known = job.nights.map((night) => night[key]).filter((amount) => amount !== null);
    if (known.length < 2) return { by: 0, text: 'not measured twice' };
    const [first, last] = [known[0], known.at(-1)], by = (last - first) / Math.max(first, least);
    const trend = Math.abs(by) < 0.1 ? 'steady' : `${by > 0 ? '↑ up' : '↓ down'} ${say(Math.abs(last - first))}`;
    return { by: Math.abs(by), text: `${say(first)} to ${say(last)}, ${trend}` };
  }
  const moves = oneOfEachCase(jobs.filter((job) => job.nights.length)).map((job) => ({ job, memory: move(job, 'peak', size, 64), time: move(job, 'elapsed', duration, 30) }));
  moves.sort((a, b) => Math.max(b.memory.by, b.time.by) - Math.max(a.memory.by, a.time.by));
  tableInParts(byId('night-list'), ['Test', 'Peak', 'Time'], 'case(s) that ran more than once', moves, ({ job, memory, time }) => (
    [[linkTo(job), html('small', {}, ` ${job.where}`)], memory.text, time.text]
  ));
}

function showNodes() {
  const nodes = data.nodes.map((values) => unpack('node', values)).map((node) => ({ ...node, words: `${node.name} ${node.partitions}`.toLowerCase() }));
  function details(node) {
    const home = html('div', {}, html('p', { class: 'note' }, `The jobs that it had ${node.when} into the run:`));
    tableInParts(home, ['Job', 'Soft limit', 'Hard limit', 'Peak'], 'job(s)', node.stays.map((stay) => unpack('stay', stay)), ({ place, test, soft, hard }) => (
      [jobs[place] ? linkTo(jobs[place]) : test, soft ? size(soft) : 'none', hard ? size(hard) : 'none', jobs[place]?.peakText]
    ));
    return home;
  }
  const state = ({ isOver, hard, memory }) => (isOver ? `oversubscribed by ${size(hard - memory)}` : memory ? 'not oversubscribed' : 'its memory is unknown');
  const show = rowsInParts(byId('node-list'), 12, `node(s); ${nodes.filter((node) => node.isOver).length} oversubscribed in all`, (node) => expandable('node', [
    html('span', {}, html('b', { class: 'name' }, node.name), html('br'), html('small', {}, node.partitions)),
    html('span', {}, html('span', { class: node.isOver ? 'bad' : '' }, state(node)), node.hard && bar(node.soft, node.hard, { end: node.memory, at: node.memory })),
    html('span', {}, `${node.stays.length} job(s): soft ${size(node.soft)}, hard ${size(node.hard)}${node.memory ? `, on ${size(node.memory)}` : ''}`),
  ], () => details(node)));
  byId('node-search').addEventListener('input', () => show(nodes.filter(matcher(byId('node-search').value))));
  show(nodes);
}

function poolView({ name, resources, waits }) {
  const use = (resource) => html('div', {}, html('p', {}, resource.has_borrowed ? html('b', {}, resource.text) : resource.text),
    chart(resource.text, {
      points: resource.use, isStepped: true, end: resource.use.at(-1)[0], axis: resource.unit === 'memory' ? AXES.memory : AXES.count,
      levels: [{ name: 'max', at: resource.max }, { name: 'deserved', at: resource.deserved, isDashed: true }].filter(({ at }) => at),
    }));
  const held = html('div', {}, html('p', {}, waits.length ? `${waits.length} job(s) waited for it.` : 'No job waited for it.'));
  if (waits.length) {
    tableInParts(held, ['Job', 'Waited', 'Because'], 'job(s)', waits, ([place, length, why]) => [linkTo(jobs[place]), text(length), text(why)]);
  }
  return html('div', { class: 'pool' }, html('h3', {}, name), html('div', { class: 'columns' }, resources.map(use), held));
}

for (const id of ['search', 'group', 'order']) byId(id).addEventListener('input', () => showJobs(chosenJobs()));
for (const button of document.querySelectorAll('[data-group]')) button.addEventListener('click', () => goToJobs('', button.dataset.group));
byId('policy')?.append(linesToCopy([...data.head, ...data.rules.flat().map(text)], 'Copy the policy', 'sizes.yaml'));
byId('pools')?.append(...data.pools.map(poolView));
showUrgent();
showJobs(chosenJobs());
if (byId('nights')) showNights();
if (data.nodes.length) showNodes();
