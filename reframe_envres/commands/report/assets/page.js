// These are the page's other sections, and the state that its address holds.
const NAMED_IN_AN_ITEM = 3;

function showAttention() {
  if (!data.attention.length) return byId('urgent').append(html('p', { class: 'lead' }, 'Nothing has gone wrong.'));
  function item({ key, name, sentence, places, nodes }) {
    const named = [
      ...places.slice(0, NAMED_IN_AN_ITEM).map((place) => [linkTo(jobs[place]), html('small', {}, ` ${jobs[place].where}`)]),
      ...nodes.slice(0, NAMED_IN_AN_ITEM).map((node) => [html('a', { href: address('nodes', { node }) }, node)]),
    ];
    const more = places.length + nodes.length - named.length;
    if (more) named.push([html('a', { href: nodes.length ? address('nodes', { node: 'oversubscribed by' }) : address('jobs', { group: key }) }, `${more} more`)]);
    return html('li', {}, html('span', { class: 'bad' }, `${name}: `), named.flatMap((parts, i) => [i && ', ', ...parts]), html('br'), sentence);
  }
  const list = html('ol');
  listInParts(byId('urgent'), list, list, 10, 'item(s)', item)(data.attention.map((values) => unpack('item', values)));
}

function showNights() {
  if (!data.moves.length) return byId('nights').querySelector('.note').replaceChildren("No case's use has moved by a tenth.");
  tableInParts(byId('night-list'), ['Test', 'Peak', 'Time'], 'case(s)', data.moves, ([place, peak, time]) => (
    [[linkTo(jobs[place]), html('small', {}, ` ${jobs[place].where}`)], text(peak), text(time)]
  ));
}

function showHours() {
  const { whole: [count, nodeHours, gpuHours], unknown, tables } = data.hours;
  const views = Object.entries(tables).filter(([, rows]) => rows.length).map(([title, rows]) => {
    const home = html('div');
    tableInParts(home, [title, 'Jobs', 'Node-hours', 'GPU-hours'], `${title.toLowerCase()}(s)`, rows, (row) => row.map(text));
    return home;
  });
  byId('hours').append(
    html('p', {}, `In all records, ${count} job(s) have taken ${nodeHours} node-hours and ${gpuHours} GPU-hours.`,
      unknown && ` The time of ${unknown} of them is not known.`),
    html('p', { class: 'note' }, 'A node counts whole, even if the job has shared it.'),
    html('div', { class: 'columns figures' }, views));
}

// This gives the function that shows the nodes which match the search.
function nodeList() {
  const state = ({ isOver, hard, memory }) => (isOver ? `oversubscribed by ${size(hard - memory)}` : memory ? 'not oversubscribed' : 'its memory is unknown');
  const sums = (node) => `${node.stays.length} job(s): reserved ${size(node.soft)}, hard ${size(node.hard)}${node.memory ? `, on ${size(node.memory)}` : ''}`;
  const nodes = data.nodes.map((values) => unpack('node', values));
  for (const node of nodes) {
    node.stays = node.stays.map((stay) => unpack('stay', stay));
    node.words = [node.name, node.partitions, state(node), sums(node), ...node.stays.map((stay) => stay.test)].join(' ').toLowerCase();
  }
  function details(node) {
    const home = html('div', {}, html('p', { class: 'note' }, `The jobs that it had ${node.when} into the run:`));
    tableInParts(home, ['Job', 'Reserved', 'Hard limit', 'Peak', 'Counts as'], 'job(s)', node.stays, ({ place, test, counts }) => {
      const job = jobs[place];
      return [job ? linkTo(job) : test, job?.reserved, job?.limit, job?.peakText, counts ? size(counts) : 'nothing'];
    });
    return home;
  }
  const show = rowsInParts(byId('node-list'), 12, `node(s); ${nodes.filter((node) => node.isOver).length} oversubscribed in all`, (node) => expandable('node', [
    html('span', {}, html('b', { class: 'name' }, node.name), html('br'), html('small', {}, node.partitions)),
    html('span', {}, html('span', { class: node.isOver ? 'bad' : '' }, state(node)), node.hard && bar(node.soft, node.hard, { end: node.memory, at: node.memory })),
    html('span', {}, sums(node)),
  ], () => details(node)));
  return () => {
    const query = byId('node-search').value;
    show(nodes.filter((node) => wordsOf(query).every((word) => node.words.includes(word))), `No node matches “${query}”.`);
  };
}

function poolView({ name, resources, waits }) {
  const use = (resource) => html('div', {}, html('p', {}, resource.has_borrowed ? html('b', {}, resource.text) : resource.text),
    chart(resource.text, {
      points: resource.use, isStepped: true, end: resource.use.at(-1)[0], axis: resource.unit === 'memory' ? AXES.memory : AXES.count,
      levels: [{ name: 'max', at: resource.max }, { name: 'guaranteed', at: resource.deserved, isDashed: true }].filter(({ at }) => at),
    }));
  const held = html('div', {}, html('p', {}, waits.length ? `${waits.length} job(s) waited for it.` : 'No job waited for it.'));
  if (waits.length) {
    tableInParts(held, ['Job', 'Waited', 'Why'], 'job(s)', waits, ([place, length, why]) => [linkTo(jobs[place]), text(length), text(why)]);
  }
  return html('div', { class: 'pool' }, html('h3', {}, name), html('div', { class: 'columns' }, resources.map(use), held));
}

// The address has the filters, so that Back, a reload and a pasted link all show what it names.
const FILTERS = { search: 'search', group: 'group', order: 'order', node: 'node-search' };
const showNodes = data.nodes.length ? nodeList() : () => {};

function followAddress() {
  const [section, query] = location.hash.slice(1).split(/\?(.*)/s), state = new URLSearchParams(query);
  for (const [name, id] of Object.entries(FILTERS)) {
    const control = byId(id);
    if (control) control.value = state.get(name) ?? '';
    if (control?.selectedIndex < 0) control.selectedIndex = 0;
  }
  const first = /^\d+$/.test(state.get('open')) && jobs[state.get('open')];
  showJobs(first);
  showNodes();
  if (query) byId(section)?.querySelector('summary')?.focus();
  byId(section)?.scrollIntoView();
}

function changeFilter(name) {
  const state = Object.fromEntries(Object.entries(FILTERS).map(([key, id]) => [key, byId(id)?.value ?? '']));
  history.replaceState(null, '', address(name === 'node' ? 'nodes' : 'jobs', { ...state, order: state.order === 'urgency' ? '' : state.order }));
  (name === 'node' ? showNodes : showJobs)();
}

for (const [name, id] of Object.entries(FILTERS)) byId(id)?.addEventListener('input', () => changeFilter(name));
addEventListener('hashchange', followAddress);
// A link to the present address changes nothing, and should lead there all the same.
addEventListener('click', ({ target }) => target.closest('a')?.hash === location.hash && location.hash && followAddress());
if (data.rules.length) byId('policy').append(linesToCopy([...data.head, ...data.rules.flat().map(text)], 'Copy the policy', 'sizes.yaml'));
byId('pools')?.append(...data.pools.map(poolView));
showAttention();
if (byId('nights')) showNights();
showHours();
followAddress();
