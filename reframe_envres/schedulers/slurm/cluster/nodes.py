"""Work out which of a partition's nodes a job may have, and what it would take of them."""

from collections.abc import Collection, Sequence
from functools import cached_property, lru_cache

from ....model.forecast import Forecast, in_any_queue
from ... import hosts
from .. import features, sizing, table
from ..sizing import Asked, Node
from . import fitting
from .facts import CurrentState, Facts
from .fitting import Given, Needs, NodeCounts, NodeGroup

_BY_CPUS = ('cpus', 'nodes')


class Nodes:
    def __init__(self, facts: Facts, state: CurrentState) -> None:
        self.kinds = [NodeGroup(kind) for kind in facts['nodes'] or ()]
        self._reservations, self._state = facts['reservations'] or {}, state
        known = facts['partitions'] or {}
        self.hiding = {name for name in known if known[name].get('hides_nodes')}
        self.pools = lru_cache(maxsize=1024)(self._pools)

    @cached_property
    def features(self) -> set[str]:
        return {name for kind in self.kinds for name in kind.facts['features']}

    @cached_property
    def names(self) -> set[str]:
        return {name for kind in self.kinds for name in kind.names}

    def _pools(
        self, partition: str, constraint: str = '', exclude: str = '', reservation: str = ''
    ) -> list[NodeCounts]:
        if partition in self.hiding:  # The nodes that we see prove nothing about the others.
            return [{}]
        own = {k: k.facts['count'] for k in self.kinds if partition in k.facts['partitions']}
        excluded = set(hosts.expand(exclude))
        if within := hosts.expand(self._reservations.get(reservation, '')):
            excluded |= self.names.difference(within)
        return with_features(narrowed(own, excluded, keep=False), constraint)

    def sizes(self, partition: str) -> frozenset[Node]:
        return frozenset(kind.node for kind in self.pools(partition)[0])

    def forecast(self, asked: Asked, needs: Needs, given: Given, partition: str) -> Forecast:
        if not self.sizes(partition):
            return Forecast()
        forecast = self._forecast(asked, needs, given, partition)
        if forecast.violations and asked.at_need > asked.most:
            return self._forecast(asked._replace(most=asked.at_need), needs, given, partition)
        return forecast

    def _forecast(self, asked: Asked, needs: Needs, given: Given, partition: str) -> Forecast:
        choosing = (given.get(name, '') for name in ('--constraint', '--exclude', '--reservation'))
        listed = hosts.expand(given.get('--nodelist', ''))
        listed = listed if listed and self.names.issuperset(listed) else ()
        place, forecasts = f"Slurm's partition {partition!r}", []
        for pool in self.pools(partition, *choosing):
            if len(listed) >= asked.most:
                pool = narrowed(pool, listed, keep=True)
            holding = fitting.capacities(asked, needs, pool)
            violations = list(fitting.misfit(asked, needs, given, pool, holding, place))
            if len(listed) <= asked.fewest:
                violations += fitting.unfit_listed(listed, holding, place)
            if violations and not table.SET_ASIDE_CORES.isdisjoint(given):
                # The job may get the cores that are set aside, and we don't know their number.
                forecasts.append(
                    Forecast(tuple(o for o in violations if o.subject not in _BY_CPUS))
                )
                continue
            if violations:
                forecasts.append(Forecast(tuple(violations)))
                continue
            usable = {kind: pool[kind] for kind in holding}
            within = asked._replace(most=min(asked.most, sum(usable.values())))
            bounds = sizing.bounds(within, {kind.node for kind in usable})
            forecasts.append(
                Forecast((), (bounds,), self._delay(asked, needs, given, usable, listed))
            )
        return in_any_queue(forecasts)

    def _delay(
        self, asked: Asked, needs: Needs, given: Given, pool: NodeCounts, listed: Sequence[str]
    ) -> str:
        away = self._away_from(given.get('--reservation', ''))
        if not away:
            return ''
        needed = away.intersection(listed) if len(listed) <= asked.fewest else frozenset()
        if not needed:
            away = away.intersection(listed) if len(listed) >= asked.most else away
            left = narrowed(pool, away, keep=False)
            holding = fitting.capacities(asked, needs, left)
            if not any(fitting.misfit(asked, needs, given, left, holding, '')):
                return ''
            needed = frozenset(name for kind in pool for name in kind.names & away)
        names = hosts.shortened(hosts.fold(needed))
        return f'it needs some of {names}, which are down, drained or reserved'

    def _away_from(self, reservation: str) -> frozenset[str]:
        own = reservation.split(',')
        others = (names for name, names in self._state.reserved if name not in own)
        return self._state.unavailable.union(*map(hosts.expand, others))


def narrowed(pool: NodeCounts, names: Collection[str], keep: bool) -> NodeCounts:
    """Keep only these nodes, or only the others."""
    if not names:
        return pool
    counts = {kind: len(kind.names.intersection(names)) for kind in pool}
    left = {kind: min(n, counts[kind]) if keep else n - counts[kind] for kind, n in pool.items()}
    return {kind: count for kind, count in left.items() if count > 0}


def with_features(pool: NodeCounts, constraint: str) -> list[NodeCounts]:
    """Give one pool for each choice of a `[a|b]`.

    A counted feature says nothing of the other nodes.
    """
    expression = features.parse(constraint) if constraint else None
    if expression is None or features.has_counts(expression):
        return [pool]
    return [
        {
            kind: count
            for kind, count in pool.items()
            if features.allows(expression, kind.facts['features'])
            and features.allows(choice, kind.facts['features'])
        }
        for choice in features.alternatives(expression) or [expression]
    ]
