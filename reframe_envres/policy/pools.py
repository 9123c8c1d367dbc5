"""What each pool deserves and may borrow, and what a job is charged."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ..model.allocation import Charge, Share
from ..model.resources import RESOURCES, Amounts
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


def exceeded(amounts: Amounts, caps: Amounts) -> list[str]:
    return [name for name, has, cap in zip(RESOURCES, amounts, caps, strict=True) if has > cap]


def settled(charged: Charge, held: Amounts) -> Charge:
    """By the scheduler's figures, also where they are above the cap."""
    pairs = zip(held, charged.amounts, strict=True)
    return Charge(charged.share, Amounts(*(old if new == math.inf else new for new, old in pairs)))
