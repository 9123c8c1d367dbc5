"""Tell whether a set of hosts can hold a job's chunks."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ....model.findings import Fault
from ....model.forecast import Violation
from ....model.resources import CPUS, GPUS, MEMORY, NODES, TIME, NodeSize
from ....model.units import describe_size
from ... import hosts
from .. import table, values
from ..quoting import unquote_item
from ..table import PLACE, SELECT
from .facts import Facts, HostKind, Vnode

# These are the resources that PBS's names stand for.
RESOURCE_OF = {'walltime': TIME, 'nodect': NODES, 'ncpus': CPUS, 'mem': MEMORY, 'ngpus': GPUS}
SUBJECTS = {key: str(resource) for key, resource in RESOURCE_OF.items()}
PER_CHUNK = (CPUS, MEMORY, GPUS)

_CONSUMED = ('ncpus', 'mem', 'ngpus', 'naccelerators', 'accelerator_memory', 'hbmem')
# The scheduler doesn't choose hosts by these, or does so in ways that we can't follow.
_IDLE = ('mpiprocs', 'ompthreads', 'vmem', 'aoe', 'eoe', 'vnode', 'host')


def amount(facts: Facts, key: str, text: str) -> float | None:
    """Give a resource's value as a number, or None for a name or a switch."""
    kind = (facts['resources'] or {}).get(key, {'type': ''})['type']
    if kind.startswith(('string', 'boolean')) or key in ('arch', 'vntype'):
        return None
    with suppress(Fault, ValueError):
        if key in table.DURATIONS or ':' in text:
            return values.seconds(text)
        is_size = key in table.SIZES or kind == 'size' or (not kind and text[-1:].isalpha())
        number = values.size_of(unquote_item(text)) if is_size else float(unquote_item(text))
        return number if math.isfinite(number) else None
    return None


def describe(facts: Facts, key: str, number: float) -> str:
    if resource := {'ncpus': CPUS, 'ngpus': GPUS, 'mem': MEMORY}.get(key):
        return resource.describe(number)
    if key in table.SIZES or (facts['resources'] or {}).get(key, {'type': ''})['type'] == 'size':
        return f'{describe_size(number)} of {key}'
    return f'{number:.12g} of {key}'


class FilledChunk(NamedTuple):
    """This is a chunk with the defaults filled in."""

    copies: int
    amounts: Mapping[str, float]
    names: Mapping[str, str]
    host: str = ''

    def with_only(self, keys: Collection[str]) -> 'FilledChunk':
        return self._replace(
            amounts={key: amount for key, amount in self.amounts.items() if key in keys},
            names={key: text for key, text in self.names.items() if key in keys},
        )

    @classmethod
    def of(cls, facts: Facts, copies: int, keys: Mapping[str, str]) -> 'FilledChunk':
        numbers = {k: amount(facts, k, text) for k, text in keys.items() if k not in _IDLE}
        return cls(
            copies,
            {key: number for key, number in numbers.items() if number},
            {key: unquote_item(keys[key]) for key, number in numbers.items() if number is None},
            unquote_item(keys.get('host', '')).partition('.')[0].lower(),
        )


@dataclass(eq=False)
class HostGroup:
    """These hosts are alike in the vnodes that one queue may use."""

    facts: Facts
    host: HostKind
    vnodes: Sequence[Vnode]

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(hosts.expand(self.host['names']))

    @cached_property
    def _amounts(self) -> list[dict[str, float]]:
        offers = (vnode['resources'].items() for vnode in self.vnodes)
        return [{key: _most(self.facts, key, text) for key, text in has} for has in offers]

    @cached_property
    def totals(self) -> Counter[str]:
        """A chunk may span the vnodes of one host."""
        return sum(map(Counter, self._amounts), Counter())

    @cached_property
    def size(self) -> NodeSize:
        return _size(self.totals)

    @cached_property
    def vnode_sizes(self) -> list[NodeSize]:
        return [_size(has) for has in self._amounts if has.get('ncpus')] or [self.size]

    def offers(self, key: str, wanted: str) -> bool:
        for vnode in self.vnodes:
            has = vnode['resources'].get(key, '')
            if wanted in _items(has) or (_switch(wanted), _switch(has or 'f')) in _SAME:
                return True
        return False

    def __str__(self) -> str:
        return f'{hosts.shortened(self.host["names"])} ({self.size})'


_SAME = ((True, True), (False, False))


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(',')]


def _most(facts: Facts, key: str, text: str) -> float:
    """If PBS keeps a resource's type from us, a list of versions looks like one of amounts."""
    return max(amount(facts, key, item) or 0 for item in _items(text))


def _switch(text: str) -> bool | None:
    is_on, is_off = (
        text.lower() in ('true', 't', 'y', '1'),
        text.lower() in ('false', 'f', 'n', '0'),
    )
    return is_on if is_on or is_off else None


def _size(has: Mapping[str, float]) -> NodeSize:
    return NodeSize(*(int(has.get(key, 0)) for key in ('ncpus', 'ngpus', 'mem')))


HostCounts = dict[HostGroup, int]  # This counts the hosts of each kind.


def pool_of(facts: Facts, queue: str) -> HostCounts:
    """A queue with vnodes of its own has no others."""
    kinds = facts['hosts'] or []
    has_own = any(vnode.get('queue') == queue for kind in kinds for vnode in kind['vnodes'])
    pool = {}
    for kind in kinds:
        if own := [v for v in kind['vnodes'] if v.get('queue') == (queue if has_own else None)]:
            pool[HostGroup(facts, kind, own)] = kind['count']
    return pool


