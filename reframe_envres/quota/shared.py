"""Take one run's part in a shared folder.

The run knows its own claims, and the ledger has a copy.
"""

import itertools
import math
import random
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from ..model.allocation import Charge, Share
from ..model.resources import Amounts
from ..monitor.poller import MOMENT
from ..policy.pools import Quotas
from ..schedulers.commands import TIMEOUT
from . import ledger as book
from .admission import LOOKAHEAD, Account, Claim
from .folder import MAX_RUNS, Folder, FolderError
from .ledger import ClaimEntry, JobLocator, Ledger, RunEntry, SharedState
from .sweeping import Observer, Orphans, Results, find_orphans, free_orphans, tidy

# These are in seconds.
LOOK_EVERY, LOOK_WHEN_IDLE, ASK_EVERY = 0.5, 10, 5
LOCK_LOSS_APART = 120  # A run that is taken for dead twice within this has not just lost its lock.


# This asks a question in another thread, and waits for the answer for at most so many seconds.
InBackground = Callable[[Callable[[], None], float], object]


@dataclass
class _Own:
    key: str
    kind: object
    lane: object  # This is its kind and its slot limits.
    ticket: int | None = None
    job: JobLocator | None = None
    since: dict[str, float] = field(default_factory=dict)


class SharedAdmission:
    """This works like `Admission`, but a claim may be admitted, or lose its turn, at any `look`."""

    def __init__(
        self,
        quotas: Quotas,
        folder: Folder,
        observer: Observer,
        in_background: InBackground = lambda question, wait: question(),
    ) -> None:
        self.accounts = {share: Account(share) for share in quotas.shares}
        self.problem, self._failing_since = '', 0.0
        self.disagreements: dict[str, None] = {}
        self.dead_runs: dict[str, RunEntry] = {}  # Their jobs still count.
        self._taken_for_dead_at = -math.inf
        self._has_private_locks = False
        self._folder, self._observer, self._limits = folder, observer, book.limits_of(quotas)
        self._claims: dict[Claim, _Own] = {}
        self._queued: Counter[object] = Counter()  # This counts the waiting claims of each lane.
        self._keys = itertools.count()
        self._entries: Mapping[str, ClaimEntry] = {}
        self._looked_at = self._asked_at = observer.clock()
        self.is_behind = False  # The ledger lacks a change of ours.
        self._in_background, self._is_asking = in_background, False
        self._answer: tuple[Orphans, Results] | None = None
        folder.create()
        with folder.ledger() as ledger:
            numbers = iter(lambda: random.SystemRandom().randint(1, MAX_RUNS), None)
            free = (number for number in numbers if str(number) not in ledger['runs'])
            self.name = str(next(filter(folder.enter, free)))
            self._exchange(ledger)
        if self.dead_runs:
            self._sweep(MOMENT)

    def request(self, claim: Claim) -> None:
        kind = _kind(claim.charge.share.name, claim.charge.amounts)
        own = _Own(str(next(self._keys)), kind, (kind, claim.slot_limits))
        if claim.goes_first:  # It passes this run's jobs, but no other run's.
            waiting = (x.ticket for other, x in self._claims.items() if not other.admitted)
            own.ticket = min(filter(None, waiting), default=None)
            self._claims = {claim: own, **self._claims}
        else:
            self._claims[claim] = own
        self._queued[own.lane] += 1
        # If nobody waits, we leave the decision to `begin`, which saves a write of the ledger.
        claim.admitted = self._queued.total() == 1 and not self._is_contested
        if (claim.goes_first or self._queued[own.lane] <= LOOKAHEAD) and not claim.admitted:
            self._sync()
        else:
            self.is_behind = True

    def begin(self, claim: Claim, job: JobLocator) -> bool:
        """Call this before a submission.

        Return False if the job has lost its turn, or the folder fails.
        """
        self._sync(beginning=(claim, job))
        claim.admitted = self._claims[claim].job is not None
        return claim.admitted

    def submitted(self, claim: Claim, job_id: str) -> None:
        """Note a job's id. Until the ledger has that, other runs can find the job by its script.

        In a burst of submissions, the next job's `begin` or our next look writes it.
        """
        if job := self._claims[claim].job:
            job['id'], self.is_behind, self._looked_at = job_id, True, -math.inf
            if len(self._claims) == 1:  # Under ReFrame's serial policy, no look may follow.
                self._sync()

    def runs(self, claim: Claim) -> None:
        """Note that the job's time limit has begun."""
        self._claims[claim].since.setdefault(self._observer.system, self._observer.clock())

    def recharge(self, claim: Claim, charge: Charge) -> None:
        claim.charge = charge
        self._sync()

    def leave_slot(self, claim: Claim) -> None:
        claim.leave_slot()
        self._sync()

    def release(self, claim: Claim) -> None:
        del self._claims[claim]
        # If nobody waits for its room, our next look will do. We look only while we have jobs.
        if claim.admitted and (self._is_contested or not self._claims):
            self._sync()
        else:  # After an abort, there may also be thousands that were waiting.
            self.is_behind = True

    @property
    def _is_contested(self) -> bool:
        """Tell whether a job of any run was waiting when we last saw the ledger."""
        return bool(self.problem) or any(entry['state'] == 'waiting' for _, entry in self._all)

    def look(self) -> None:
        now = self._observer.clock()
        if now - self._looked_at < LOOK_EVERY:
            return
        waits = self.is_behind or any(not own.job for own in self._claims.values())
        if not waits and now - self._looked_at < LOOK_WHEN_IDLE:
            return
        if self._answer or (waits and self.dead_runs and now - self._asked_at >= ASK_EVERY):
            self._sweep(0)
        self._sync()

    def close(self) -> None:
        """Leave the folder. What this run still holds is then a dead run's."""
        self._sync()
        self._folder.leave()
        self._is_asking, self._answer = False, None  # An earlier question lacks our own jobs.
        self._sweep(TIMEOUT)
        self._folder.leave()

    @property
    def failing_for(self) -> float:
        return self._observer.clock() - self._failing_since if self.problem else 0

    def lack(self, share: Share, needs: Amounts) -> str:
        return self._state.admission.lack(self._state.shares[share.name], needs)

    def is_overrun(self, share: Share) -> bool:
        return self._state.admission.is_overrun(self._state.shares[share.name])

    def obstacle(self, claim: Claim) -> str:
        if self.problem:
            return 'the shared folder cannot be used'
        entry = self._entries.get(self._claims[claim].key) or self._entry(claim, None)
        others = sum(run != self.name and e['state'] != 'waiting' for run, e in self._all)
        told = self._state.obstacle(self.name, entry)
        return f'{told}; other runs have {others} job(s) queued or running' if others else told

    def _sweep(self, wait: float) -> None:
        """Ask about the jobs of dead runs, and free those that an answer shows to have ended.

        Only the question is asked in the background. A process holds its file locks for all of
        its threads, so only one thread may use the folder.
        """
        try:
            if not self._is_asking and (orphans := find_orphans(self._folder, self._observer)).jobs:
                self._is_asking = True
                self._in_background(partial(self._look_up, orphans), wait)
            if answer := self._answer:
                self._is_asking, self._answer = False, None
                free_orphans(self._folder, self._observer, *answer)
        except FolderError as error:
            self._fail(error)
        self._asked_at = self._observer.clock()

    def _look_up(self, orphans: Orphans) -> None:
        results: Results = {}
        try:
            results = orphans.look_up(self._observer)
        finally:
            self._answer = orphans, results

    def _fail(self, error: FolderError) -> None:
        self._failing_since = self._failing_since if self.problem else self._observer.clock()
        self.problem, self.is_behind = str(error), True

    def _sync(self, beginning: tuple[Claim, JobLocator] | None = None) -> None:
        """Nothing changes for this run until the ledger is safely written."""
        try:
            with self._folder.ledger() as ledger:
                entries = self._exchange(ledger)
                entry = entries.get(self._claims[beginning[0]].key) if beginning else None
                if beginning and entry and entry['state'] == 'admitted':
                    entry['state'], entry['job'], entry['since'] = 'submitted', beginning[1], {}
        except FolderError as error:
            self._fail(error)
        else:
            self.problem, self.is_behind, self._entries = '', False, entries
            for claim, own in self._claims.items():
                entry = entries.get(own.key)
                own.job = own.job or (entry and entry['job'])
                claim.admitted = bool(entry and entry['state'] != 'waiting')
            self._queued = Counter(own.lane for c, own in self._claims.items() if not c.admitted)
            self._note_usage()
        self._looked_at = self._observer.clock()

    def _exchange(self, ledger: Ledger) -> dict[str, ClaimEntry]:
        """Put our claims into the ledger, with the turns that others have given them."""
        observer, old = self._observer, ledger['runs'].get(self.name)
        self._check_own_lock(is_taken_for_dead=bool(old and old['is_dead']))
        stored = old['claims'] if old else {}
        entries, backlog = self._entries_for(ledger, stored)
        ledger['runs'][self.name] = RunEntry(
            user=observer.user,
            host=observer.host,
            pid=observer.pid,
            limits=self._limits,
            claims=entries,
            backlog={pool: [*map(sum, zip(*own, strict=True))] for pool, own in backlog.items()},
            is_dead=False,
        )
        changed = tidy(ledger, self._folder, observer, self.name)
        self._state = SharedState(ledger)
        if changed or not old or _demands(entries) != _demands(stored):
            self._state.admit()
        self._all = list(book.entries(ledger))
        self.dead_runs = {name: run for name, run in ledger['runs'].items() if run['is_dead']}
        for name, run in ledger['runs'].items():
            is_other = run['limits'] != self._limits and not run['is_dead']
            if difference := is_other and book.disagreement(self._limits, run['limits']):
                self.disagreements[f'run {name} of {run["user"]!r}: {difference}'] = None
        return entries

    def _check_own_lock(self, is_taken_for_dead: bool) -> None:
        """No mount tells everything. Another run that keeps missing our lock is proof."""
        if is_taken_for_dead:
            now = self._observer.clock()
            self._has_private_locks |= now - self._taken_for_dead_at < LOCK_LOSS_APART
            self._taken_for_dead_at = now
            self._folder.lock_again()
        if self._has_private_locks:
            raise FolderError(
                f'other runs keep taking this one for dead, so the locks in {self._folder.path} do '
                'not hold across hosts, and the quota could be exceeded. Choose another file '
                'system, or switch its global locks on.'
            )

    def _entries_for(
        self, ledger: Ledger, stored: Mapping[str, ClaimEntry]
    ) -> tuple[dict[str, ClaimEntry], dict[str, list[Amounts]]]:
        """The ledger stays small: it has only the waiting jobs that admission would look at."""
        others: dict[object, list[int]] = defaultdict(list)
        for run, entry in book.entries(ledger):
            if run != self.name and entry['state'] == 'waiting':
                others[_kind(entry['pool'], entry['amounts'])].append(entry['ticket'])
        for tickets in others.values():
            tickets.sort()
        entries, backlog, ahead = {}, defaultdict(list), dict[object, int]()
        for claim, own in self._claims.items():
            own.ticket = own.ticket or ledger['tickets'] + 1
            ledger['tickets'] = max(ledger['tickets'], own.ticket)
            before = stored.get(own.key)
            if not own.job and (not before or before['state'] == 'waiting'):
                place = ahead[own.lane] = ahead.get(own.lane, -1) + 1
                if place and place + bisect(others[own.kind], own.ticket) >= LOOKAHEAD:
                    backlog[claim.charge.share.name].append(claim.charge.amounts)
                    continue
            entries[own.key] = self._entry(claim, before)
        return entries, backlog

    def _entry(self, claim: Claim, before: ClaimEntry | None) -> ClaimEntry:
        own = self._claims[claim]
        is_admitted = before and before['state'] != 'waiting'
        return ClaimEntry(
            state='submitted' if own.job else 'admitted' if is_admitted else 'waiting',
            label=claim.label,
            pool=claim.charge.share.name,
            amounts=list(claim.charge.amounts),
            gates=list(claim.slot_limits),
            ticket=own.ticket or 0,
            passed=before['passed'] if before else [0, 0],
            job=own.job,
            since=dict(own.since),
        )

    def _note_usage(self) -> None:
        """Note what all runs together have in use."""
        for share, account in self.accounts.items():
            shared = self._state.admission.accounts[self._state.shares[share.name]]
            account.in_use = shared.in_use
            account.peak = Amounts(*map(max, account.peak, shared.in_use))


def _kind(pool: str, amounts: Sequence[float]) -> object:
    """Jobs that use the same resources wait in one queue."""
    return pool, *map(bool, amounts)


def _demands(entries: Mapping[str, ClaimEntry]) -> object:
    return {key: (entry['amounts'], len(entry['gates'])) for key, entry in entries.items()}
