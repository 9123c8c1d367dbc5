"""How much a job is allocated, and what its quota charges for that."""

import math
import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from .layers import Line
from .quantities import describe_size

# The kinds of demand. Each but MEMORY_MAX is also the name of its limit.
MEMORY = 'memory_per_node'
MEMORY_MAX = 'memory_max'
TIME = 'time'
GPUS = 'gpus_per_node'
CPUS = 'cpus_per_node'
NODES = 'nodes'


class Amounts(NamedTuple):
    """Of whole jobs. `math.inf` stands for "all there is"."""

    cpus: float = 0
    gpus: float = 0
    memory: float = 0
    nodes: float = 0
    jobs: float = 0

    def plus(self, other: 'Amounts') -> 'Amounts':
        return Amounts(*map(operator.add, self, other))

    def times(self, factor: float) -> 'Amounts':
        return Amounts(*(amount * factor if amount and factor else 0 for amount in self))


class Demand(NamedTuple):
    """The least that a job provably asks for, on its busiest node of one kind."""

    kind: str
    amount: float
    sources: tuple[Line | str, ...]
    # Rewrites the request to ask for at most this amount, if it can; the text tells why.
    change: Callable[[int, str], bool] | None = None


@dataclass
class Measurement:
    """A reading of a header, which a change through one of its demands outdates."""

    demands: list[Demand] = field(default_factory=list)
    packed: list[Demand] = field(default_factory=list)  # the sums of chunks that share one node
    # Where the scheduler chooses the layout, the totals are only bounded.
    least: Amounts = field(default_factory=Amounts)
    most: Amounts = field(default_factory=Amounts)
    pinned_nodes: tuple[str, ...] = ()
    has_parts: bool = False  # an array, or a job of several components
    watchable: bool = False  # the watchdog can read this job's memory

    def largest(self, kind: str) -> Demand | None:
        of_kind = (demand for demand in self.demands if demand.kind == kind)
        return max(of_kind, key=lambda demand: demand.amount, default=None)

    def amount(self, kind: str) -> float | None:
        demand = self.largest(kind)
        return demand.amount if demand else None


class Allocation(NamedTuple):
    """None is what the request leaves to the scheduler."""

    nodes: float | None
    cpus_per_node: float | None
    gpus_per_node: float | None
    time: float | None
    least: Amounts
    most: Amounts
    pinned_nodes: tuple[str, ...]
    has_parts: bool
    watchable: bool

    @classmethod
    def of(cls, measured: Measurement) -> 'Allocation':
        nodes, cpus, gpus, time = map(measured.amount, (NODES, CPUS, GPUS, TIME))
        facts = measured.pinned_nodes, measured.has_parts, measured.watchable
        return cls(nodes, cpus, gpus, time, measured.least, measured.most, *facts)


RESOURCES = Amounts._fields


_NOUNS = {'cpus': 'CPU', 'gpus': 'GPU', 'nodes': 'node', 'jobs': 'job'}


@dataclass(frozen=True, eq=False)
class Share:
    name: str
    deserved: Mapping[str, float]
    cap: Amounts  # math.inf where there is none

    @cached_property
    def bounded(self) -> list[str]:
        return [name for name, cap in zip(RESOURCES, self.cap, strict=True) if cap < math.inf]

    def bounded_part(self, amounts: Amounts) -> dict[str, float]:
        return {name: getattr(amounts, name) for name in self.bounded}


class Charge(NamedTuple):
    share: Share
    amounts: Amounts


def describe_amount(resource: str, amount: float) -> str:
    if resource == 'memory':
        return f'{describe_size(amount)} of memory' if amount else 'no memory'
    return f'{round(amount, 2):.12g} {_NOUNS[resource]}{"" if amount == 1 else "s"}'


def describe_amounts(amounts: Iterable[tuple[str, float]]) -> str:
    return ', '.join(describe_amount(*item) for item in amounts) or 'none'