def is_consumed(facts: Facts, key: str) -> bool:
    return (
        key in _CONSUMED
        or (facts['resources'] or {}).get(key, {'is_consumed': False})['is_consumed']
    )


def _lacks(chunk: FilledChunk, kind: HostGroup) -> list[str]:
    short = [key for key, needed in chunk.amounts.items() if needed > kind.totals[key]]
    return short + [key for key, wanted in chunk.names.items() if not kind.offers(key, wanted)]


def allowed(chunk: FilledChunk, pool: HostCounts) -> HostCounts:
    return {kind: 1 for kind in pool if chunk.host in kind.names} if chunk.host else pool


def capacities(facts: Facts, chunk: FilledChunk, pool: HostCounts) -> dict[HostGroup, int]:
    """Tell how many copies of the chunk one host holds, for the kinds that hold any."""
    used_up = {key: needed for key, needed in chunk.amounts.items() if is_consumed(facts, key)}
    return {
        kind: int(min((chunk.copies, *(kind.totals[key] // n for key, n in used_up.items()))))
        for kind in allowed(chunk, pool)
        if not _lacks(chunk, kind)
    }


def misfit(
    facts: Facts, chunks: Sequence[FilledChunk], arrangement: str, pool: HostCounts, place: str
) -> Iterator[Violation]:
    if arrangement == 'pack' and sum(chunk.copies for chunk in chunks) > 1:
        for violation in misfit(facts, [packed(facts, chunks)], '', pool, place):
            asked = violation.asked.replace('in a chunk', 'on one host')
            yield violation._replace(asked=asked, options=(SELECT, PLACE))
        return
    usable: HostCounts = {}
    for chunk in chunks:
        own, fitting = allowed(chunk, pool), capacities(facts, chunk, pool)
        usable |= {kind: pool[kind] for kind in fitting}
        if not own:
            asked = f'the host {chunk.host!r}' if chunk.host else 'a host'
            yield Violation('nodes', asked, (SELECT,), f'{place} has none such')
        elif not fitting:
            yield from _nearest(facts, chunk, own, place)
        else:
            yield from _too_many(chunk, arrangement, own, fitting, place)
    if len(chunks) > 1 and usable:
        yield from _too_much_in_all(facts, chunks, arrangement, usable, place)


def packed(facts: Facts, chunks: Sequence[FilledChunk]) -> FilledChunk:
    amounts: dict[str, float] = {}
    for chunk in chunks:
        for key, needed in chunk.amounts.items():
            so_far = amounts.get(key, 0)
            summed = is_consumed(facts, key)
            amounts[key] = so_far + needed * chunk.copies if summed else max(so_far, needed)
    names = {key: wanted for chunk in chunks for key, wanted in chunk.names.items()}
    return FilledChunk(1, amounts, names, next((chunk.host for chunk in chunks if chunk.host), ''))


def _nearest(facts: Facts, chunk: FilledChunk, pool: HostCounts, place: str) -> Iterator[Violation]:
    def distance(kind: HostGroup) -> tuple[int, float]:
        lacks = _lacks(chunk, kind)
        return len(lacks), -sum(kind.totals[k] / chunk.amounts.get(k, math.inf) for k in lacks)

    kind = min(pool, key=distance)
    for key in _lacks(chunk, kind):
        if key in chunk.amounts:
            asked, has = (describe(facts, key, n) for n in (chunk.amounts[key], kind.totals[key]))
        else:
            offered = {vnode['resources'].get(key, '') for vnode in kind.vnodes} - {''}
            asked, has = f'{key}={chunk.names[key]}', f'{key}={min(offered)}' if offered else 'none'
        limit = f'the nearest host of {place}, {kind}, has {has}'
        yield Violation(SUBJECTS.get(key, key), f'{asked} in a chunk', (SELECT,), limit)


def _too_many(
    chunk: FilledChunk,
    arrangement: str,
    pool: HostCounts,
    fitting: Mapping[HostGroup, int],
    place: str,
) -> Iterator[Violation]:
    def holds(kind: HostGroup) -> int:
        most = {'scatter': 1, 'vscatter': len(kind.vnodes)}.get(arrangement, chunk.copies)
        return min(most, fitting[kind])

    if (room := sum(pool[kind] * holds(kind) for kind in fitting)) < chunk.copies:
        asked = f'{chunk.copies} chunks' + (' apart' if 'scatter' in arrangement else '')
        limit = f'the hosts of {place} hold only {room} of them'
        yield Violation('nodes', asked, (SELECT, PLACE), limit)


def _too_much_in_all(
    facts: Facts, chunks: Sequence[FilledChunk], arrangement: str, pool: HostCounts, place: str
) -> Iterator[Violation]:
    whole, copies = packed(facts, chunks), sum(chunk.copies for chunk in chunks)
    if arrangement == 'scatter' and copies > (room := sum(pool.values())):
        limit = f'{place} has {room} host(s) for them'
        yield Violation('nodes', f'{copies} chunks apart', (SELECT, PLACE), limit)
    for key, needed in whole.amounts.items():
        has = sum(kind.totals[key] * count for kind, count in pool.items())
        if needed > has:
            limit = f'the hosts of {place} that fit its chunks have {describe(facts, key, has)}'
            asked = f'{describe(facts, key, needed)} in all'
            yield Violation(SUBJECTS.get(key, key), asked, (SELECT,), limit)
