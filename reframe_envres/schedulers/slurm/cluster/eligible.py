"""The nodes that a request allows, and the caps on one of them."""

import math
from collections.abc import Iterator, Sequence

from ....model.allocation import CPUS, GPUS, MEMORY
from ....model.forecast import NodeSize
from ....model.relative import Cap, EligibleNodes, NodeType, anywhere, is_relative
from ... import hosts
from .. import gres, sizing
from ..sizing import Asked
from . import accounts, fitting, partitions
from .facts import Facts, Partition
from .fitting import Given, Needs, NodeGroup
from .nodes import Nodes, narrowed

_KINDS = {'cpu': CPUS, 'gres/gpu': GPUS, 'mem': MEMORY}


def eligible_nodes(
    facts: Facts, nodes: Nodes, names: Sequence[str], given: Given, stated: NodeSize
) -> EligibleNodes | None:
    """`names` are the job's partitions."""
    fit: list[NodeType] = []
    unfit: list[NodeType] = []
    caps: list[Cap] = []
    for name in names:
        settings = partitions.settings_of(facts, name)
        rights = accounts.rights_in(facts, name, given.get('--account', ''), given.get('--qos', ''))
        is_new = partitions.manners(facts)[-1]
        asked = partitions.applied(Asked.of(given), given, settings, rights.flags, is_new)
        if is_relative(given.get('--mem', '')):  # then the partition's default won't count
            asked = asked._replace(memory_per='', memory=0)
        pool = _allowed(nodes, name, given)
        holding = fitting.capacities(asked, Needs.of(given), pool)
        own = [_candidate(asked, kind, stated) for kind in holding or pool]
        caps += _caps(name, settings, rights, asked.fewest)
        if per_cpu := settings.get('max_memory_per_cpu'):
            caps += _caps_by_cpus(asked, own, per_cpu, f'MaxMemPerCPU of {name!r}')
            own = [_as_multiplied(asked, node, per_cpu) for node in own]
        (fit if holding else unfit).extend(own)
    # A job that fits no node still gets its numbers, and then is told that it cannot run.
    return anywhere(fit or unfit, ' or '.join(map(repr, names)), caps)


def _allowed(nodes: Nodes, partition: str, given: Given) -> fitting.NodeCounts:
    choosing = (given.get(name, '') for name in ('--constraint', '--exclude', '--reservation'))
    pool = {kind: n for own in nodes.pools(partition, *choosing) for kind, n in own.items()}
    listed = hosts.expand(given.get('--nodelist', ''))
    if len(listed) >= Asked.of(given).most:
        pool = narrowed(pool, listed, keep=True) or pool
    return pool or nodes.pools(partition)[0]


def _candidate(asked: Asked, kind: NodeGroup, stated: NodeSize) -> NodeType:
    found = sizing.candidate(asked, kind.node._replace(size=stated.filled_from(kind.known_size)))
    items = map(gres.parse, (f'{key}:1' for key in kind.facts['gres']))
    types = {item.type for item in items if item.name == 'gpu' and item.type}
    return found._replace(gpus_by_type={name: kind.count_of(('gpu', name)) for name in types})


def _caps(
    name: str, settings: Partition, rights: accounts.AccountRights, nodes: int
) -> Iterator[Cap]:
    for kind, amount, setting in (
        (CPUS, settings.get('max_cpus_per_node'), 'MaxCPUsPerNode'),
        (MEMORY, settings.get('max_memory_per_node'), 'MaxMemPerNode'),
    ):
        if amount:
            yield Cap(kind, amount, f'{setting} of {name!r}')
    for limit, tres, most, owner in rights.limits:
        if tres in _KINDS and limit not in accounts.NO_MAXIMA and most < math.inf:
            each = int(most) // (1 if limit == 'MaxTRESPerNode' else nodes)
            if each or not most:  # else it cannot run, and is told so
                yield Cap(_KINDS[tres], each, f'{limit} of {owner}')


def _caps_by_cpus(
    asked: Asked, nodes: Sequence[NodeType], per_cpu: int, reason: str
) -> Iterator[Cap]:
    """Slurm multiplies a job's CPUs until they cover its memory, and those must fit the node."""
    cpus = sizing.wanted(asked, *asked.busiest)[0]
    for node in nodes:
        threads = (node.size.cpus or 0) * (node.fewest_counted or 1) // (node.cpus or 1)
        usable = int(min(threads, asked.max_cpus))
        if usable >= cpus:
            yield Cap(MEMORY, (usable - usable % cpus) * per_cpu, reason)
    if not asked.is_exclusive:
        yield Cap(MEMORY, cpus * per_cpu, reason, only_proportional=True)


def _as_multiplied(asked: Asked, node: NodeType, per_cpu: int) -> NodeType:
    """It multiplies the CPUs that were asked for, and not the whole cores that hold them."""
    is_over = asked.memory_per == 'node' and asked.memory > per_cpu * (node.fewest_counted or 0)
    if not (node.cpus and is_over) or node.is_whole:
        return node
    cpus = sizing.wanted(asked, *asked.busiest)[0]
    return node._replace(cpus=cpus, fewest_counted=cpus)
