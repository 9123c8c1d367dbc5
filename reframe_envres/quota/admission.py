"""Decide which waiting job goes next.

The pool with the lowest dominant share goes first, and what its oldest job needs is kept free
of later pools. Within a pool, other jobs may pass the oldest, but only so far.
"""

import heapq
import itertools
import math
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter, le, sub
from typing import NamedTuple, Protocol

from ..model.allocation import Charge, Share
from ..model.resources import RESOURCES, Amounts, describe_amount
from ..policy.pools import as_caps, exceeded, owner

# Smaller jobs may pass a pool's oldest with this many times the pool's cap, in all.
PASSING_ALLOWANCE = 1.0
# We try this many waiting jobs of one kind, which bounds the cost of a decision. As many larger
# jobs may pass the oldest.
LOOKAHEAD = 32

_NOTHING = Amounts()
_BY_AGE = attrgetter('arrival')
_BY_SIZE = attrgetter('size')


class SlotLimit(NamedTuple):
    """This is room for a number of jobs, such as a partition's slots or a pinned node."""

    name: str
    room: int
    is_node: bool = False  # All runs share it, and a job is inside until it has surely ended.


@dataclass(eq=False)
class Claim:
    charge: Charge
    slot_limits: tuple[SlotLimit, ...] = ()
    label: str = ''
    admitted: bool = False
    arrival: int = 0
    passed_by_smaller: float = 0  # Their sizes are added up.
    passed_by_larger: int = 0
    goes_first: bool = False  # It is a second attempt, whose case has had its turn already.

    def leave_slot(self) -> None:
        self.slot_limits = tuple(
            slot_limit for slot_limit in self.slot_limits if slot_limit.is_node
        )

    @cached_property
    def size(self) -> float:
        """Give the job's size as a fraction of its pool's cap."""
        parts = zip(self.charge.amounts, self.charge.share.cap, strict=True)
        return max((need / cap for need, cap in parts if need), default=0)


Lanes = dict[tuple[SlotLimit, ...], OrderedDict[Claim, None]]


@dataclass
class Account:
    share: Share
    in_use: Amounts = _NOTHING
    peak: Amounts = _NOTHING
    last_turn: int = -1  # Of two pools with equal shares, the one served longer ago goes first.
    # Jobs queue by the resources that they use, so that a wait for GPUs holds up no other job.
    waiting: dict[tuple[bool, ...], Lanes] = field(default_factory=lambda: defaultdict(dict))

    @property
    def dominant_share(self) -> float:
        """A pool with no guaranteed share comes last, unless it has no job queued or running."""
        if not self.share.deserved:
            return math.inf if any(self.in_use) else 0
        used = ((getattr(self.in_use, name), due) for name, due in self.share.deserved.items())
        return max(amount / due if due else math.inf if amount else 0 for amount, due in used)


class HasShares(Protocol):
    @property
    def capacity(self) -> Mapping[str, float]: ...

    @property
    def shares(self) -> tuple[Share, ...]: ...


