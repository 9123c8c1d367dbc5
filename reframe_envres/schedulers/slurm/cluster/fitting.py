"""Tell whether a set of nodes can hold a job."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ....model.forecast import Violation
from ....model.resources import GPUS, NODES, RESOURCES, NodeSize, describe_amount
from ....model.units import MIB, describe_size, divide_up, parse_size
from ... import hosts
from .. import features, gres, sizing, table
from ..sizing import Asked, Node
from .facts import NodeKind

Given = Mapping[str, str]
GresKey = tuple[str, str | None]  # This is a name, and a type.

CHOOSING = ('--constraint', '--exclude', '--nodelist', '--reservation')
_ALLOWED = ' that it may have'
_PLURALS = {'cpus': 'CPUs', 'gpus': 'GPUs'}
_GRES = 'of the gres'
_FOR_CPUS = (*table.CPU_REQUESTS, '--ntasks', '--ntasks-per-node', '--hint', '--threads-per-core')


def gres_name(key: GresKey) -> str:
    return ':'.join(filter(None, key))


@dataclass(eq=False)
class NodeGroup:
    facts: NodeKind

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(hosts.expand(self.facts['names']))

    @cached_property
    def node(self) -> Node:
        facts = self.facts
        size = NodeSize(
            cpus=facts['cpus'], gpus=self.count_of(('gpu', None)), memory=facts['memory']
        )
        return Node(size, facts['threads'], facts['sockets'])

    @property
    def known_size(self) -> NodeSize:
        """A cluster that doesn't schedule memory reports 1 MiB."""
        size = self.node.size
        return size._replace(memory=None) if (size.memory or 0) <= MIB else size

    @cached_property
    def _gres(self) -> Counter[GresKey]:
        counts: Counter[GresKey] = Counter()
        for key, count in self.facts['gres'].items():
            name, _, own_type = key.partition(':')
            counts.update(dict.fromkeys({(name, None), (name, own_type or None)}, count))
        return counts

    def count_of(self, wanted: GresKey) -> int:
        return self._gres[wanted]

    def __str__(self) -> str:
        return f'{hosts.shortened(self.facts["names"])} ({self.node.size})'


NodeCounts = dict[NodeGroup, int]  # This counts the nodes of each kind.


class Needs(NamedTuple):
    """A job needs this of each node, beyond CPUs, memory and GPUs of any type."""

    per_node: Mapping[GresKey, int]
    per_task: Mapping[GresKey, int]
    per_job: Mapping[GresKey, int]
    tmp: int
    layout: tuple[tuple[str, int], ...]  # These are the values of the options in _LAYOUT.

    @classmethod
    def of(cls, given: Given) -> 'Needs':
        def counts(*names: str) -> dict[GresKey, int]:
            items = (
                gres.parse(item if name in ('--gres', '--tres-per-task') else f'gpu:{item}')
                for name in names
                for item in gres.split(given.get(name, ''))
                if not gres.is_none(item) and not item.startswith(('cpu=', 'cpu:', 'license'))
            )
            amounts = {item[:2]: gres.least(item) for item in items}
            return {key: n for key, n in amounts.items() if n and key != ('gpu', None)}

        return cls(
            counts('--gres', '--gpus-per-node', '--gpus-per-socket'),
            counts('--gpus-per-task', '--tres-per-task'),
            counts('--gpus'),
            parse_size(given['--tmp'], MIB) if '--tmp' in given else 0,
            tuple((name, gres.number(given[name])) for name in _LAYOUT if name in given),
        )


_LAYOUT = ('--sockets-per-node', '--cores-per-socket', '--threads-per-core', '--ntasks-per-socket')


class _Shortfall(NamedTuple):
    subject: str
    needed: float
    has: float
    options: tuple[str, ...]

    def describe(self, amount: float) -> str:
        if self.subject == 'tmp':
            return f'{describe_size(amount)} of temporary disk'
        if self.subject in RESOURCES:
            return describe_amount(self.subject, round(amount))
        return f'{amount:.0f} {self.subject}'


