"""How much a job is allocated, and what its quota charges for that."""

import math
import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from .layers import Line
from .units import describe_size

# The kinds of demand. Each but HARD_MEMORY is also the name of its limit.
MEMORY = 'memory_per_node'
HARD_MEMORY = 'memory_max'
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


class RequestedAmount(NamedTuple):
    """The least that a job provably asks for, on its busiest node of one kind."""

    kind: str
    amount: float
    sources: tuple[Line | str, ...]
    # Rewrites the request to ask for at most this amount, if it can; the text tells why.
    change: Callable[[int, str], bool] | None = None
    is_own: bool = True  # not only the site's or the scheduler's doing
    is_all: bool = False  # whatever the node has
    will_do_with: float | None = None  # the scheduler may shorten it to this


@dataclass
class Measurement:
    """A reading of a header, which a change through one of its demands outdates."""

    demands: list[RequestedAmount] = field(default_factory=list)
    packed: list[RequestedAmount] = field(
        default_factory=list
    )  # the sums of chunks that share one node
    held: list[RequestedAmount] = field(
        default_factory=list
    )  # more than it asks for, as in a whole node
    most_memory: float = 0  # on one node
    asked: Amounts = field(default_factory=Amounts)  # in all, by one job's options alone
    # Where the scheduler chooses the layout, the totals are only bounded.
    least: Amounts = field(default_factory=Amounts)
    most: Amounts = field(default_factory=Amounts)
    pinned_nodes: tuple[str, ...] = ()
    has_parts: bool = False  # an array, or a job of several components
    has_whole_nodes_by_access: bool = False
    can_query: bool = False  # the watchdog can read this job's memory
    clusters: tuple[str, ...] = ()  # those that it is sent to, in place of this host's

    def largest(self, kind: str) -> RequestedAmount | None:
        of_kind = (demand for demand in self.demands if demand.kind == kind)
        return max(of_kind, key=lambda demand: demand.amount, default=None)

    def holds(self, kind: str) -> float:
        of_kind = (demand for demand in (*self.demands, *self.held) if demand.kind == kind)
        return max((demand.amount for demand in of_kind), default=0)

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
    can_query: bool
    clusters: tuple[str, ...]

    @classmethod
    def of(cls, measured: Measurement) -> 'Allocation':
        nodes, cpus, gpus, time = map(measured.amount, (NODES, CPUS, GPUS, TIME))
        facts = measured.pinned_nodes, measured.has_parts, measured.can_query, measured.clusters
        return cls(nodes, cpus, gpus, time, measured.least, measured.most, *facts)

    def settled(self, granted: 'Granted') -> Amounts:
        """The scheduler's figures. One that it doesn't give is the most for that many nodes."""
        nodes = max(granted.nodes, self.least.nodes) if granted.counts_hosts else granted.nodes
        if granted.counts_hosts:  # a chunk may also span vnodes
            nodes = min(nodes, self.most.nodes)
        share = min(1, nodes / self.most.nodes)

        def figure(name: str) -> float:
            least, most = getattr(self.least, name), getattr(self.most, name)
            given: float | None = getattr(granted, name)
            if given is None:
                return float(max(least, most if most == math.inf else math.ceil(most * share)))
            return given

        # Without a cluster, unstated memory counts as none.
        memory = figure('memory') if self.most.memory else 0
        return Amounts(figure('cpus'), figure('gpus'), memory, nodes, 1)


class Granted(NamedTuple):
    """What the scheduler says that a running job holds. None is what it doesn't say."""

    nodes: int
    cpus: int | None = None
    gpus: int | None = None
    memory: int | None = None
    counts_hosts: bool = False  # where our nodes are chunks, which may share a host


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


def describe_range(resource: str, least: float, most: float) -> str:
    if least == most:
        return describe_amount(resource, least)
    if most == math.inf:
        return f'{describe_amount(resource, least)} or more'
    start = describe_size(least) if resource == 'memory' and least else f'{least:.0f}'
    return f'{start} to {describe_amount(resource, most)}'


def describe_amounts(amounts: Iterable[tuple[str, float]]) -> str:
    return ', '.join(describe_amount(*item) for item in amounts) or 'none'
