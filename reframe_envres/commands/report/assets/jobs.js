// This is the list of jobs, from the data that page.py lays out.
const data = JSON.parse(byId('data').textContent);
const text = (number) => data.texts[number];
const inGroupsOf = (length, items) => Array.from({ length: items.length / length }, (_, i) => items.slice(i * length, (i + 1) * length));
const unpack = (kind, values) => Object.fromEntries(data.fields[kind].map(([name, isText], i) => [name, isText ? text(values[i]) : values[i]]));

const jobs = data.jobs.map((values, place) => {
  const job = unpack('job', values);
  return { ...job, place, case: `${job.name} @${job.where}`, group: data.groups[job.group], nights: job.nights.map((night) => unpack('night', night)) };
});

// An address names a job by its case, and adds its run and attempt if the case has several jobs.
// A page that lacks that run opens the case's worst job.
const byCase = new Map();
for (const job of jobs) byCase.set(job.case, [...byCase.get(job.case) ?? [], job]);
const nameOf = (job) => (byCase.get(job.case).length > 1 ? `${job.case} #${job.turn}` : job.case);
const withoutTurn = (name) => name.replace(/ #[\d.]+-\d+$/, '');
function jobNamed(name) {
  const own = byCase.get(withoutTurn(name));
  return own?.find((job) => nameOf(job) === name) ?? own?.[0];
}
const linkTo = (job) => html('a', { class: 'link', href: address('jobs', { search: job.name.replace(/, build$/, ''), job: nameOf(job) }) }, job.test);
const linkWithPlace = (job) => [linkTo(job), html('small', {}, ` ${job.where}`)];

// Each of these names its first few cases. "N more" opens the others.
const NAMED_IN_AN_ITEM = 3;
const items = data.attention.map((values) => unpack('item', values));
const leftOut = data.leftOut.map(({ sentence, parts }) => ({ sentence, parts: parts.map((values) => unpack('part', values)) }));
const itemsByKey = new Map([...items, ...leftOut.flatMap(({ parts }) => parts)].map((item) => [item.key, item]));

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
  const own = [job.test, job.time, job.verdict, job.advice, job.remark, job.differences, job.group.name];
  job.words = [...own, ...Object.values(SHOWN).map((say) => say(job))].join(' ').toLowerCase();
}
const lowerTexts = data.texts.map((one) => one.toLowerCase());
const wordsOf = (query) => query.toLowerCase().split(/\s+/).filter(Boolean);

// A job whose row has all the words comes before one that has some only in its details.
function search(query, among) {
  const words = wordsOf(query), inRow = [], inDetails = [];
  const texts = words.map((word) => lowerTexts.map((one) => one.includes(word)));
  const isInDetails = (job, i) => [job.facts, job.leads, job.directives].some((own) => own.some((number) => texts[i][number]));
  for (const job of among) {
    if (words.every((word) => job.words.includes(word))) inRow.push(job);
    else if (words.every((word, i) => job.words.includes(word) || isInDetails(job, i))) inDetails.push(job);
  }
  return [...inRow, ...inDetails];
}

// A chart shows the figures of the text. So it has no sample above the peak, and a kill is at the peak.
function useOverTime(job) {
  const samples = inGroupsOf(2, job.samples), points = samples.filter(([, amount]) => !job.peak || amount <= job.peak);
  const above = samples.length - points.length, cause = job.died.replaceAll('-', ' ');
  const leftOff = above && html('p', { class: 'note' }, `${above} sample(s) above the peak are not drawn, because they may be too high${job.doubt && `: ${job.doubt}`}.`);
  if (!points.length) {
    const words = job.died ? `There is no sample to draw. The job was killed, ${cause}, and its peak is ${job.peakText}.`
      : job.peak ? "There is no sample to draw. The peak is from the scheduler's accounts, or from the kernel."
        : 'Not measured: the job ended before its first sample, or could not be sampled.';
    return [html('p', {}, words), leftOff];
  }
  const end = Math.max(job.elapsed, samples.at(-1)[0]);
  const levels = [{ name: job.hard === job.soft ? 'limit' : 'hard limit', at: job.hard }];
  if (job.hard !== job.soft) levels.push({ name: 'reserved', at: job.soft, isDashed: true });
  const isAboveSamples = job.peak > Math.max(...points.map(([, amount]) => amount));
  return [
    chart(`Memory over time, with a peak of ${job.peakText}`, {
      points, axis: AXES.memory, peak: job.peak, levels: levels.filter(({ at }) => at), end,
      peakText: (job.died || isAboveSamples) && job.peak && `peak ${job.peakText}`,
      kills: job.died ? [[end, (job.died === 'out-of-memory' && job.peak) || points.at(-1)[1]]] : [],
    }),
    job.died && html('p', { class: 'note' }, `At ✕ the job was killed, ${cause}. It might have gone on to use more.`),
    leftOff,
  ];
}

