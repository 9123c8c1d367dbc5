"""Clear a ledger of what dead and suspended runs have left in it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from . import ledger as book
from .folder import Folder
from .ledger import JobLocator, Ledger, Liveness, LookupResult, SharedState

# `ask(jobs, known_ids)` looks each job up in its scheduler. A job whose id was never recorded is
# searched for by its script, and the ids in `known_ids` are skipped, as they are other jobs'.
Ask = Callable[[Sequence[JobLocator], set[str]], list[LookupResult | None]]


class Observer(NamedTuple):
    user: str
    host: str
    pid: int
    system: str
    clock: Callable[[], float]
    ask: Ask


def tidy(ledger: Ledger, folder: Folder, observer: Observer, own: str = '') -> bool:
    """Drop what dead and suspended runs have no use for. Return True if that changed anything."""
    runs, now = ledger['runs'], observer.clock()

    def state() -> object:
        return ledger['is_complete'], [
            (run['is_dead'], len(run['claims'])) for run in runs.values()
        ]

    before = state()
    for name, run in list(runs.items()):
        if run['is_dead'] or not folder.is_alive(int(name)):
            book.drop_dead_run(ledger, name)
        elif name != own:
            book.pass_over(run, observer.system, now)
    if not ledger['is_complete']:
        ledger['is_complete'] = not folder.has_other_runs(map(int, runs))
    return state() != before


class Orphans(NamedTuple):
    """These are the jobs of dead runs, by their run and their key there."""

    jobs: dict[tuple[str, str], JobLocator]
    ages: dict[tuple[str, str], float]  # No living run had been tracking each for this long.
    known_ids: set[str]
    found_at: float

    def look_up(self, observer: Observer) -> 'Results':
        """Ask the schedulers. They may be slow, so the ledger must not be locked meanwhile."""
        return dict(
            zip(self.jobs, observer.ask([*self.jobs.values()], self.known_ids), strict=True)
        )


Results = dict[tuple[str, str], LookupResult | None]


def find_orphans(folder: Folder, observer: Observer) -> Orphans:
    with folder.ledger() as ledger:
        changed, now = tidy(ledger, folder, observer), observer.clock()
        known = {job['id'] for _, e in book.entries(ledger) if (job := e['job']) and job['id']}
        orphans = Orphans({}, {}, known, now)
        for name, run in ledger['runs'].items():
            for key, entry in run['claims'].items():
                if run['is_dead'] and (job := entry['job']):
                    orphans.jobs[name, key] = job
                    orphans.ages[name, key] = book.age(entry, observer.system, now)
        if changed:
            SharedState(ledger).admit()
    return orphans


def free_orphans(folder: Folder, observer: Observer, orphans: Orphans, results: Results) -> None:
    """End the claims of those orphans that have ended."""
    with folder.ledger() as ledger:
        runs = ledger['runs']
        for (name, key), result in results.items():
            claims = runs[name]['claims'] if name in runs and runs[name]['is_dead'] else {}
            if result and key in claims and (job := claims[key]['job']):
                # Another run may have seen the job alive meanwhile, and then its age begins again.
                age = book.age(claims[key], observer.system, orphans.found_at)
                if book.has_ended(job, result, min(orphans.ages[name, key], age)):
                    del claims[key]
                elif result.liveness is Liveness.LIVES:
                    job['id'] = job['id'] or result.id
                    claims[key]['since'].clear()  # Its time limit may not have begun.
        _drop_doubles(ledger)
        tidy(ledger, folder, observer)
        SharedState(ledger).admit()


def sweep(folder: Folder, observer: Observer) -> Results:
    """Take all three steps at once, and give what the schedulers have said."""
    orphans = find_orphans(folder, observer)
    results = orphans.look_up(observer) if orphans.jobs else {}
    if results:
        free_orphans(folder, observer, orphans, results)
    return results


def _drop_doubles(ledger: Ledger) -> None:
    """A later run may use a dead run's stage folder, and so be taken for the one with its job."""
    ids = set()
    for run in sorted(ledger['runs'].values(), key=lambda run: run['is_dead']):
        for key, entry in list(run['claims'].items()):
            if (job := entry['job']) and job['id'] and job['cluster']:
                name = job['scheduler'], job['cluster'], job['id']
                if run['is_dead'] and name in ids:
                    del run['claims'][key]
                ids.add(name)
