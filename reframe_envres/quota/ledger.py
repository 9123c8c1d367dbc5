"""The ledger is the state file of a shared quota. It has what each run holds and waits for."""

import math
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum
from typing import Literal, NamedTuple, TypedDict

from ..model.allocation import Charge, Share
from ..model.resources import RESOURCES, Amounts, describe_amounts
from ..policy.pools import Quotas, as_caps, exceeded, owner
from .admission import Admission, Claim, SlotLimit

# These are seconds on one host's clock.
UNCLAIMED_TURN = 60  # After this, a run that doesn't take its turn has lost it.
LATE_SUBMISSION = 60  # A dead run's submit command may take this long, where we can't see it.
SETTLING = 3  # We wait this long once we see that the command has gone.


class JobLocator(TypedDict):
    """This lets another run find a job."""

    scheduler: str
    cluster: str  # This is empty if no other run can ask for the job.
    user: str
    system: str  # Within one system, process ids and the monotonic clock mean the same.
    script: str
    name: str
    id: str | None  # This is None until its submission is known to have worked.
    seconds: float | None  # This is its time limit.


class ClaimEntry(TypedDict):
    """This is one job's claim, as the ledger has it."""

    state: Literal['waiting', 'admitted', 'submitted']
    label: str
    pool: str
    amounts: list[float]  # These stand in the order of Amounts.
    gates: list[tuple[str, int, bool]]
    ticket: int
    passed: list[float]  # Smaller jobs and larger ones have passed it by this much.
    job: JobLocator | None
    since: dict[str, float]  # Each system first saw it untracked, or running, at this moment.


class PoolLimits(TypedDict):
    deserved: dict[str, float]
    max: dict[str, float]


class Limits(TypedDict):
    capacity: dict[str, float]
    pools: dict[str, PoolLimits]
    jobs_per_pinned_node: int | None


class RunEntry(TypedDict):
    user: str
    host: str
    pid: int  # This is only shown to people.
    limits: Limits
    claims: dict[str, ClaimEntry]
    # This has, for each pool, the sum of what waits behind those claims.
    backlog: dict[str, list[float]]
    is_dead: bool


class Ledger(TypedDict):
    tickets: int
    is_complete: bool  # Every living run is in it. That may not be so after the file was lost.
    limits: Limits  # These are in force.
    turns: dict[str, int]  # Each pool was last served in this turn.
    runs: dict[str, RunEntry]


def new_ledger() -> Ledger:
    return Ledger(tickets=0, is_complete=False, limits=limits_of(Quotas({})), turns={}, runs={})


def limits_of(quotas: Quotas) -> Limits:
    return Limits(
        capacity=dict(quotas.capacity),
        pools={
            share.name: PoolLimits(deserved=dict(share.deserved), max=share.bounded_part(share.cap))
            for share in quotas.shares
        },
        jobs_per_pinned_node=quotas.jobs_per_pinned_node,
    )


def _lowest(amounts: Iterable[Mapping[str, float]]) -> dict[str, float]:
    caps = as_caps({}, *amounts)
    return {name: cap for name, cap in zip(RESOURCES, caps, strict=True) if cap < math.inf}


def strictest(limits: list[Limits]) -> Limits:
    """Give the lowest of all runs' limits, so that no run sees its own quota overrun."""
    if limits.count(limits[0]) == len(limits):
        return limits[0]
    capacity, pools = _lowest(own['capacity'] for own in limits), {}
    for name in dict.fromkeys(name for own in limits for name in own['pools']):
        stated = [own['pools'][name] for own in limits if name in own['pools']]
        pools[name] = PoolLimits(
            deserved=_lowest(pool['deserved'] for pool in stated),
            max=_lowest([capacity, *(pool['max'] for pool in stated)]),
        )
    per_node = min(filter(None, (own['jobs_per_pinned_node'] for own in limits)), default=None)
    return Limits(capacity=capacity, pools=pools, jobs_per_pinned_node=per_node)


def disagreement(ours: Limits, theirs: Limits) -> str:
    """Name a difference between two runs' limits.

    A pool that only one of them has is no difference.
    """
    pairs = [('the capacity', ours['capacity'], theirs['capacity'])]
    for name in [name for name in ours['pools'] if name in theirs['pools']]:
        own, other, whose = ours['pools'][name], theirs['pools'][name], f'the pool {name!r}'
        pairs.append((f'the guaranteed share of {whose}', own['deserved'], other['deserved']))
        pairs.append((f'the max of {whose}', own['max'], other['max']))
    rooms = [x['jobs_per_pinned_node'] for x in (ours, theirs)]
    here, there = ({'jobs': float(room)} if room else {} for room in rooms)
    pairs.append(('jobs_per_pinned_node', here, there))
    for what, here, there in pairs:
        if here != there:
            said = (describe_amounts(x.items()) if x else 'not set' for x in (here, there))
            return '{} is {} here, and {} there'.format(what, *said)
    return ''


def entries(ledger: Ledger) -> Iterator[tuple[str, ClaimEntry]]:
    """Give each claim with the name of its run."""
    runs = ledger['runs'].items()
    return ((name, entry) for name, run in runs for entry in run['claims'].values())