function nightByNight({ nights }) {
  const labels = nights.map((night) => night.short);
  const series = (key) => nights.map((night, i) => [i, night[key]]).filter(([, amount]) => amount !== null);
  const [forMemory, forTime] = [0, 1].map((cause) => nights.flatMap((night, i) => (night.kills[cause] ?? []).map((amount) => [i, amount])));
  const plot = (title, use, request, axis, kills) => html('div', {}, html('h3', {}, `${title}, night by night`), series(use).length
    ? chart(`${title} of each night, as in the table below`, {
      points: series(use), limits: series(request), axis, labels, end: nights.length - 1, kills,
    })
    : html('p', {}, `Its ${title.toLowerCase()} was not measured in any of these runs.`));
  const or = (amount, say) => (amount === null ? '–' : say(amount));
  const used = (night, amount, say) => (night.died && !night.hasPassed && amount !== null ? `at least ${say(amount)}` : or(amount, say));
  const rows = html('div');
  tableInParts(rows, ['Run', 'Peak', 'Reserved', 'Time', 'Limit', 'Result'], 'run(s)', [...nights].reverse(), (night) => (
    [night.date, used(night, night.peak, size), or(night.reserved, size), used(night, night.elapsed, duration), or(night.limit, duration), night.outcome]
  ));
  return [
    html('div', { class: 'columns' },
      plot('Peak', 'peak', 'reserved', AXES.memory, forMemory),
      plot('Time', 'elapsed', 'limit', AXES.time, forTime)),
    html('p', { class: 'note' }, 'The dashes are the reservation and the time limit. A job was killed at each ✕.'),
    rows,
  ];
}

// These are ready to paste into a terminal.
function leadsOf(job) {
  const [rerun, needs, folder, ...files] = job.leads.map(text);
  return [
    folder && ['Stage folder', toCopy(folder, 'the stage folder')],
    folder && job.hasRunAgain && ['', 'A later run may have used that folder again.'],
    ...files.map((file, i) => [i ? '' : 'Output files', toCopy(folder && !file.startsWith('/') ? `${folder}/${file}` : file, file)]),
    rerun && ['Run it again', toCopy(rerun, 'the options that run it again')],
    needs && ['Also give', needs],
  ].filter(Boolean);
}

function jobDetails(job) {
  const others = byCase.get(job.case).filter((other) => other !== job);
  const facts = [
    ...leadsOf(job),
    ...inGroupsOf(2, job.facts.map(text)),
    ...(job.options ? [['Try the advice', toCopy(job.options, 'the options that try the advice')]] : []),
    ...others.slice(0, 10).map((other, i) => [i ? '' : 'Other jobs', [linkTo(other), ` (${other.result})`]]),
  ].flatMap(([name, value]) => [name && html('dt', {}, name), html('dd', {}, value)]);
  const directives = inGroupsOf(3, job.directives.map(text)).map(([line, from, notes]) => (
    [html('code', {}, line), [from, notes && html('br'), html('small', {}, notes)]]
  ));
  return [
    html('div', { class: 'columns' },
      html('dl', {}, facts),
      job.reserved && html('div', {}, html('h3', {}, 'Memory over time'), useOverTime(job),
        directives.length && table(['Line of the script', 'From'], directives))),
    ...(job.nights.length ? nightByNight(job) : []),
  ];
}

const unused = (job) => (job.peak && job.soft ? job.soft - job.peak : null);

function jobRow(job, isOpen) {
  const { soft, hard, peak } = job, order = byId('order').value;
  const below = (words, tag = 'small') => words && html(tag, { class: 'below' }, words);
  return expandable('job', nameOf(job), isOpen, [
    html('span', {}, html('b', { class: 'name' }, job.test), below(SHOWN.place(job))),
    html('span', {}, SHOWN.use(job),
      peak && (soft || hard) && bar(Math.min(peak, soft || peak), peak, { end: Math.max(soft, hard), at: soft < Math.max(hard, peak) && soft }),
      below(order === 'unused' && unused(job) !== null && `${size(Math.max(0, unused(job)))} unused`)),
    html('span', {}, job.time, below(SHOWN.wait(job) || (order === 'wait' && 'wait not known'))),
    html('span', {}, html('span', { class: job.group.isUrgent ? 'verdict bad' : 'verdict' }, job.verdict),
      below(job.advice && `→ ${job.advice}`, 'code'), below(job.remark), below(job.differences)),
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

function whyNotHere(name) {
  const last = data.earlier.find(([test, where]) => `${text(test)} @${text(where)}` === withoutTurn(name));
  return `This night has no job of ${withoutTurn(name)}.${last ? ` Its last run is of ${text(last[2])}.` : ''} `;
}

// A group or an item counts cases, so it shows one job of each. That job's details lead to the others.
function jobList() {
  const list = rowsInParts(byId('job-list'), 25, jobRow);
  return (state) => {
    const [query, group, order] = ['search', 'group', 'order'].map((id) => byId(id).value);
    const names = state.getAll('job'), item = itemsByKey.get(state.get('more')), rest = item?.places.slice(NAMED_IN_AN_ITEM);
    const places = rest ?? data.counted[group], found = search(query, places?.map((place) => jobs[place]) ?? jobs);
    if (order !== 'urgency') found.sort(ORDERS[order]);
    const isGone = (state.has('more') && !item) || (state.has('group') && !group);
    const notice = [
      ...names.filter((name) => !jobNamed(name)).map(whyNotHere),
      isGone && 'This night has no such cases as the link names, so these are all of its jobs.',
      item && `These are the other cases of “${item.name}: ${item.sentence}” `,
      item && html('a', { href: address('jobs', {}) }, 'Show all jobs'),
    ];
    byId('job-notice').replaceChildren(...notice.filter(Boolean));
    const among = group ? ` among the cases “${byId('group').selectedOptions[0].text}”` : '';
    list(found, { noun: places ? 'case(s)' : 'job(s)', open: names.map(jobNamed).filter(Boolean), ifNone: jobs.length ? `No job matches “${query}”${among}.` : undefined });
  };
}
