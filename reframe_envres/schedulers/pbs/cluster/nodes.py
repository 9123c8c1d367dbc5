"""Work out which of a queue's hosts a job may have, and what it would take of them."""

from collections.abc import Sequence
from functools import cache, partial

from ....model.forecast import Forecast, SizeRange
from ....model.resources import Amounts, NodeSize, highest, smallest
from ....model.units import divide_up
from ... import hosts
from .. import values
from . import fitting, queues
from .facts import CurrentState, Facts
from .fitting import FilledChunk, HostCounts, HostGroup
from .queues import Given


class Hosts:
    def __init__(self, facts: Facts, state: CurrentState) -> None:
        self._facts, self._state = facts, state
        self.pool = cache(partial(fitting.pool_of, facts))
        # The scheduler's own list can't be read. We take it to hold what the admins put on vnodes.
        vnodes = (vnode for kind in facts['hosts'] or () for vnode in kind['vnodes'])
        offers = {item for vnode in vnodes for item in vnode['resources'].items()}
        self.scheduled = {key for key, _ in offers}
        named = {key for key, text in offers if fitting.amount(facts, key, text) is None}
        self._counted = self.scheduled - named

    def scheduled_part(self, chunk: FilledChunk) -> FilledChunk:
        return chunk._replace(
            amounts={key: n for key, n in chunk.amounts.items() if key in self._counted},
            names={key: text for key, text in chunk.names.items() if key in self.scheduled},
        )

    def forecast(self, queue: str, given: Given, node: NodeSize) -> Forecast:
        facts, pool, place = self._facts, self.pool(queue), f"PBS's queue {queue!r}"
        stated = queues.chunks_of(facts, queue, given)
        if not pool or not stated:
            return Forecast()
        placement = queues.placement(facts, queue, given)
        arrangement, sharing = placement.get('arrangement', ''), placement.get('sharing', '')
        chunks = list(map(self.scheduled_part, stated))
        if violations := tuple(fitting.misfit(facts, chunks, arrangement, pool, place)):
            return Forecast(violations)
        doubts = fitting.misfit(facts, stated, arrangement, pool, place) if stated != chunks else ()

        bounds = _bounds(facts, stated, chunks, arrangement, sharing, pool, node)
        defaults = queues.setting(facts, queue, 'resources_default')
        time = (queues.setting(facts, queue, 'resources_max') | defaults).get('walltime')
        if time and not any(name.endswith('walltime') for name in given):
            bounds = bounds._replace(default_time=values.seconds(time))
        unproven = tuple(violation._replace(is_proven=False) for violation in doubts)
        return Forecast(unproven, (bounds,), self.delay(chunks, arrangement, pool))

    def delay(self, chunks: Sequence[FilledChunk], arrangement: str, pool: HostCounts) -> str:
        facts, away = self._facts, self._state.unavailable
        if not away:
            return ''
        left = {kind: count - len(kind.names & away) for kind, count in pool.items()}
        left = {kind: count for kind, count in left.items() if count}
        needed = away.intersection(chunk.host for chunk in chunks)
        if not needed and any(fitting.misfit(facts, chunks, arrangement, left, '')):
            kinds = (kind for chunk in chunks for kind in fitting.capacities(facts, chunk, pool))
            needed = away.intersection(name for kind in kinds for name in kind.names)
        if not needed:
            return ''
        return f'it needs some of {hosts.shortened(hosts.fold(needed))}, which are down or offline'


def _bounds(
    facts: Facts,
    stated: Sequence[FilledChunk],
    chunks: Sequence[FilledChunk],
    arrangement: str,
    sharing: str,
    pool: HostCounts,
    node: NodeSize,
) -> SizeRange:
    """`chunks` are the part of those `stated` by which the scheduler chooses hosts."""
    placed = [fitting.packed(facts, chunks)] if arrangement == 'pack' else chunks
    holding = [(chunk.copies, fitting.capacities(facts, chunk, pool)) for chunk in placed]
    kinds = {kind: pool[kind] for _, capacities in holding for kind in capacities}
    most = min(sum(copies for copies, _ in holding), sum(kinds.values()))
    fewest = max(divide_up(copies, max(capacities.values())) for copies, capacities in holding)
    fewest = most if arrangement == 'scatter' else fewest

    whole, largest = _amounts(fitting.packed(facts, stated)), highest(map(_amounts, stated))
    least, upper = whole._replace(nodes=fewest), whole._replace(nodes=most)
    sizes = ([kind.size] if sharing == 'exclhost' else kind.vnode_sizes for kind in kinds)
    small = smallest(node.filled_from(size) for own in sizes for size in own)
    modes = {vnode.get('sharing', '') for kind in kinds for vnode in kind.vnodes}
    if 'excl' in sharing and 'ignore_excl' not in modes:
        each = Amounts(small.cpus or 0, small.gpus or 0)
        least, largest = highest((least, each.times(fewest))), highest((largest, each))
    if 'excl' in sharing or any('excl' in mode for mode in modes - {'ignore_excl'}):
        if arrangement in ('', 'free') and all(len(kind.vnodes) == 1 for kind in kinds):
            # Whole hosts are empty, so each is filled before the next.
            most = min(most, sum(divide_up(n, min(holds.values())) for n, holds in holding))
        upper = highest((whole, _on_the_largest(most, kinds, node)))
    return SizeRange(least, upper, largest, largest, small)


def _amounts(chunk: FilledChunk) -> Amounts:
    return Amounts(*(int(chunk.amounts.get(key, 0)) for key in ('ncpus', 'ngpus', 'mem')))


def _on_the_largest(count: int, kinds: dict[HostGroup, int], node: NodeSize) -> Amounts:
    sizes = [node.filled_from(kind.size) for kind, n in kinds.items() for _ in range(min(n, count))]
    cpus = sorted((size.cpus or 0 for size in sizes), reverse=True)
    gpus = sorted((size.gpus or 0 for size in sizes), reverse=True)
    return Amounts(sum(cpus[:count]), sum(gpus[:count]), nodes=count)