def _shortfalls(
    asked: Asked, needs: Needs, kind: NodeGroup, tasks: int, gpus: int
) -> list[_Shortfall]:
    node, room = kind.node, sizing.room_on(asked, kind.node)
    least = sizing.needed_on(asked, node, tasks, gpus)
    for_cpus = (
        *_FOR_CPUS,
        '--exclusive',
        *(table.MEMORY_OPTIONS if asked.memory_adds_cpus else ()),
    )
    for_memory = (
        *table.MEMORY_OPTIONS,
        *((*_FOR_CPUS, '--exclusive') if asked.memory_per == 'cpu' else ()),
    )
    amounts = [
        _Shortfall('cpus', least.cpus, room.cpus, for_cpus),
        _Shortfall('cpus', asked.min_cpus, node.size.cpus or 0, for_cpus),
        _Shortfall('gpus', least.gpus, room.gpus, table.GPU_REQUESTS),
        _Shortfall('memory', least.memory, room.memory, for_memory),
        *_other_amounts(needs, kind, tasks),
    ]
    return [found for found in amounts if found.needed > found.has]


def _other_amounts(needs: Needs, kind: NodeGroup, tasks: int) -> Iterator[_Shortfall]:
    facts = kind.facts
    if needs.tmp:
        yield _Shortfall('tmp', needs.tmp, facts['tmp'], ('--tmp',))
    for counts, times in ((needs.per_node, 1), (needs.per_task, tasks), (needs.per_job, 0)):
        for key, count in counts.items():
            name = f'{_GRES} {gres_name(key)}'
            yield _Shortfall(name, count * times or 1, kind.count_of(key), table.GPU_REQUESTS)
    cores = facts['cpus'] // facts['threads'] // facts['sockets']
    for option, count in needs.layout:
        if option == '--sockets-per-node':
            yield _Shortfall('socket(s)', count, facts['sockets'], (option,))
        elif option == '--cores-per-socket' and count > 2 * cores:  # Some cores may be set aside.
            yield _Shortfall('core(s) in a socket', count, cores, (option,))
        elif option == '--threads-per-core' and count > 1 and facts['threads'] > 1:
            yield _Shortfall('thread(s) in a core', count, facts['threads'], (option,))


