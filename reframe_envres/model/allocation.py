"""Describe how much a job asks for and gets, and what its quota counts for that."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from .forecast import Forecast
from .layers import Source
from .resources import CPUS, GPUS, MEMORY, RESOURCES, TIME, Amounts, Resource


class Target(NamedTuple):
    """At this place in a header, a dialect can change a requested amount."""

    option: str
    part: int = 0  # This is the component of a Slurm job, or the chunk of a PBS job.
    times: float = 1  # The option's value counts this many times on a node.


class RequestedAmount(NamedTuple):
    """A job is certain to need at least this much of one resource on its busiest node."""

    resource: Resource
    amount: float
    sources: tuple[Source | str, ...]
    target: Target | None = None  # With None, the amount cannot be changed.
    is_own: bool = True  # It is false if only the site or the scheduler has caused the amount.
    is_all: bool = False  # The job takes whatever the node has.
    will_do_with: float | None = None  # The scheduler may shorten the time to this.


class Granted(NamedTuple):
    """This is what the scheduler says that a job holds, or has held.

    None, or an empty name, is what it doesn't tell.
    """

    nodes: int
    cpus: int | None = None
    gpus: int | None = None
    memory: int | None = None
    counts_hosts: bool = False  # The request counts chunks, and several may share a host.
    seconds: float | None = None
    is_exclusive: bool | None = None
    partition: str = ''  # On PBS this is its queue.
    qos: str = ''
    components: int = 1
    is_of_one_task: bool = False  # The job is an array, and each of its tasks has this much.


class Allocation(NamedTuple):
    """This is the size of a job, as read from its merged header.

    A request doesn't always fix the size, because the scheduler may choose the number of nodes.
    So the totals are a range, from `least` to `most`.
    """

    requested: tuple[RequestedAmount, ...]
    least: Amounts
    most: Amounts
    stated: Amounts = Amounts()  # These are the totals of one job, by its options alone.
    packed: tuple[RequestedAmount, ...] = ()  # These are the sums of chunks that share one node.
    implied: tuple[RequestedAmount, ...] = ()  # It gets these unasked, as with a whole node.
    may_share_hosts: bool = False  # Its stated nodes are chunks, which may get fewer hosts.
    hides_gpus: bool = False  # It asks for them in a way that the scheduler's listing may not show.
    most_memory: float = 0  # It may get this much on one node.
    pinned_nodes: tuple[str, ...] = ()
    components: int = 1
    has_parts: bool = False  # It is an array, or it has several components.
    is_exclusive: bool = False
    has_whole_nodes_by_access: bool = False
    can_query: bool = False  # This host's scheduler knows the job by its id.
    clusters: tuple[str, ...] = ()  # The job is sent to these in place of this host's cluster.
    forecast: Forecast = Forecast()  # The cluster's view, on which the totals rest, is kept here.

    def largest(self, resource: Resource) -> RequestedAmount | None:
        own = (asked for asked in self.requested if asked.resource is resource)
        return max(own, key=lambda asked: asked.amount, default=None)

    def amount(self, resource: Resource) -> float | None:
        """Give what the job asks for, or None if it leaves that to the scheduler."""
        asked = self.largest(resource)
        return asked.amount if asked else None

    def holds(self, resource: Resource) -> float:
        """Give what the job holds on its busiest node, whether or not it has asked for that."""
        own = (asked for asked in (*self.requested, *self.implied) if asked.resource is resource)
        return max((asked.amount for asked in own), default=0)

    @property
    def time(self) -> float | None:
        return self.amount(TIME)

    def settled(self, granted: Granted) -> Amounts:
        """Give the job's real size. An amount that the scheduler omits is taken at its maximum."""
        nodes: float = granted.nodes
        if granted.counts_hosts:  # A chunk may share a host with others, or span several vnodes.
            nodes = min(max(nodes, self.least.nodes), self.most.nodes)
        share = min(1, nodes / self.most.nodes)

        def figure(resource: Resource) -> float:
            least, most = getattr(self.least, resource), getattr(self.most, resource)
            given: float | None = getattr(granted, resource)
            if given is None:
                return float(max(least, most if most == math.inf else math.ceil(most * share)))
            return given

        # Without a cluster, a job that asks for no memory counts as having none.
        memory = figure(MEMORY) if self.most.memory else 0
        return Amounts(cpus=figure(CPUS), gpus=figure(GPUS), memory=memory, nodes=nodes, jobs=1)


@dataclass(frozen=True, eq=False)
class Share:
    """This is one pool's part of a quota."""

    name: str
    deserved: Mapping[str, float]  # This much is guaranteed to the pool.
    cap: Amounts  # A resource with no cap has math.inf.

    @cached_property
    def bounded(self) -> list[str]:
        """Name the resources that have a cap."""
        return [name for name, cap in zip(RESOURCES, self.cap, strict=True) if cap < math.inf]

    def bounded_part(self, amounts: Amounts) -> dict[str, float]:
        return {name: getattr(amounts, name) for name in self.bounded}


class Charge(NamedTuple):
    """This is what a job counts as in its pool."""

    share: Share
    amounts: Amounts
