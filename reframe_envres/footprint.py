"""How much a merged request asks for."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from .layers import Line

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
    """A reading of a draft, which a change through one of its demands outdates."""

    demands: list[Demand] = field(default_factory=list)
    # Where the scheduler chooses the layout, the totals are only bounded.
    least: Amounts = field(default_factory=Amounts)
    most: Amounts = field(default_factory=Amounts)
    pinned_nodes: str = ''
    watchable: bool = False  # the watchdog can read this job's memory

    def largest(self, kind: str) -> Demand | None:
        of_kind = (demand for demand in self.demands if demand.kind == kind)
        return max(of_kind, key=lambda demand: demand.amount, default=None)

    def amount(self, kind: str) -> float | None:
        demand = self.largest(kind)
        return demand.amount if demand else None


class Footprint(NamedTuple):
    """None is what the request leaves to the scheduler."""

    nodes: float | None
    cpus_per_node: float | None
    gpus_per_node: float | None
    time: float | None
    least: Amounts
    most: Amounts
    pinned_nodes: str
    watchable: bool

    @classmethod
    def of(cls, measured: Measurement) -> 'Footprint':
        nodes, cpus, gpus, time = map(measured.amount, (NODES, CPUS, GPUS, TIME))
        return cls(
            nodes,
            cpus,
            gpus,
            time,
            measured.least,
            measured.most,
            measured.pinned_nodes,
            measured.watchable,
        )


def divide_up(amount: int, parts: int) -> int:
    return -(-amount // parts)
