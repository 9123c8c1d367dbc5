"""Amounts that are a part of a node: `all`, `50%` and `proportional`."""

import re
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import NamedTuple

from .allocation import CPUS, GPUS, MEMORY, describe_amount
from .findings import Fault
from .forecast import NodeSize
from .units import MIB, describe_size

PROPORTIONAL = 'proportional'
WORD = rf'(?i:all|{PROPORTIONAL}|[-+]?(?:[0-9]{{1,20}}[.,]?[0-9]{{0,20}}|\.[0-9]{{1,20}})[ \xa0]?%)'
# The names of NodeSize, and of a rule's `node`.
FIELDS = {CPUS: 'cpus', GPUS: 'gpus', MEMORY: 'memory'}

_WORD = re.compile(WORD)
_NOUNS = {'cpus': 'CPUs', 'gpus': 'GPUs', 'memory': 'memory'}
_FIXES = {
    'cpus': 'node: {cpus: 64}, or the partition a processor',
    'gpus': 'node: {gpus: 4}, with 0 for none, or the partition its devices',
    'memory': 'node: {memory: 128Gi}',
}


def is_relative(text: str) -> bool:
    return bool(_WORD.fullmatch(text.strip()))


def is_proportional(text: str) -> bool:
    return text.strip().lower() == PROPORTIONAL


def turn_of(kind: str, follows_cpus: bool) -> int:
    """Each amount narrows the choice of nodes for the next, and some depend on the CPUs."""
    if kind == GPUS:
        return 2 if follows_cpus else 0
    return 1 if kind == CPUS else 3


def share_of(text: str) -> Fraction | None:
    """Of the node. None for `proportional`."""
    word = text.strip().lower()
    if not word.endswith('%'):
        return None if word == PROPORTIONAL else Fraction(1)
    share = Fraction(0 if ',' in word else word[:-1].strip()) / 100
    if not 0 < share <= 1:
        raise Fault(
            'invalid-value',
            f'{text} is no part of a node. Write more than 0% and at most 100%, such as 12.5%.',
        )
    return share


def unknown_node(field: str, why: str = '') -> Fault:
    """`why` says what the policy's cluster lacks, where it has one."""
    fix = f'Give a rule of the policy cluster: live, or {_FIXES[field]}.'
    if why:
        fix = f'The cluster does not tell, as {why} A rule of the policy can state {_FIXES[field]}.'
    return Fault(
        'unknown-amount',
        f"it depends on a node's {_NOUNS[field]}, and nothing tells how much that is. {fix}",
    )


def unknown_layout(what: str = 'CPUs') -> Fault:
    return Fault(
        'unknown-amount',
        f"it depends on the job's {what} on a node, which the scheduler has yet to choose. Set "
        'num_tasks_per_node in the test.',
    )


class Cap(NamedTuple):
    kind: str
    amount: int  # on one node
    reason: str
    only_proportional: bool = False  # above it, the scheduler would give the job more CPUs


class NodeType(NamedTuple):
    """A kind of node that a job may get."""

    size: NodeSize
    cpus: int | None  # that the job holds there
    fewest_counted: int | None = None  # of those, for memory per CPU, if not all
    gpus_by_type: Mapping[str, int] | None = None
    is_whole: bool = False  # the job has it to itself


class ComputedAmount(NamedTuple):
    amount: int
    text: str


class EligibleNodes(NamedTuple):
    """What a job, a component or a chunk may have of a node."""

    candidates: tuple[NodeType, ...]
    sources: Mapping[str, str]  # who tells each of a node's amounts
    caps: tuple[Cap, ...] = ()
    why_unknown: str = ''  # what keeps the policy's cluster from giving a node's amount

    def smallest(self, kind: str, gpu_type: str | None = None) -> tuple[int, NodeType]:
        """Of the nodes that have any."""
        field = FIELDS[kind]

        def amount(node: NodeType) -> int:
            has: int | None = getattr(node.size, field)
            if has is None:
                raise unknown_node(field, self.why_unknown)
            if gpu_type and node.gpus_by_type is not None:
                # With none of that type it still asks for one, and is told that it cannot run.
                return min(has, node.gpus_by_type.get(gpu_type, 0) if has_type else 1)
            return has

        has_type = any(gpu_type in (node.gpus_by_type or ()) for node in self.candidates)
        node = min(self.candidates, key=lambda n: (not amount(n), amount(n), n.size.cpus or 0))
        return amount(node), node

    def work_out(self, text: str, kind: str, gpu_type: str | None = None) -> ComputedAmount:
        """Rounded down, to whole MiB or to at least one."""
        share, field = share_of(text), FIELDS[kind]
        whole, node = self.smallest(kind, gpu_type)
        if not whole:
            return ComputedAmount(0, f'no {_NOUNS[field]}, by {self.sources[field]}')
        caps = [
            c for c in self.caps if c.kind == kind and (not c.only_proportional or share is None)
        ]
        part = 'all' if share == 1 else text.strip()
        if share is None and node.is_whole:
            share, part = Fraction(1), 'as it is exclusive, all'
        elif share is None:
            if not node.size.cpus or not node.cpus:
                raise unknown_layout() if node.size.cpus else unknown_node('cpus', self.why_unknown)
            cpus = min(node.cpus, node.size.cpus)
            share, part = Fraction(cpus, node.size.cpus), f"{cpus} of {node.size.cpus} CPUs' share"
        step = MIB if kind == MEMORY else 1
        amount = max(1, int(whole * share) // step) * step
        told = f'{part} of {describe(kind, whole)}, {self.sources[field]}'
        if (cap := min(caps, key=lambda cap: cap.amount, default=None)) and cap.amount < amount:
            amount = cap.amount // step * step
            told += f'; held to {describe(kind, amount)} by {cap.reason}'
        return ComputedAmount(amount, told)


def describe(kind: str, amount: int) -> str:
    return describe_size(amount) if kind == MEMORY else describe_amount(FIELDS[kind], amount)


def anywhere(
    candidates: Iterable[NodeType], place: str, caps: Iterable[Cap]
) -> EligibleNodes | None:
    """On the nodes of a partition or a queue."""
    sources = dict.fromkeys(NodeSize._fields, f'the smallest node of {place}')
    return EligibleNodes(found, sources, tuple(caps)) if (found := tuple(candidates)) else None