class Admission:
    def __init__(self, quotas: HasShares, first_event: int = 0) -> None:
        self.accounts = {share: Account(share) for share in quotas.shares}
        self.in_use = _NOTHING
        self._capacity = as_caps(quotas.capacity)
        self._inside: Counter[SlotLimit] = Counter()
        self._events = itertools.count(first_event)

    def request(self, claim: Claim) -> list[Claim]:
        """Queue a job. The result is the jobs that may now go."""
        claim.arrival = -next(self._events) if claim.goes_first else next(self._events)
        return self.admit() if self.restore(claim) <= LOOKAHEAD else []

    def restore(self, claim: Claim) -> int:
        """Take a claim as it stands, oldest first, and tell its place in its queue."""
        if claim.admitted:
            self._book(claim, +1)
            return 0
        lane = self._lanes(claim).setdefault(claim.slot_limits, OrderedDict())
        lane[claim] = None
        lane.move_to_end(claim, last=not claim.goes_first)
        return 0 if claim.goes_first else len(lane)

    def release(self, claim: Claim) -> list[Claim]:
        """A job has ended, or waits no longer. The result is the jobs that may now go."""
        if claim.admitted:
            self._book(claim, -1)
        else:
            self._dequeue(claim)
        return self.admit()

    def recharge(self, claim: Claim, charge: Charge) -> list[Claim]:
        """Change what a submitted job counts as. The result is the jobs that may now go."""
        self._book(claim, -1)
        claim.charge = charge
        self._book(claim, +1)
        return self.admit()

    def leave_slot(self, claim: Claim) -> list[Claim]:
        """ReFrame is done with a job that may still run."""
        self._book(claim, -1)
        claim.leave_slot()
        self._book(claim, +1)
        return self.admit()

    def lack(self, share: Share, needs: Amounts) -> str:
        """Say why the quota has no room for this, if it has none."""
        for whose, used, caps in (
            (owner(share), self.accounts[share].in_use, share.cap),
            ('the capacity', self.in_use, self._capacity),
        ):
            for name, need, amount, cap in zip(RESOURCES, needs, used, caps, strict=True):
                if need and amount + need > cap:
                    return (
                        f'it needs {describe_amount(name, need)}, and {whose} allows '
                        f'{describe_amount(name, cap)}, with {describe_amount(name, amount)} '
                        'queued or running'
                    )
        return ''

    def is_overrun(self, share: Share) -> bool:
        in_pool = exceeded(self.accounts[share].in_use, share.cap)
        return bool(in_pool or exceeded(self.in_use, self._capacity))

    def obstacle(self, claim: Claim) -> str:
        """Say why a job waits."""
        if lack := self.lack(*claim.charge):
            return lack
        for slot_limit in claim.slot_limits:
            if self._inside[slot_limit] >= slot_limit.room:
                return (
                    f'{slot_limit.name} allows {describe_amount("jobs", slot_limit.room)} queued '
                    'or running'
                )
        return 'what is free is kept for a job whose turn comes first'

    def _lanes(self, claim: Claim) -> Lanes:
        return self.accounts[claim.charge.share].waiting[tuple(map(bool, claim.charge.amounts))]

    def _dequeue(self, claim: Claim) -> None:
        lanes = self._lanes(claim)
        del lanes[claim.slot_limits][claim]
        if not lanes[claim.slot_limits]:
            del lanes[claim.slot_limits]

    def _book(self, claim: Claim, sign: int) -> None:
        account, change = self.accounts[claim.charge.share], claim.charge.amounts.times(sign)
        account.in_use = account.in_use.plus(change)
        account.peak = Amounts(*map(max, account.peak, account.in_use))
        self.in_use = self.in_use.plus(change)
        self._inside.update(dict.fromkeys(claim.slot_limits, sign))

    def admit(self) -> list[Claim]:
        admitted = []
        while claim := self._next():
            self._dequeue(claim)
            self._book(claim, +1)
            claim.admitted = True
            self.accounts[claim.charge.share].last_turn = next(self._events)
            admitted.append(claim)
        return admitted

    def _candidates(self, account: Account) -> Iterator[Claim]:
        """Oldest first. A job that waits at a slot_limit holds up no other."""

        def is_open(slot_limits: tuple[SlotLimit, ...]) -> bool:
            return all(self._inside[slot_limit] < slot_limit.room for slot_limit in slot_limits)

        kinds = (
            heapq.merge(
                *(lane for slot_limits, lane in lanes.items() if is_open(slot_limits)), key=_BY_AGE
            )
            for lanes in account.waiting.values()
        )
        return heapq.merge(*(itertools.islice(kind, LOOKAHEAD) for kind in kinds), key=_BY_AGE)

    def _next(self) -> Claim | None:
        queues = []
        for account in self.accounts.values():
            candidates = self._candidates(account)
            if oldest := next(candidates, None):
                rank = account.dominant_share, account.last_turn, oldest.arrival
                queues.append((rank, account, oldest, candidates))

        free = _less(self._capacity, self.in_use)
        for _, account, oldest, younger in sorted(queues):
            in_pool = _less(account.share.cap, account.in_use)
            room = Amounts(*map(min, in_pool, free))
            if claim := _choose(oldest, younger, room):
                return claim
            if _fits(oldest, in_pool):  # It waits for the capacity, not for its own pool.
                free = _less(free, oldest.charge.amounts)
        return None


def _choose(oldest: Claim, younger: Iterator[Claim], room: Amounts) -> Claim | None:
    """Choose the largest job that fits, since room for a large job is costly to make again."""
    beside = _less(room, oldest.charge.amounts)
    may_pass = oldest.passed_by_smaller < PASSING_ALLOWANCE and oldest.passed_by_larger < LOOKAHEAD
    fitting = [oldest] if _fits(oldest, room) else []
    fitting += [claim for claim in younger if _fits(claim, room if may_pass else beside)]
    chosen = max(fitting, key=_BY_SIZE, default=None)
    if not chosen or _fits(chosen, beside):
        return oldest if oldest in fitting else chosen  # With room for both, they go in order.
    if chosen.size > oldest.size:
        oldest.passed_by_larger += 1
    else:
        oldest.passed_by_smaller += chosen.size
    return chosen


def _less(amounts: Amounts, taken: Amounts) -> Amounts:
    return Amounts(*(max(0, left) for left in map(sub, amounts, taken)))


def _fits(claim: Claim, room: Amounts) -> bool:
    return all(map(le, claim.charge.amounts, room))
