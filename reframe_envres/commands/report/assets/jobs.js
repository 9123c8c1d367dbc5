// This is the list of jobs, from the data that page.py lays out.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId('data').textContent);
const text = (number) => data.texts[number];
const inGroupsOf = (length, items) => Array.from({ length: items.length / length }, (_, i) => items.slice(i * length, (i + 1) * length));
const unpack = (kind, values) => Object.fromEntries(data.fields[kind].map(([name, isText], i) => [name, isText ? text(values[i]) : values[i]]));
const address = (section, state) => `#${section}?${new URLSearchParams(Object.entries(state).filter(([, value]) => value !== ''))}`;
const linkTo = (job) => html('a', { class: 'link', href: address('jobs', { search: job.test, open: job.place }) }, job.test);

const jobs = data.jobs.map((values, place) => {
  const job = unpack('job', values);
  return { ...job, place, group: data.groups[job.group], nights: job.nights.map((night) => unpack('night', night)) };
});

// Each of these gives one text of a job's row, so that the search finds all that the row shows.
const SHOWN = {
  place: (job) => `${job.where}, ${job.result}`,
  use: ({ reserved, hasRequest, peak, peakText }) => (
    !reserved ? 'no job' : !hasRequest ? peakText : peak ? `${peakText} of ${reserved}` : `${peakText}; ${reserved} reserved`
  ),
  limit: (job) => (job.limit && (job.died || job.noMax || job.hard !== job.soft) ? `Hard limit: ${job.limit}. ${job.noMax}` : ''),
  wait: (job) => (job.wait === null ? '' : `waited ${duration(job.wait)}`),
};
for (const job of jobs) {
  const own = [job.test, job.time, job.verdict, job.advice, job.remark, job.group.name];
  job.words = [...own, ...Object.values(SHOWN).map((say) => say(job))].join(' ').toLowerCase();
}
const lowerTexts = data.texts.map((one) => one.toLowerCase());
const wordsOf = (query) => query.toLowerCase().split(/\s+/).filter(Boolean);

// A job whose row has all the words comes before one that has some only in its details.
function search(query, among) {
  const words = wordsOf(query), inRow = [], inDetails = [];
  const texts = words.map((word) => lowerTexts.map((one) => one.includes(word)));
  const isInDetails = (job, i) => [job.facts, job.directives, data.rules[job.rule] ?? []].some((own) => own.some((number) => texts[i][number]));
  for (const job of among) {
    if (words.every((word) => job.words.includes(word))) inRow.push(job);
    else if (words.every((word, i) => job.words.includes(word) || isInDetails(job, i))) inDetails.push(job);
  }
  return [...inRow, ...inDetails];
}

function useOverTime(job) {
  const points = inGroupsOf(2, job.samples), end = Math.max(job.elapsed, points.at(-1)?.[0] ?? 0);
  if (!points.length && !(job.died && job.peak)) {
    return html('p', {}, job.peak
      ? "There are no samples. The peak is from the scheduler's accounts, or from the kernel."
      : 'Not measured: the job ended before its first sample, or could not be sampled.');
  }
  const levels = [{ name: job.hard === job.soft ? 'limit' : 'hard limit', at: job.hard }];
  if (job.hard !== job.soft) levels.push({ name: 'reserved', at: job.soft, isDashed: true });
  const isAboveSamples = job.peak > Math.max(...points.map(([, amount]) => amount));
  return [
    chart(`Memory over time, with a peak of ${job.peakText}`, {
      points, axis: AXES.memory, peak: job.peak, levels: levels.filter(({ at }) => at), end,
      peakText: (job.died || isAboveSamples) && job.peak && `peak ${job.peakText}`,
      kills: job.died ? [[end, job.died === 'out-of-memory' ? job.peak : points.at(-1)?.[1] ?? job.peak]] : [],
    }),
    job.died && html('p', { class: 'note' }, `At ✕ the job was killed, ${job.died.replaceAll('-', ' ')}. It might have gone on to use more.`),
  ];
}

