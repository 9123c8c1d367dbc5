"""Compute the amounts that are a part of a node: `all`, `50%`, `proportional` and their bounds."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

from . import bounds
from .findings import Fault, suggestion
from .printing import brief
from .resources import CPUS, GPUS, MEMORY, Limit, NodeSize, Resource, Topology
from .units import MIB, divide_up, parse_size

PROPORTIONAL = 'proportional'
_PERCENTAGE = r'[-+]?(?:[0-9]{1,20}[.,]?[0-9]{0,20}|\.[0-9]{1,20})[ \xa0]?%'
_FRACTION = '[0-9]{1,9}/[0-9]{1,9}'
WORD = f'(?i:all|{PROPORTIONAL}|{_PERCENTAGE}|{_FRACTION})'

_WORD = re.compile(WORD)
_FIXES = {
    CPUS: 'node: {cpus: 64}, or the partition a processor',
    GPUS: 'node: {gpus: 4}, with 0 for none, or the partition its devices',
    MEMORY: 'node: {memory: 128Gi}',
}


def is_relative(text: str) -> bool:
    return is_part(text) or bounds.is_call(text)


def is_part(text: str) -> bool:
    return bool(_WORD.fullmatch(text.strip()))


def is_proportional(text: str) -> bool:
    """Tell whether a relative amount depends on the job's CPUs."""
    return PROPORTIONAL in text.lower()


def check(text: str, resource: Resource) -> None:
    """Raise the fault of a relative amount that is wrong on any node."""
    for argument in bounds.arguments_of(bounds.parse(text)):
        if is_part(argument):
            share_of(argument)
        else:
            _fixed(argument, resource)


def _fixed(argument: str, resource: Resource) -> int:
    """Read an argument of max() or min() that is no part of a node."""
    with suppress(Fault):
        if resource is MEMORY and (size := parse_size(argument)):
            return divide_up(size, MIB) * MIB
    if (
        resource is not MEMORY
        and re.fullmatch('[0-9]{1,9}', argument)
        and (int(argument) or resource is GPUS)
    ):
        return int(argument)
    example = 'a size like 5Gi' if resource is MEMORY else 'a count like 4'
    hint = (
        suggestion(argument, ('all', PROPORTIONAL))
        or f' Write {example}, all, 50% or proportional.'
    )
    raise Fault('invalid-value', f'{brief(argument)} is not an argument for max() or min().{hint}')


def bounded(
    text: str, resource: Resource, part: Callable[[str], 'ComputedAmount']
) -> 'ComputedAmount':
    """Compute a relative amount. `part` computes each part of a node in it."""
    call, told = bounds.parse(text), []
    if isinstance(call, str):
        return part(call)

    def value_of(argument: str) -> ComputedAmount:
        if not is_part(argument):
            return ComputedAmount(_fixed(argument, resource), '')
        told.append(found := part(argument))
        return found

    amount = bounds.evaluate(call, value_of, lambda found: found.amount).amount
    parts = (f'{describe_part(resource, found.amount)} is {found.text}' for found in told)
    ceiling = max(amount, min((found.memory_ceiling for found in told), default=math.inf))
    return ComputedAmount(amount, '; '.join((f'by {bounds.spell(call)}', *parts)), ceiling)


def turn_of(resource: Resource, follows_cpus: bool) -> int:
    """Give the order in which a job's relative amounts are computed.

    Each amount narrows the choice of nodes for the next, and some depend on the job's CPUs.
    """
    if resource is GPUS:
        return 2 if follows_cpus else 0
    return 1 if resource is CPUS else 3


def share_of(text: str) -> Fraction | None:
    """Give the part of a node that `text` stands for, or None for `proportional`."""
    word = text.strip().lower()
    if '/' in word:
        part, whole = map(int, word.split('/'))
        if not 0 < part <= whole:
            fix = 'Write more than 0 and at most 1, such as 1/3.'
            raise Fault('invalid-value', f'{text} is not a part of a node. {fix}')
        return Fraction(part, whole)
    if not word.endswith('%'):
        return None if word == PROPORTIONAL else Fraction(1)
    share = Fraction(0 if ',' in word else word[:-1].strip()) / 100
    if not 0 < share <= 1:
        raise Fault(
            'invalid-value',
            f'{text} is not a part of a node. Write more than 0% and at most 100%, such as 12.5%.',
        )
    return share


def unknown_node(resource: Resource, why: str = '') -> Fault:
    """Make the fault for a node whose size is unknown. `why` says what the cluster lacks."""
    fix = f'Give a rule of the policy cluster: live, or {_FIXES[resource]}.'
    if why:
        fix = (
            f'The cluster does not tell, because {why} A rule of the policy can state '
            f'{_FIXES[resource]}.'
        )
    return Fault(
        'unknown-amount',
        f"it depends on a node's {resource.noun}, and nothing tells how much that is. {fix}",
    )


def unknown_layout(what: str = 'CPUs') -> Fault:
    return Fault(
        'unknown-amount',
        f"it depends on the job's {what} on a node, which the scheduler has yet to choose. Set "
        'num_tasks_per_node in the test.',
    )


