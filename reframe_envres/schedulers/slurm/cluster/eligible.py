"""Find the nodes that a request allows, and the limits on one of them."""

from collections.abc import Iterator, Sequence

from ....model.relative import EligibleNodes, NodeType, anywhere, is_relative
from ....model.resources import MEMORY, Limit, NodeSize, Topology
from ... import hosts
from .. import gres, releases, sizing
from ..sizing import Asked
from . import accounts, fitting, partitions
from .facts import Facts, Partition
from .fitting import Given, Needs, NodeGroup
from .nodes import Nodes, narrowed


def eligible_nodes(
    facts: Facts, nodes: Nodes, names: Sequence[str], given: Given, stated: NodeSize
) -> EligibleNodes | None:
    """`names` are the job's partitions."""
    fit: list[NodeType] = []
    unfit: list[NodeType] = []
    limits: list[Limit] = []
    for name in names:
        settings = partitions.settings_of(facts, name)
        rights = accounts.rights_in(facts, name, given.get('--account', ''), given.get('--qos', ''))
        behaviour = releases.behaviours_of(facts['release'])[-1]
        asked = partitions.applied(Asked.of(given), given, settings, rights.flags, behaviour)
        if is_relative(given.get('--mem', '')):  # Then the partition's default won't count.
            asked = asked._replace(memory_per='', memory=0)
        pool = _allowed(nodes, name, given)
        holding = fitting.capacities(asked, Needs.of(given), pool)
        own = [
            _node_type(asked, kind, stated)._replace(copies=pool[kind]) for kind in holding or pool
        ]
        limits += _limits(name, settings, rights, asked.fewest)
        if per_cpu := settings.get('max_memory_per_cpu'):
            limits += _limits_by_cpus(asked, own, per_cpu, f'MaxMemPerCPU of {name!r}')
            own = [_as_multiplied(asked, node, per_cpu) for node in own]
        (fit if holding else unfit).extend(own)
    # A job that fits no node still gets its numbers, and then is told that it cannot run.
    return anywhere(fit or unfit, ' or '.join(map(repr, names)), limits)


def _allowed(nodes: Nodes, partition: str, given: Given) -> fitting.NodeCounts:
    choosing = (given.get(name, '') for name in ('--constraint', '--exclude', '--reservation'))
    pool = {kind: n for own in nodes.pools(partition, *choosing) for kind, n in own.items()}
    listed = hosts.expand(given.get('--nodelist', ''))
    if len(listed) >= Asked.of(given).most:
        pool = narrowed(pool, listed, keep=True) or pool
    return pool or nodes.pools(partition)[0]


def _node_type(asked: Asked, kind: NodeGroup, stated: NodeSize) -> NodeType:
    found = sizing.node_type(asked, kind.node._replace(size=stated.filled_from(kind.known_size)))
    items = map(gres.parse, (f'{key}:1' for key in kind.facts['gres']))
    types = {item.type for item in items if item.name == 'gpu' and item.type}
    return found._replace(
        gpus_by_type={name: kind.count_of(('gpu', name)) for name in types},
        topology=Topology(kind.facts['cpus'], kind.facts['sockets'], kind.facts['threads']),
    )


def _limits(
    name: str, settings: Partition, rights: accounts.AccountRights, nodes: int
) -> Iterator[Limit]:
    """Give the limits on what a job of that many nodes may have of each."""
    for limit in partitions.maxima(settings).values():
        yield limit._replace(set_by=f'{limit.set_by} of {name!r}')
    for limit, is_per_node in accounts.maxima(rights):
        each = limit.amount // (1 if is_per_node else nodes)
        if each or not limit.amount:  # Otherwise the job cannot run, and is told so.
            yield limit._replace(amount=each)


def _limits_by_cpus(
    asked: Asked, nodes: Sequence[NodeType], per_cpu: int, reason: str
) -> Iterator[Limit]:
    """Slurm multiplies a job's CPUs until they cover its memory, and those must fit the node."""
    cpus = sizing.wanted(asked, *asked.busiest)[0]
    for node in nodes:
        threads = (node.size.cpus or 0) * (node.fewest_counted or 1) // (node.cpus or 1)
        usable = int(min(threads, asked.max_cpus))
        if usable >= cpus:
            yield Limit(MEMORY, (usable - usable % cpus) * per_cpu, reason)
    if not asked.is_exclusive:
        yield Limit(MEMORY, cpus * per_cpu, reason, only_proportional=True)


def _as_multiplied(asked: Asked, node: NodeType, per_cpu: int) -> NodeType:
    """It multiplies the CPUs that were asked for, and not the whole cores that hold them."""
    is_over = asked.memory_per == 'node' and asked.memory > per_cpu * (node.fewest_counted or 0)
    if not (node.cpus and is_over) or node.is_whole:
        return node
    cpus = sizing.wanted(asked, *asked.busiest)[0]
    return node._replace(cpus=cpus, fewest_counted=cpus)
