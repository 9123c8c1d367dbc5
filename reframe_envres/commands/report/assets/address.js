// The address has the filters and the open rows, so that Back, a reload and a pasted link all show
// what it names. It names a row by its case or node, which the next day's page has too.
const address = (section, state) => `#${section}?${new URLSearchParams(state)}`;
const written = (section, state) => address(section, state).replace(/\?$/, '');

function read(hash = location.hash) {
  const [section, query] = hash.slice(1).split(/\?(.*)/s);
  return { section, state: new URLSearchParams(query) };
}

// Each list that can be filtered is a view, by the name of its section. It has:
//   controls  the ids of its controls, by their names in the address
//   only      the name in the address that narrows it to what a count has counted
//   open      the name in the address of each open row
//   show      the function that lists what a state names
const views = {};

function changeAddress(section, change) {
  const { state } = read();
  change(state);
  history.replaceState(null, '', written(section, state));
}

function addView(section, view) {
  views[section] = view;
  for (const [name, id] of Object.entries(view.controls)) {
    byId(id).addEventListener('input', ({ target }) => {
      changeAddress(section, (state) => {
        for (const old of [name, view.open, ...(name === 'group' ? [view.only] : [])]) state.delete(old);
        if (target.value && target.selectedIndex !== 0) state.set(name, target.value);
      });
      showView(view, read().state);
    });
  }
  // A row that the address has opened tells of that too, and then changes nothing.
  byId(section).addEventListener('toggle', ({ target }) => {
    if (!target.isConnected || target.open === target.isInAddress) return;
    target.isInAddress = target.open;
    changeAddress(section, (state) => {
      state.delete(view.open);
      for (const row of byId(section).querySelectorAll('details[open]')) state.append(view.open, row.dataset.name);
    });
    view.shown = partOf(view, read().state);
  }, true);
}

const partOf = (view, state) => JSON.stringify([...Object.keys(view.controls), view.only, view.open].map((name) => state.getAll(name)));

function showView(view, state) {
  if (view.shown === partOf(view, state)) return;
  view.shown = partOf(view, state);
  for (const [name, id] of Object.entries(view.controls)) {
    const control = byId(id), value = state.get(name) ?? '';
    if (control.value !== value) control.value = value;
    if (control.selectedIndex < 0) control.selectedIndex = 0;
  }
  view.show(state);
}

function followAddress() {
  const { section, state } = read();
  for (const view of Object.values(views)) showView(view, state);
  byId(section)?.scrollIntoView();
  if (history.state) return scrollTo(0, history.state.scrolled);
  if (views[section] && state.size) (byId(section).querySelector('details[open] summary') ?? byId(section).querySelector('summary'))?.focus();
}

// A link changes only the list that it filters. The order of the jobs and the other list stay.
function followLink(event) {
  const hash = event.target.closest('a[href^="#"]')?.hash;
  if (!hash || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const { section, state: asked } = read(hash), { state } = read(), view = views[section];
  if (hash.includes('?')) {
    for (const name of [...Object.keys(view.controls), view.only, view.open]) if (name !== 'order') state.delete(name);
    for (const [name, value] of asked) state.append(name, value);
  }
  const next = written(section, state), isNew = next !== location.hash;
  history.replaceState(isNew ? { scrolled: scrollY } : null, '');
  if (isNew) history.pushState(null, '', next);
  followAddress();
  // The keyboard goes on from there, as it would after any other link.
  if (!byId(section).contains(document.activeElement)) Object.assign(byId(section), { tabIndex: -1 }).focus({ preventScroll: true });
}

addEventListener('hashchange', followAddress);
addEventListener('click', followLink);