class NodeType(NamedTuple):
    """This is a kind of node that a job may get."""

    size: NodeSize
    cpus: int | None  # The job holds this many CPUs there.
    fewest_counted: int | None = None  # Memory per CPU may count for only this many of them.
    gpus_by_type: Mapping[str, int] | None = None
    is_whole: bool = False  # The job has the node to itself.
    topology: Topology = Topology()
    copies: float = math.inf  # The job's queue has this many such nodes, if a cluster tells.
    threads_used: int | None = None  # Its options leave it this many threads of a core. 0 is all.
    cores_aside: int = 0  # Its options set these aside for the system, and the next too.
    threads_aside: int = 0

    def offer(self, hardware_threads: int) -> tuple[int, int]:
        """Give the cores that the job may have, and the CPUs that each of them counts as."""
        aside = self.cores_aside + divide_up(self.threads_aside, hardware_threads)
        cores = max(1, (self.size.cpus or 0) // hardware_threads - aside)
        return cores, min(hardware_threads, self.threads_used or hardware_threads)

    @property
    def usable(self) -> NodeSize:
        """Give its size, without the CPUs that the job's options leave idle."""
        if not self.size.cpus or not (self.threads_used or self.cores_aside or self.threads_aside):
            return self.size
        return self.size._replace(cpus=math.prod(self.offer(self.topology.threads_per_core or 1)))


class ComputedAmount(NamedTuple):
    amount: int
    text: str  # This tells the user how the amount came about.
    memory_ceiling: float = math.inf  # A retry may grow a part of a node's memory only this far.


class EligibleNodes(NamedTuple):
    """A job, a component or a chunk may get these nodes, with these limits on its part of one."""

    types: tuple[NodeType, ...]
    sources: Mapping[str, str]  # This says for each of a node's amounts where we know it from.
    limits: tuple[Limit, ...] = ()
    why_unknown: str = ''  # This says why the policy's cluster doesn't give a node's amount.

    def smallest(self, resource: Resource, gpu_type: str | None = None) -> tuple[int, NodeType]:
        """Find the node with the least of a resource, among those that have any of it."""
        has_type = any(gpu_type in (node.gpus_by_type or ()) for node in self.types)

        def amount(node: NodeType) -> int:
            has: int | None = getattr(node.usable, resource)
            if has is None:
                raise unknown_node(resource, self.why_unknown)
            if gpu_type and node.gpus_by_type is not None:
                # If no node has that type, the job asks for one, and is told that it cannot run.
                return min(has, node.gpus_by_type.get(gpu_type, 0) if has_type else 1)
            return has

        node = min(self.types, key=lambda n: (not amount(n), amount(n), n.size.cpus or 0))
        return amount(node), node

    def compute(self, text: str, resource: Resource, gpu_type: str | None = None) -> ComputedAmount:
        """Turn a relative amount into a number, rounded down to whole MiB, CPUs or GPUs."""
        return bounded(text, resource, lambda part: self._compute_part(part, resource, gpu_type))

    def _compute_part(self, text: str, resource: Resource, gpu_type: str | None) -> ComputedAmount:
        share = share_of(text)
        whole, node = self.smallest(resource, gpu_type)
        if not whole:
            nothing = f'no {resource.noun}, by {self.sources[resource]}'
            return ComputedAmount(0, nothing, 0 if resource is MEMORY else math.inf)
        limits = [limit for limit in self.limits if limit.resource is resource]
        firm = [limit for limit in limits if not limit.only_proportional]
        limit = min(limits if share is None else firm, key=lambda x: x.amount, default=None)
        part = 'all' if share == 1 else text.strip()
        if share is None:
            share, part = self._share_by_cpus(node)
        step = MIB if resource is MEMORY else 1
        amount = max(1, int(whole * share) // step) * step
        told = f'{part} of {describe_part(resource, whole)}, {self.sources[resource]}'
        if limit and limit.amount < amount:
            amount = limit.amount // step * step
            told += f'; lowered to {describe_part(resource, amount)} by {limit.set_by}'
        ceiling = min((whole, *(limit.amount for limit in firm))) // MIB * MIB
        return ComputedAmount(amount, told, ceiling if resource is MEMORY else math.inf)

    def _share_by_cpus(self, node: NodeType) -> tuple[Fraction, str]:
        if node.is_whole:
            return Fraction(1), 'as it is exclusive, all'
        if not node.size.cpus:
            raise unknown_node(CPUS, self.why_unknown)
        if not node.cpus:
            raise unknown_layout()
        cpus = min(node.cpus, node.size.cpus)
        return Fraction(cpus, node.size.cpus), f"{cpus} of {node.size.cpus} CPUs' share"


def describe_part(resource: Resource, amount: float) -> str:
    return resource.figure(amount) if resource is MEMORY else resource.describe(amount)


def anywhere(
    types: Iterable[NodeType], place: str, limits: Iterable[Limit]
) -> EligibleNodes | None:
    """Collect the nodes of a partition or a queue. The result is None if it has none."""
    sources = dict.fromkeys(NodeSize._fields, f'the smallest node of {place}')
    return EligibleNodes(found, sources, tuple(limits)) if (found := tuple(types)) else None