def capacities(asked: Asked, needs: Needs, pool: NodeCounts) -> dict[NodeGroup, int]:
    """Tell how many tasks one node holds, for the kinds that hold any."""
    tasks, by_size = asked.idlest[0], sizing.capacities(asked, {kind.node for kind in pool})
    found = {kind: by_size[kind.node] for kind in pool if by_size[kind.node] >= tasks}
    for kind in list(found) if any(needs) else ():
        if any(amount.needed > amount.has for amount in _other_amounts(needs, kind, tasks)):
            del found[kind]
        elif needs.per_task:
            by_gres = (kind.count_of(key) // count for key, count in needs.per_task.items())
            found[kind] = min(found[kind], *by_gres)
    return found


def misfit(
    asked: Asked,
    needs: Needs,
    given: Given,
    pool: NodeCounts,
    fitting: Mapping[NodeGroup, int],
    place: str,
) -> Iterator[Violation]:
    """`fitting` has the `capacities` of this pool."""
    choosing = tuple(name for name in CHOOSING if given.get(name))
    which = place + _ALLOWED if choosing else place
    usable = sum(pool[kind] for kind in fitting)
    if not pool:
        yield Violation('nodes', 'certain nodes', choosing, f'{place} has none of those')
    elif not fitting:
        yield from _nearest(asked, needs, pool, which, asked.idlest, choosing)
        if (count := sum(pool.values())) < asked.fewest:
            limit = f'{place} has {count}{" of those" if choosing else ""}'
            yield Violation(
                'nodes', NODES.describe(asked.fewest), (*table.LAYOUT, *choosing), limit
            )
    elif usable < asked.fewest:
        others = {kind: count for kind, count in pool.items() if kind not in fitting}
        lack = (
            next(_nearest(asked, needs, others, which, asked.idlest, ()), None) if others else None
        )
        options = (*table.LAYOUT, *choosing, *(lack.options if lack else ()))
        what = NODES.describe(asked.fewest) + (f' with {lack.asked}' if lack else '')
        limit = f'{place} has {usable}{" of those" if choosing or lack else ""}'
        yield Violation('nodes', what, options, limit)
    else:
        yield from _too_much_in_all(asked, needs, pool, fitting, which, choosing)
        yield from _too_few_counted(given.get('--constraint', ''), pool, fitting, place)


def _nearest(
    asked: Asked,
    needs: Needs,
    pool: NodeCounts,
    place: str,
    load: tuple[int, int],
    choosing: tuple[str, ...],
) -> Iterator[Violation]:
    lacks = {kind: _shortfalls(asked, needs, kind, *load) for kind in pool}
    kind = min(lacks, key=lambda k: (len(lacks[k]), -sum(s.has / s.needed for s in lacks[k])))
    for lack in lacks[kind]:
        has = lack.describe(lack.has)
        limit = f'the nearest node of {place}, {kind}, has {has}'
        if lack.subject == 'cpus' and lack.has < kind.facts['cpus']:
            cap = lack.describe(asked.max_cpus)
            limit = f'{place.removesuffix(_ALLOWED)} allows {cap} (MaxCPUsPerNode)'
        subject = lack.subject if lack.subject.isalpha() else 'cpus'
        if lack.subject.startswith(_GRES):
            offered = ', '.join(f'{name}:{count}' for name, count in kind.facts['gres'].items())
            subject, limit = 'gres', f'the nearest node of {place}, {kind}, has {offered or "none"}'
        asked_for = f'{lack.describe(lack.needed)} per node'
        yield Violation(subject, asked_for, lack.options + choosing, limit)


def _too_much_in_all(
    asked: Asked,
    needs: Needs,
    pool: NodeCounts,
    fitting: Mapping[NodeGroup, int],
    place: str,
    choosing: tuple[str, ...],
) -> Iterator[Violation]:
    nodes = min(asked.most, sum(pool[kind] for kind in fitting))

    def on_the_best(amounts: Mapping[NodeGroup, int]) -> int:
        left, total = nodes, 0
        for kind in sorted(amounts, key=amounts.__getitem__, reverse=True):
            total, left = total + min(left, pool[kind]) * amounts[kind], max(0, left - pool[kind])
        return total

    options = (*table.LAYOUT, *choosing)
    if asked.tasks and (room := on_the_best(fitting)) < asked.tasks:
        best = {kind: 1 for kind in fitting if fitting[kind] == max(fitting.values())}
        load = divide_up(asked.tasks, nodes), asked.idlest[1]
        lack = next(_nearest(asked, needs, best, place, load, ()), None)
        why = f', for lack of {_PLURALS.get(lack.subject, lack.subject)}' if lack else ''
        limit = f'with {NODES.describe(nodes)}, {place} holds only {room} of them{why}'
        options += lack.options if lack else ()
        subject = lack.subject if lack else 'nodes'
        yield Violation(subject, f'{asked.tasks} tasks', options, limit)
    in_all = {('gpu', None): asked.gpus, **needs.per_job} if asked.gpus else {}
    for key, count in in_all.items():
        if (room := on_the_best({kind: kind.count_of(key) for kind in fitting})) < count:
            limit = f'with {NODES.describe(nodes)}, {place} has only {room}'
            what = GPUS.describe(count) + (f' of the type {key[1]}' if key[1] else '')
            yield Violation('gpus', what, (*table.GPU_REQUESTS, *options), limit)


def _too_few_counted(
    constraint: str, pool: NodeCounts, fitting: Collection[NodeGroup], place: str
) -> Iterator[Violation]:
    if '*' not in constraint or '|' in re.sub(r'\([^)]*\)', '', constraint):
        return
    for counted in features.counts(features.parse(constraint)):
        has = sum(pool[k] for k in fitting if features.allows(counted.inner, k.facts['features']))
        if has < counted.count:
            asked, limit = (
                f'{NODES.describe(counted.count)} with certain features',
                f'{place} has {has}',
            )
            yield Violation('nodes', asked, ('--constraint',), limit)


def unfit_listed(
    listed: Sequence[str], allowed: Collection[NodeGroup], place: str
) -> Iterator[Violation]:
    """Check a job that needs every node of its list."""
    if unfit := [name for name in listed if not any(name in kind.names for kind in allowed)]:
        limit = f'that node is not in {place}, or does not fit the rest of the request'
        options = ('--nodelist', '--constraint', '--reservation', *table.GPU_REQUESTS)
        yield Violation('nodes', f'the node {unfit[0]}', options, limit)