function nightByNight({ nights }) {
  const labels = nights.map((night) => night.short);
  const series = (key) => nights.map((night, i) => [i, night[key]]).filter(([, amount]) => amount !== null);
  const plot = (title, use, request, axis, kill) => html('div', {}, html('h3', {}, `${title}, night by night`),
    chart(`${title} of each night, as in the table below`, {
      points: series(use), limits: series(request), axis, labels, end: nights.length - 1,
      kills: nights.flatMap((night, i) => (night.died === kill ? [[i, Math.min(night[use] ?? 0, night[request] ?? Infinity)]] : [])),
    }));
  const or = (amount, say) => (amount === null ? '–' : say(amount));
  const used = (night, amount, say) => (night.died && !night.hasPassed && amount !== null ? `at least ${say(amount)}` : or(amount, say));
  const rows = html('div');
  tableInParts(rows, ['Run', 'Peak', 'Reserved', 'Time', 'Limit', 'Result'], 'run(s)', [...nights].reverse(), (night) => (
    [night.date, used(night, night.peak, size), or(night.reserved, size), used(night, night.elapsed, duration), or(night.limit, duration), night.outcome]
  ));
  return [
    html('div', { class: 'columns' },
      plot('Peak', 'peak', 'reserved', AXES.memory, 'out-of-memory'),
      plot('Time', 'elapsed', 'limit', AXES.time, 'out-of-time')),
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
      job.reserved && html('div', {}, html('h3', {}, 'Memory over time'), useOverTime(job)),
      directives.length && html('div', {}, table(['Line of the script', 'From'], directives)),
      job.rule !== null && linesToCopy(data.rules[job.rule].map(text), 'Copy this rule')),
    ...(job.nights.length ? nightByNight(job) : []),
  ];
}

const unused = (job) => (job.peak && job.soft ? job.soft - job.peak : null);

function jobRow(job) {
  const { soft, hard, peak } = job, order = byId('order').value;
  const below = (words, tag = 'small') => words && html(tag, { class: 'below' }, words);
  return expandable('job', [
    html('span', {}, html('b', { class: 'name' }, job.test), below(SHOWN.place(job))),
    html('span', {}, SHOWN.use(job),
      peak && (soft || hard) && bar(Math.min(peak, soft || peak), peak, { end: Math.max(soft, hard), at: soft < Math.max(hard, peak) && soft }),
      below(order === 'unused' && unused(job) !== null && `${size(Math.max(0, unused(job)))} unused`)),
    html('span', {}, job.time, below(SHOWN.wait(job) || (order === 'wait' && 'wait not known'))),
    html('span', {}, html('span', { class: job.group.isUrgent ? 'verdict bad' : 'verdict' }, job.verdict),
      below(job.advice && `→ ${job.advice}`, 'code'), below(job.remark)),
    SHOWN.limit(job) && html('small', { class: 'limit' }, SHOWN.limit(job)),
  ], () => jobDetails(job));
}

const highestFirst = (amount) => (a, b) => (amount(b) ?? -Infinity) - (amount(a) ?? -Infinity) || 0;
const ORDERS = {
  urgency: (a, b) => a.place - b.place,
  unused: highestFirst(unused),
  peak: highestFirst((job) => job.peak),
  time: highestFirst((job) => job.elapsed),
  wait: highestFirst((job) => job.wait),
  name: ((collator) => (a, b) => collator.compare(a.test, b.test))(new Intl.Collator('en', { numeric: true })),
};
const listJobs = rowsInParts(byId('job-list'), 25, 'job(s)', jobRow);

// `first` comes at the top, and is opened.
function showJobs(first) {
  const [query, group, order] = ['search', 'group', 'order'].map((id) => byId(id).value);
  const found = search(query, jobs.filter((job) => !group || job.group.key === group));
  if (order !== 'urgency') found.sort(ORDERS[order]);
  const among = group ? ` among those that are ${byId('group').selectedOptions[0].text}` : '';
  listJobs(first ? [first, ...found.filter((job) => job !== first)] : found, jobs.length ? `No job matches “${query}”${among}.` : undefined);
  if (first) byId('job-list').querySelector('details').open = true;
}
