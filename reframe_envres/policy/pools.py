"""Work out each pool's guaranteed share, what it may borrow, and what a job counts as."""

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
    """This is a pool as the policy states it."""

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
    shared: str | None = None  # This is a folder.

    @cached_property
    def shares(self) -> tuple[Share, ...]:
        """Give a share for each pool, and a last one for the jobs that are in no pool."""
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
            # With no capacity to borrow from, a pool gets only its guaranteed share.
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
    """Count a job by the scheduler's figures, even where they are above the cap."""
    pairs = zip(held, charged.amounts, strict=True)
    return Charge(charged.share, Amounts(*(old if new == math.inf else new for new, old in pairs)))
