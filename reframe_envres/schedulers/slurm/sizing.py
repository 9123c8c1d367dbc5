"""Work out the nodes, CPUs, GPUs and memory that Slurm gives to one component of a job."""

import math
from bisect import bisect_left
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from ...model.findings import Fault
from ...model.forecast import SizeRange
from ...model.relative import NodeType
from ...model.resources import Amounts, NodeSize, highest, lowest, smallest
from ...model.units import MIB, divide_up, parse_size
from . import gres, node_count, table

_MEMORY_PER = dict(zip(table.MEMORY_OPTIONS, ('node', 'cpu', 'gpu'), strict=True))
_RANGE = {'--nodes', '--use-min-nodes'}


class Node(NamedTuple):
    size: NodeSize
    threads: int = 0  # A core has this many. 0 is unknown.
    sockets: int = 1


class Asked(NamedTuple):
    """These are the options in numbers. 0 is not given."""

    fewest: int  # This and the next count nodes.
    most: int
    tasks: int
    tasks_per_node: int
    cpus_per_task: int
    cpus_per_gpu: int
    min_cpus: int  # Each node must have this many.
    gpus: int
    gpus_per_node: int
    gpus_per_task: int
    memory_per: str  # This is 'node', 'cpu', 'gpu' or ''.
    memory: float  # math.inf stands for all of a node's.
    threads: int  # The job uses this many threads of a core.
    tasks_per_core: int
    overcommits: bool
    is_exclusive: bool
    may_widen: bool
    spreads: bool  # It prefers more nodes to fewer.
    # The cluster's settings have a say in the fields above too.
    unit: str = 'cpu'  # Slurm hands out CPUs by 'cpu', 'core' or 'socket'.
    max_cpus: float = math.inf  # This is per node.
    # Otherwise it only needs nodes that have them. Releases differ.
    holds_min_cpus: bool | None = None
    default_cpus_per_gpu: int = 0  # Slurm doesn't apply this to every job.
    counts_memory: bool = True  # Otherwise it only wants one share of the memory on a node.
    memory_adds_cpus: bool = False  # MaxMemPerCPU does that.
    # These two are true if we know that the release does so. Its Behaviour says what they mean.
    needs_full_nodes: bool = False
    is_filled: bool = False
    at_need: int = 0  # If it doesn't fit into its most nodes, Slurm may go up to this many.

    @classmethod
    def of(cls, given: Mapping[str, str]) -> 'Asked':
        def count(name: str) -> int:
            return gres.number(given[name]) if name in given else 0

        def gpus(name: str, kind: str = 'gpu') -> int:
            is_named = name in ('--gres', '--tres-per-task')
            return gres.total(given[name], is_named, kind) if name in given else 0

        tasks, per_node, in_all = count('--ntasks'), count('--ntasks-per-node'), gpus('--gpus')
        per_socket = gpus('--gpus-per-socket') * (count('--sockets-per-node') or 1)
        on_each = max(gpus('--gres'), gpus('--gpus-per-node'), per_socket)
        per_task = max(gpus('--gpus-per-task'), gpus('--tres-per-task'))
        tasks = tasks or (in_all // per_task if per_task else 0)
        # Then the GPUs decide the tasks, if there are any.
        if per_gpu := count('--ntasks-per-gpu'):
            stated = in_all or on_each * node_count.node_range(given, tasks)[0]
            tasks = stated * per_gpu or tasks
            in_all = in_all if stated else divide_up(tasks, per_gpu)
        fewest, most = node_count.node_range(given, tasks, per_node, in_all, on_each)
        memory_per, memory = _memory(given)
        cpus = count('--cpus-per-task') or gpus('--tres-per-task', 'cpu') or 1
        overcommits = '--overcommit' in given
        # Its tasks share CPUs, but a node must still have enough for them.
        min_cpus = max(count('--mincpus'), cpus * min(per_node, tasks) if overcommits else 0)
        hint, exclusive = given.get('--hint', ''), given.get('--exclusive', 'user')
        return cls(
            fewest=fewest,
            most=most,
            tasks=tasks,
            tasks_per_node=per_node,
            cpus_per_task=cpus,
            cpus_per_gpu=count('--cpus-per-gpu'),
            min_cpus=min_cpus,
            gpus=in_all,
            gpus_per_node=on_each,
            gpus_per_task=per_task,
            memory_per=memory_per,
            memory=memory,
            threads=count('--threads-per-core') or int(hint in ('nomultithread', 'compute_bound')),
            tasks_per_core=count('--ntasks-per-core'),
            overcommits=overcommits,
            is_exclusive=exclusive.lower() in table.WHOLE_NODES,
            may_widen=not table.WIDENING.isdisjoint(given) or hint.endswith('_bound'),
            spreads='--spread-job' in given or (fewest < most and {*given} & _RANGE == {'--nodes'}),
        )

    def tasks_on(self, nodes: int) -> int:
        return self.tasks or nodes * (self.tasks_per_node or 1)

    @property
    def takes_whole(self) -> bool:
        """Tell whether what the job holds depends on the size of its nodes."""
        return (
            self.is_exclusive or self.may_widen or self.unit == 'socket' or self.memory == math.inf
        )

    @property
    def fills_nodes(self) -> bool:
        """Tell whether each node gets the CPUs of --ntasks-per-node, also for fewer tasks."""
        by_gpus = self.gpus or self.gpus_per_task or self.cpus_per_gpu
        is_full = self.is_filled or self.tasks >= self.most * self.tasks_per_node
        return bool(is_full and self.tasks_per_node and self.tasks > 1 and not by_gpus)

    @property
    def has_equal_nodes(self) -> bool:
        """Tell whether each node needs room for as many tasks as the busiest."""
        has_enough = not self.tasks or self.tasks >= self.most * self.tasks_per_node
        return bool(self.tasks_per_node and (self.needs_full_nodes or has_enough))

    @property
    def busiest(self) -> tuple[int, int]:
        """Give the fewest tasks and GPUs that its busiest node can have."""
        tasks = min(self.tasks_per_node, self.tasks or self.tasks_per_node)
        return tasks or divide_up(self.tasks or 1, self.most), divide_up(self.gpus, self.most)

    @property
    def idlest(self) -> tuple[int, int]:
        """Give the fewest tasks and GPUs that any of its nodes can have."""
        if self.most == 1:
            return self.busiest
        return self.busiest[0] if self.has_equal_nodes else 1, int(self.gpus >= self.most)


def _memory(given: Mapping[str, str]) -> tuple[str, float]:
    for name, per in _MEMORY_PER.items():
        if name in given:
            with suppress(Fault):  # The merge has reported that already.
                size = parse_size(given[name], MIB)
                return (per, divide_up(size, MIB) * MIB) if size else ('node', math.inf)
    return '', 0


def wanted(asked: Asked, tasks: int, gpus: int, nodes: int = 1, floor: int = 0) -> tuple[int, int]:
    """Give the CPUs and GPUs that these tasks need, with that many of the job's GPUs."""
    gpus = max(gpus, nodes * asked.gpus_per_node, tasks * asked.gpus_per_task)
    for_tasks = (nodes if asked.overcommits else tasks) * asked.cpus_per_task
    return max(for_tasks, nodes * floor, gpus * asked.cpus_per_gpu), gpus


def _floor(asked: Asked, upper: bool) -> int:
    """Give the CPUs that it holds on a node for --mincpus, which Slurm rounds to whole tasks."""
    if asked.holds_min_cpus is False or not (upper or asked.holds_min_cpus):
        return 0
    return asked.min_cpus if upper else asked.min_cpus - asked.min_cpus % asked.cpus_per_task


def _in_whole_cores(asked: Asked, node: Node, cpus: int, tasks: int, upper: bool) -> int:
    threads = node.threads or 1
    if threads == 1 or (asked.unit == 'cpu' and not (upper and _limits_threads(asked))):
        return cpus
    used = min(threads, asked.threads or threads)
    cores = divide_up(cpus, used)
    if asked.tasks_per_core and upper:
        each = divide_up(asked.cpus_per_task * asked.tasks_per_core, used)
        cores = max(cores, divide_up(tasks, asked.tasks_per_core) * each)
    elif asked.tasks_per_core and not asked.overcommits:
        cores = max(cores, divide_up(tasks, asked.tasks_per_core))
    return cores * threads


def _limits_threads(asked: Asked) -> bool:
    return bool(asked.threads or asked.tasks_per_core)


def _with_memory(
    asked: Asked, node: Node, cpus: float, gpus: float, nodes: int, upper: bool
) -> Amounts:
    if asked.memory == math.inf:
        memory = nodes * (node.size.memory or (math.inf if upper else 0))
    else:
        counted = cpus
        if not upper and asked.threads and asked.threads < node.threads:
            counted = cpus // node.threads * asked.threads  # Releases differ in this.
        shares = {'node': nodes, 'cpu': counted, 'gpu': gpus}.get(asked.memory_per, 0)
        memory = asked.memory * shares if shares else 0
    return Amounts(cpus, gpus, memory, nodes)


def _as_charged(asked: Asked) -> Asked:
    """A job may need room for tasks that it doesn't have, and yet get nothing for them."""
    return asked if asked.is_filled else asked._replace(needs_full_nodes=False)


def least_of(asked: Asked, node: Node, tasks: int, gpus: int, nodes: int = 1) -> Amounts:
    """Work out what these tasks and GPUs of the job take on that many nodes of one kind."""
    if asked.overcommits:
        asked = asked._replace(cpus_per_gpu=0)
    # Slurm may count no CPU or GPU on a node that has no task.
    busy = nodes if asked.is_filled or asked.takes_whole else min(nodes, tasks)
    cpus, gpus = wanted(asked, tasks, gpus, busy, _floor(asked, upper=False))
    cpus = _in_whole_cores(asked, node, cpus, tasks, upper=False)
    if nodes > 1:
        each = least_of(asked, node, *_as_charged(asked).idlest)
        cpus, gpus = max(cpus, busy * int(each.cpus)), max(gpus, busy * int(each.gpus))
    elif asked.unit == 'socket' and not asked.is_exclusive:
        cpus = max(cpus, (node.size.cpus or 0) // node.sockets)
    elif asked.is_exclusive:
        cpus = max(cpus, node.size.cpus or 0)
        gpus = max(gpus, node.size.gpus or 0)
    return _with_memory(asked, node, cpus, gpus, nodes, upper=False)


def needed_on(asked: Asked, node: Node, tasks: int, gpus: int) -> Amounts:
    """It needs the threads that it leaves idle, even where it doesn't hold them."""
    least = least_of(asked, node, tasks, gpus)
    if not asked.counts_memory:
        least = least._replace(memory=min(least.memory, asked.memory))
    if asked.unit != 'cpu' or not asked.threads:
        return least
    return least._replace(cpus=least_of(asked._replace(unit='core'), node, tasks, gpus).cpus)


def stated_total(asked: Asked) -> Amounts:
    """Give the job's totals on nodes of which we know nothing."""
    return least_of(asked, Node(NodeSize()), asked.tasks_on(asked.fewest), asked.gpus, asked.fewest)


def most_of(asked: Asked, node: Node, tasks: int, nodes: int) -> Amounts:
    """Give the most that these tasks take, however they spread over that many like nodes."""

    def on_one(own: int, gpus: int) -> int:
        cpus = wanted(asked, own, gpus, floor=_floor(asked, upper=True))[0]
        return _in_whole_cores(asked, node, cpus, own, upper=True)

    if asked.default_cpus_per_gpu and not asked.cpus_per_gpu:
        asked = asked._replace(cpus_per_gpu=asked.default_cpus_per_gpu)
    if (
        asked.gpus_per_task or asked.cpus_per_gpu
    ):  # Then a task may get CPUs of its own all the same.
        asked = asked._replace(overcommits=False)
    tasks = max(tasks, nodes * asked.tasks_per_node)  # Slurm may fill the last node too.
    gpus: float = wanted(asked, tasks, asked.gpus and max(asked.gpus, nodes), nodes)[1]
    fullest = asked.tasks_per_node or max(1, tasks - nodes + 1)
    rest = asked.tasks_per_node or 1
    cpus: float = on_one(fullest, 0) + (nodes - 1) * on_one(rest, 0)
    if not asked.tasks_per_node and asked.cpus_per_task % (node.threads or 1):
        cpus += node.threads * min(nodes - 1, max(0, tasks - nodes))  # Some cores may be half used.
    if asked.gpus and asked.cpus_per_gpu:
        apart = cpus + asked.gpus * asked.cpus_per_gpu + nodes * max(0, node.threads - 1)
        cpus = on_one(fullest, asked.gpus) if nodes == 1 else apart
    if asked.gpus_per_node and (asked.gpus or asked.gpus_per_task) and nodes > 1:
        lean = max(0, asked.gpus_per_node - rest * asked.gpus_per_task) * (nodes - 1)
        gpus = max(gpus, tasks * asked.gpus_per_task + lean)
    size = node.size
    # With both of these, Slurm adds cores by no rule that always holds.
    is_erratic = asked.min_cpus and asked.tasks_per_core and node.threads > 1
    if asked.is_exclusive or (
        size.cpus and (asked.may_widen or asked.unit == 'socket' or is_erratic)
    ):
        cpus = nodes * (size.cpus or math.inf)
    if asked.is_exclusive:  # It holds every GPU of its nodes, whatever it asks for.
        gpus = max(gpus, nodes * (size.gpus or (math.inf if gpus else 0)))
    if node.threads and size.cpus:
        cpus = min(cpus, nodes * size.cpus)
    return _with_memory(asked, node, cpus, gpus, nodes, upper=True)


def room_on(asked: Asked, node: Node) -> Amounts:
    cpus, gpus, memory = node.size
    # Threads that it leaves idle don't count towards MaxCPUsPerNode.
    cap = asked.max_cpus * ((node.threads or 1) if _limits_threads(asked) else 1)
    return Amounts(
        cap if cpus is None else min(cpus, cap),
        math.inf if gpus is None else gpus,
        math.inf if memory is None else memory,
    )


def capacities(asked: Asked, nodes: Iterable[Node]) -> dict[Node, int]:
    """Tell how many of the job's tasks fit one node of each kind."""
    all_tasks = asked.busiest[0] if asked.tasks_per_node else asked.tasks or 1
    gpus, needs = asked.idlest[1], dict[object, Amounts]()

    def is_over(node: Node, tasks: int) -> bool:
        key = (node if asked.takes_whole else node.threads, tasks)
        if key not in needs:
            needs[key] = needed_on(asked, node, tasks, gpus)
        least, room = needs[key], room_on(asked, node)
        return least.cpus > room.cpus or least.gpus > room.gpus or least.memory > room.memory

    def capacity(node: Node) -> int:
        if asked.min_cpus > (node.size.cpus or math.inf):
            return 0
        if not is_over(node, all_tasks):
            return all_tasks
        if asked.has_equal_nodes:
            return 0
        return bisect_left(range(1, all_tasks), True, key=partial(is_over, node))

    return {node: capacity(node) for node in nodes}


def bounds(asked: Asked, nodes: Collection[Node]) -> SizeRange:
    """Give the job's minimum and maximum on any mix of these kinds of node."""
    fewest, most = asked.fewest, asked.most
    small, largest = _extremes(frozenset(nodes))
    if fewest < most:
        needed = [_nodes_needed(asked, *each) for each in capacities(asked, nodes).items()]
        fewest = min(most, max(fewest, min(needed)))
        # Whole nodes are empty, so Slurm takes no more of them than it needs.
        may_spread = asked.spreads or (asked.gpus and asked.gpus_per_node)
        if asked.is_exclusive and not may_spread and all(_is_known(asked, n) for n in nodes):
            most = min(most, max(fewest, *needed))
        asked = asked._replace(fewest=fewest, most=most)
    nodes = nodes if asked.takes_whole else largest
    tasks = asked.tasks_on(fewest)
    held = asked._replace(tasks=fewest * asked.tasks_per_node) if asked.fills_nodes else asked
    least = lowest(least_of(held, n, held.tasks_on(fewest), asked.gpus, fewest) for n in nodes)
    upper = highest((least, *(most_of(asked, n, asked.tasks_on(most), most) for n in nodes)))
    node_least, node_most = least, upper
    if most > 1:
        fullest = asked.tasks_per_node or max(1, tasks - fewest + 1)
        is_equal = _as_charged(asked).has_equal_nodes
        load = (asked if is_equal else asked._replace(tasks_per_node=0)).busiest
        node_least = lowest(least_of(asked, node, *load) for node in nodes)
        node_most = highest((node_least, *(most_of(asked, node, fullest, 1) for node in nodes)))
    return SizeRange(least, upper, node_least, node_most, small)


def _extremes(nodes: frozenset[Node]) -> tuple[NodeSize, Collection[Node]]:
    """Give the smallest size, and the largest node for each number of threads in a core."""
    by_threads = {node.threads: node for node in sorted(nodes, key=lambda n: n.size.cpus or 0)}
    return smallest(node.size for node in nodes), by_threads.values()


def _nodes_needed(asked: Asked, node: Node, capacity: int) -> int:
    by_gpus = divide_up(asked.gpus, node.size.gpus) if node.size.gpus else 1
    return max(by_gpus, divide_up(asked.tasks, capacity or 1))


def _is_known(asked: Asked, node: Node) -> bool:
    """Tell whether we know all that decides how many of the job's tasks a node holds."""
    if not node.size.gpus and (asked.gpus or asked.gpus_per_task):
        return False
    return bool(node.size.cpus and (node.threads or not _limits_threads(asked)))


def is_even(asked: Asked) -> bool:
    """Tell whether its options say how many tasks a node has."""
    return bool(asked.tasks_per_node) or asked.most == 1 or asked.tasks <= asked.fewest


def node_type(asked: Asked, node: Node) -> NodeType:
    if not (node.size.cpus if asked.is_exclusive else is_even(asked)):
        return NodeType(node.size, None, is_whole=asked.is_exclusive)
    least = least_of(asked._replace(memory_per='cpu', memory=1), node, *asked.busiest)
    for_gpus = asked.default_cpus_per_gpu * wanted(asked, *asked.busiest)[1]
    cpus = max(int(least.cpus), _floor(asked, upper=True), 0 if asked.cpus_per_gpu else for_gpus)
    return NodeType(node.size, cpus, int(least.memory), is_whole=asked.is_exclusive)