class _Shares(NamedTuple):
    capacity: Mapping[str, float]
    shares: tuple[Share, ...]


class SharedState:
    """This is the admission of one run, rebuilt from what all runs have queued or running."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        if living := [run['limits'] for run in ledger['runs'].values() if not run['is_dead']]:
            ledger['limits'] = strictest(living)
        limits = ledger['limits']
        # A dead run's pool may be none of the living runs'.
        dead = (run['limits']['pools'].items() for run in ledger['runs'].values() if run['is_dead'])
        pools = {name: pool for own in dead for name, pool in own} | limits['pools']
        self.shares = {
            name: Share(name, pool['deserved'], as_caps(pool['max']))
            for name, pool in pools.items()
        }
        shares = _Shares(limits['capacity'], tuple(self.shares.values()))
        self.admission = Admission(shares, ledger['tickets'])
        for run, entry in entries(ledger):
            if entry['state'] != 'waiting':
                self.admission.restore(self.claim_of(run, entry))

    def claim_of(self, run: str, entry: ClaimEntry) -> Claim:
        per_node = self._ledger['limits']['jobs_per_pinned_node']
        gates = (
            SlotLimit(name, per_node or room, True)
            if is_node
            else SlotLimit(f'{name} in run {run}', room)
            for name, room, is_node in entry['gates']
        )
        charge = Charge(self.shares[entry['pool']], Amounts(*entry['amounts']))
        smaller, larger = entry['passed']
        is_in = entry['state'] != 'waiting'
        return Claim(charge, tuple(gates), '', is_in, entry['ticket'], smaller, int(larger))

    def admit(self) -> None:
        """Admit the jobs that may go, of any run. Each run finds its turn when it next looks."""
        ledger, admission = self._ledger, self.admission
        if not ledger['is_complete']:
            return
        queued = {}
        waiting = (found for found in entries(ledger) if found[1]['state'] == 'waiting')
        for run, entry in sorted(waiting, key=lambda found: found[1]['ticket']):
            claim = self.claim_of(run, entry)
            # A job that is too large for another run's policy holds up nobody until that run ends.
            if not exceeded(claim.charge.amounts, claim.charge.share.cap):
                admission.restore(claim)
                queued[claim] = entry
        for share, account in admission.accounts.items():
            account.last_turn = ledger['turns'].get(share.name, -1)
        admitted = admission.admit()
        for claim in admitted:
            queued[claim]['state'], queued[claim]['since'] = 'admitted', {}
        for claim, entry in queued.items() if admitted else ():
            entry['passed'] = [claim.passed_by_smaller, claim.passed_by_larger]
        ledger['turns'] = {share.name: own.last_turn for share, own in admission.accounts.items()}
        ledger['tickets'] += len(admitted)

    def obstacle(self, run: str, entry: ClaimEntry) -> str:
        if not self._ledger['is_complete']:
            return 'the state file is new, and a run has yet to enter its jobs'
        claim = self.claim_of(run, entry)
        if exceeded(claim.charge.amounts, claim.charge.share.cap):
            return f"another run's policy allows {owner(claim.charge.share)} less than it needs"
        return self.admission.obstacle(claim).replace(f' in run {run}', '')


def drop_dead_run(ledger: Ledger, name: str) -> None:
    """Keep only those of a dead run's jobs that it may have submitted."""
    run = ledger['runs'][name]
    run['claims'] = {key: e for key, e in run['claims'].items() if e['state'] == 'submitted'}
    run['is_dead'], run['backlog'] = True, {}
    if not run['claims']:
        del ledger['runs'][name]


def age(entry: ClaimEntry, system: str, now: float) -> float:
    """Each system goes by its own clock, from when it first looks."""
    return now - entry['since'].setdefault(system, now)


def pass_over(run: RunEntry, system: str, now: float) -> None:
    """A run that is suspended takes no turn. It queues again when it is back."""
    claims = run['claims']
    turns = [age(entry, system, now) for entry in claims.values() if entry['state'] == 'admitted']
    if max(turns, default=0) > UNCLAIMED_TURN:
        run['claims'] = {key: e for key, e in claims.items() if e['state'] == 'submitted'}


class Liveness(Enum):
    LIVES = 'lives'
    ENDED = 'ended'
    HIDDEN = 'hidden'
    # The next two are for a job with no id.
    NOT_LISTED = 'not listed'
    NEVER_SUBMITTED = 'never submitted'  # Its submit command no longer runs either.


class LookupResult(NamedTuple):
    """This is what a scheduler has said of a job. A query that fails gives none."""

    liveness: Liveness
    id: str | None = None


def has_ended(job: JobLocator, result: LookupResult, seconds: float) -> bool:
    """Return True if this job's quota can be freed.

    `seconds` is how long no live run had been tracking the job when we asked the scheduler. A job
    that we can't see counts until its time limit has passed.
    """
    patience = {
        Liveness.LIVES: math.inf,
        Liveness.ENDED: 0,
        Liveness.HIDDEN: (job['seconds'] or math.inf) + (0 if job['id'] else LATE_SUBMISSION),
        Liveness.NOT_LISTED: LATE_SUBMISSION,
        Liveness.NEVER_SUBMITTED: SETTLING,
    }
    return seconds >= patience[result.liveness]
