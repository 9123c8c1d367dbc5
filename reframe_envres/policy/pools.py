"""What each pool deserves and may borrow, and what a job is charged."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ..model.allocation import RESOURCES, Allocation, Amounts, Charge, Share, describe_amount
from ..model.findings import Findings
from ..model.selectors import Scope, Selector

NO_POOL = '(no pool)'


class Pool(NamedTuple):
    """As the policy states it."""

    name: str
    selector: Selector
    deserved: Mapping[str, float]
    weight: float
    max: Mapping[str, float]
    file: str = ''
    line: int | None = None


@dataclass(frozen=True)
class Quotas:
    capacity: Mapping[str, float]
    pools: tuple[Pool, ...] = ()
    jobs_per_pinned_node: int | None = None
    shared: str | None = None  # a folder

    @cached_property
    def shares(self) -> tuple[Share, ...]:
        """One per pool, and a last one for the jobs of none."""
        weights = sum(pool.weight for pool in self.pools)
        left = {
            name: amount - sum(pool.deserved.get(name, 0) for pool in self.pools)
            for name, amount in self.capacity.items()
        }
        shares = []
        for pool in self.pools:
            deserved = pool.deserved
            if pool.weight:
                deserved = {
                    name: min(amount * pool.weight / weights, pool.max.get(name, math.inf))
                    for name, amount in left.items()
                }
            # With no capacity to borrow from, what a pool deserves is all it gets.
            shares.append(
                Share(pool.name, deserved, as_caps({**deserved, **self.capacity}, pool.max))
            )
        return (*shares, Share(NO_POOL, {}, as_caps(self.capacity)))

    def share_for(self, scope: Scope) -> Share:
        matches = (index for index, pool in enumerate(self.pools) if pool.selector.matches(scope))
        return self.shares[next(matches, -1)]


def as_caps(*bounds: Mapping[str, float]) -> Amounts:
    return Amounts(*(min(bound.get(name, math.inf) for bound in bounds) for name in RESOURCES))


def owner(share: Share) -> str:
    return 'the capacity' if share.name == NO_POOL else f'the pool {share.name!r}'


def charge(share: Share, allocation: Allocation, findings: Findings) -> Charge:
    """A size that is only bounded is charged at its upper bound, but at most the whole quota."""
    amounts = []
    for name, least, most, cap in zip(
        RESOURCES, allocation.least, allocation.most, share.cap, strict=True
    ):
        if least > cap:
            findings.add(
                'never-fits',
                share.name,
                f'it needs {describe_amount(name, least)}, but {owner(share)} never allows more '
                f'than {describe_amount(name, cap)}. Lower the request, or raise the quota.',
            )
        amounts.append(least if min(most, cap) == math.inf else min(most, cap))
    if 'memory' in share.bounded and not allocation.most.memory:
        findings.add(
            'unstated-memory',
            'memory',
            f'it asks for no memory, which {owner(share)} then counts as none. '
            'Give the policy a default, such as defaults: {memory: {size: 2Gi}}.',
        )
    return Charge(share, Amounts(*amounts))


def exceeded(amounts: Amounts, caps: Amounts) -> list[str]:
    return [name for name, has, cap in zip(RESOURCES, amounts, caps, strict=True) if has > cap]


def settled(charged: Charge, held: Amounts) -> Charge:
    """By the scheduler's figures, also where they are above the cap."""
    pairs = zip(held, charged.amounts, strict=True)
    return Charge(charged.share, Amounts(*(old if new == math.inf else new for new, old in pairs)))
