// These are the page's other sections.
const nodes = data.nodes.map((values) => unpack('node', values)).map((node) => ({ ...node, whole: `${node.name} @${node.system}` }));
const oversubscribed = nodes.filter((node) => node.isOver);

function itemView({ key, name, sentence, places }, kind, isOfNodes) {
  const about = isOfNodes ? oversubscribed : places.map((place) => jobs[place]);
  const linkToNode = (node) => [html('a', { href: address('nodes', { 'open-node': node.whole }) }, node.name), html('small', {}, ` ${node.system}`)];
  const named = about.slice(0, NAMED_IN_AN_ITEM).map(isOfNodes ? linkToNode : linkWithPlace), more = about.length - named.length;
  if (more) named.push([html('a', { href: isOfNodes ? address('nodes', { 'more-nodes': 1 }) : address('jobs', { more: key }) }, `${more} more`)]);
  return html('li', {}, html('span', { class: kind }, about.length ? `${name}: ` : name), named.flatMap((parts, i) => [i && ', ', ...parts]), html('br'), sentence);
}

function showAttention() {
  const list = html('ol');
  listInParts(byId('urgent'), list, list, 20, (item) => itemView(item, 'bad', !item.places.length))(items, { noun: 'item(s)' });
}

function showLeftOut() {
  byId('saving').firstElementChild.after(...leftOut.map(({ sentence, parts }) => {
    const home = html('div', { class: 'left-out' }, html('p', {}, sentence)), list = html('ul');
    listInParts(home, list, list, 3, (part) => itemView(part, 'amount'))(parts, { noun: 'reason(s)' });
    return home;
  }));
}

function showNights() {
  if (!data.moves.length) return byId('nights').querySelector('.note').replaceChildren("No case's use has moved by a tenth.");
  tableInParts(byId('night-list'), ['Test', 'Peak', 'Time'], 'case(s)', data.moves, ([place, peak, time]) => (
    [linkWithPlace(jobs[place]), text(peak), text(time)]
  ));
}

// The night's hours stand beside those of all records.
function showHours() {
  function span({ title, whole: [count, nodeHours, gpuHours], unknown, tables }) {
    const home = html('div', {}, html('h3', {}, title),
      html('p', {}, `${count} job(s) have taken ${nodeHours} node-hours and ${gpuHours} GPU-hours.`, unknown && ` The time of ${unknown} of them is not known.`));
    for (const [head, rows] of Object.entries(tables).filter(([, own]) => own.length)) {
      tableInParts(home, [head, 'Jobs', 'Node-hours', 'GPU-hours'], `${head.toLowerCase()}(s)`, rows, (row) => row.map(text));
    }
    return home;
  }
  byId('hours').append(
    html('p', { class: 'note' }, 'A node counts whole, even if the job has shared it.'),
    html('div', { class: 'columns figures' }, data.hours.map(span)));
}

// This gives the function that shows the nodes which an address names.
function nodeList() {
  const state = ({ isOver, hard, memory }) => (isOver ? `oversubscribed by ${size(hard - memory)}` : memory ? 'not oversubscribed' : 'its memory is unknown');
  const sums = (node) => `${node.stays.length} job(s): reserved ${size(node.soft)}, hard ${size(node.hard)}${node.memory ? `, on ${size(node.memory)}` : ''}`;
  for (const node of nodes) {
    node.stays = node.stays.map((stay) => unpack('stay', stay));
    node.words = [node.name, node.partitions, state(node), sums(node), ...node.stays.map((stay) => stay.test)].join(' ').toLowerCase();
  }
  function details(node) {
    const home = html('div', {}, html('p', { class: 'note' }, `It had these jobs at ${moment(node.when)}:`));
    tableInParts(home, ['Job', 'Reserved', 'Hard limit', 'Peak', 'Counts as'], 'job(s)', node.stays, ({ place, test, counts }) => {
      const job = jobs[place];
      return [job ? linkTo(job) : test, job?.reserved, job?.limit, job?.peakText, counts ? size(counts) : 'nothing'];
    });
    return home;
  }
  const show = rowsInParts(byId('node-list'), 12, (node, isOpen) => expandable('node', node.whole, isOpen, [
    html('span', {}, html('b', { class: 'name' }, node.name), html('br'), html('small', {}, node.partitions)),
    html('span', {}, html('span', { class: node.isOver ? 'bad' : '' }, state(node)), node.hard && bar(node.soft, node.hard, { end: node.memory, at: node.memory })),
    html('span', {}, sums(node)),
  ], () => details(node)));
  const nodeNamed = (name) => nodes.find((node) => node.whole === name);
  return (asked) => {
    const query = byId('node-search').value, names = asked.getAll('open-node'), isRest = asked.has('more-nodes');
    byId('node-notice').replaceChildren(
      ...names.filter((name) => !nodeNamed(name)).map((name) => `No job of this night ran on ${name}. `),
      ...(isRest ? ['These are the other oversubscribed nodes. ', html('a', { href: address('nodes', {}) }, 'Show all nodes')] : []));
    const found = (isRest ? oversubscribed.slice(NAMED_IN_AN_ITEM) : nodes).filter((node) => wordsOf(query).every((word) => node.words.includes(word)));
    show(found, { noun: `node(s); ${oversubscribed.length} oversubscribed in all`, ifNone: `No node matches “${query}”.`, open: names.map(nodeNamed).filter(Boolean) });
  };
}

function poolView({ system, name, resources, waits }) {
  const use = (resource) => html('div', {}, html('p', {}, resource.has_borrowed ? html('b', {}, resource.text) : resource.text),
    html('p', { class: 'note' }, `The time counts from ${moment(resource.started)}.`),
    chart(resource.text, {
      points: resource.use, isStepped: true, end: resource.use.at(-1)[0], axis: resource.unit === 'memory' ? AXES.memory : AXES.count,
      levels: [{ name: 'max', at: resource.max }, { name: 'guaranteed', at: resource.deserved, isDashed: true }].filter(({ at }) => at),
    }));
  const held = html('div', {}, html('p', {}, waits.length ? `${waits.length} job(s) waited for it.` : 'No job waited for it.'));
  if (waits.length) {
    tableInParts(held, ['Job', 'Waited', 'Why'], 'job(s)', waits, ([place, length, why]) => [linkWithPlace(jobs[place]), text(length), text(why)]);
  }
  return html('div', { class: 'pool' }, html('h3', {}, `${name} on ${system}`), html('div', { class: 'columns' }, resources.map(use), held));
}

if (byId('jobs')) addView('jobs', { controls: { search: 'search', group: 'group', order: 'order' }, only: 'more', open: 'job', show: jobList() });
if (nodes.length) addView('nodes', { controls: { node: 'node-search' }, only: 'more-nodes', open: 'open-node', show: nodeList() });
if (items.length) showAttention();
if (byId('saving')) showLeftOut();
if (byId('earlier')) tableInParts(byId('earlier'), ['Test', 'Where', 'Last run'], 'case(s)', data.earlier, (row) => row.map(text));
if (byId('nights')) showNights();
showHours();
byId('pools')?.append(...data.pools.map(poolView));
followAddress();
