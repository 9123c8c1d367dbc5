"""Define the things that a job asks for, how much of them it gets, and the limits on them."""

import math
import operator
from collections.abc import Callable, Iterable
from enum import Enum
from typing import Any, NamedTuple

from .units import describe_duration, describe_size, parse_duration, parse_size


class Resource(str, Enum):
    """Each value is the resource's key in a policy's quotas, in a rule's node and in JSON."""

    CPUS = 'cpus'
    GPUS = 'gpus'
    MEMORY = 'memory'
    HARD_MEMORY = 'max'
    TIME = 'time'
    NODES = 'nodes'
    JOBS = 'jobs'

    def __str__(self) -> str:
        return str(self.value)

    @property
    def limit_key(self) -> str:
        """Give the key under a rule's `limits` that applies to this resource."""
        return _FACTS[self].limit_key

    @property
    def counts_as(self) -> 'Resource':
        """A policy has one limit and one factor of growth for both kinds of memory."""
        return MEMORY if self is HARD_MEMORY else self

    @property
    def noun(self) -> str:
        """Give the resource's name in a sentence, such as 'CPUs' or 'memory'."""
        facts = _FACTS[self]
        return f'{facts.noun}s' if facts.parse is int else facts.noun

    def parse(self, value: Any) -> int:
        """Read an amount as a policy states it. Memory is in bytes, and time is in seconds."""
        return _FACTS[self].parse(value)

    def figure(self, amount: float) -> str:
        """Write an amount without the resource's name, such as '4' or '2 GiB'."""
        return _FACTS[self].figure(amount)

    def describe(self, amount: float) -> str:
        """Write an amount with the resource's name, such as '4 CPUs' or '2 GiB of memory'."""
        facts = _FACTS[self]
        if facts.parse is int:
            return f'{facts.figure(amount)} {facts.noun if amount == 1 else self.noun}'
        return f'{facts.figure(amount)} of {facts.noun}' if amount else f'no {facts.noun}'


CPUS, GPUS, MEMORY, HARD_MEMORY, TIME, NODES, JOBS = Resource


def _describe_count(amount: float) -> str:
    return f'{round(amount, 2):.12g}'


class _Facts(NamedTuple):
    noun: str
    limit_key: str
    parse: Callable[[Any], int] = int
    figure: Callable[[float], str] = _describe_count


_FACTS = {
    CPUS: _Facts('CPU', 'cpus_per_node'),
    GPUS: _Facts('GPU', 'gpus_per_node'),
    MEMORY: _Facts('memory', 'memory_per_node', parse_size, describe_size),
    HARD_MEMORY: _Facts('memory', 'memory_per_node', parse_size, describe_size),
    TIME: _Facts('time', 'time', parse_duration, describe_duration),
    NODES: _Facts('node', 'nodes'),
    JOBS: _Facts('job', ''),
}
# These are the resources that a rule's `limits` can name, by their keys there.
LIMITED = {resource.limit_key: resource for resource in (CPUS, GPUS, MEMORY, TIME, NODES)}


class Limit(NamedTuple):
    """This is the most that a job may have of a resource.

    CPUs, GPUs and memory count for each node.
    """

    resource: Resource
    amount: int
    set_by: str  # This names a rule of the policy, or a setting of the scheduler.
    # Above such a limit the scheduler adds CPUs to the job, so it holds only for `proportional`.
    only_proportional: bool = False


class Amounts(NamedTuple):
    """This is what one or more whole jobs hold. `math.inf` stands for all that there is."""

    cpus: float = 0
    gpus: float = 0
    memory: float = 0
    nodes: float = 0
    jobs: float = 0

    def plus(self, other: 'Amounts') -> 'Amounts':
        return Amounts(*map(operator.add, self, other))

    def times(self, factor: float) -> 'Amounts':
        return Amounts(*(amount * factor if amount and factor else 0 for amount in self))


# These are the resources that a quota counts, in the order of Amounts.
RESOURCES = Amounts._fields


def lowest(amounts: Iterable[Amounts]) -> Amounts:
    return Amounts(*map(min, zip(*amounts, strict=True)))


def highest(amounts: Iterable[Amounts]) -> Amounts:
    return Amounts(*map(max, zip(*amounts, strict=True)))


class NodeSize(NamedTuple):
    """What one node has. None is an amount that is not known."""

    cpus: int | None = None
    gpus: int | None = None
    memory: int | None = None

    def __str__(self) -> str:
        memory = describe_size(self.memory) if self.memory else 'unknown memory'
        return f'{self.cpus} CPUs, {memory}, {self.gpus or 0} GPUs'

    def filled_from(self, other: 'NodeSize') -> 'NodeSize':
        """Take from `other` the amounts that are not known here."""
        return NodeSize(*(b if a is None else a for a, b in zip(self, other, strict=True)))


class Topology(NamedTuple):
    """This is how one source of facts divides a node's CPUs. None is what it does not tell."""

    cpus: int | None = None
    sockets: int | None = None
    threads_per_core: int | None = None
    numa_nodes: int | None = None

    def filled_from(self, other: 'Topology') -> 'Topology':
        return Topology(*(b if a is None else a for a, b in zip(self, other, strict=True)))


def smallest(nodes: Iterable[NodeSize]) -> NodeSize:
    """Give the smallest of each amount, even if no single node has all three."""
    columns = zip(*nodes, strict=True)
    return NodeSize(*(None if None in amounts else min(amounts) for amounts in columns))


def describe_amount(name: str, amount: float) -> str:
    """Describe an amount of the resource with this key."""
    return Resource(name).describe(amount)


def describe_amounts(amounts: Iterable[tuple[str, float]]) -> str:
    return ', '.join(describe_amount(*item) for item in amounts) or 'none'


def describe_range(name: str, least: float, most: float) -> str:
    resource = Resource(name)
    if least == most:
        return resource.describe(least)
    if most == math.inf:
        return f'{resource.describe(least)} or more'
    return f'{resource.figure(least) if least else 0} to {resource.describe(most)}'
