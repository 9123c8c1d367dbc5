"""Work out what a merged Slurm header asks for."""

import functools
import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from ...model.allocation import Allocation, RequestedAmount, Target
from ...model.findings import Fault
from ...model.forecast import Forecast, SizeRange
from ...model.job import Job
from ...model.layers import Layer, Line
from ...model.resources import CPUS, GPUS, MEMORY, NODES, TIME, Amounts, NodeSize
from .. import hosts
from ..header import Header, Option
from ..words import running_at_once
from . import gres, sizing, table, values
from .components import components_of


def allocation_of(header: Header, job: Job, forecast: Forecast) -> Allocation:
    components = []
    for index, given in enumerate(components_of(header.options)):
        asked = sizing.Asked.of({name: option.text for name, option in given.items()})
        if forecast.bounds:
            bounds = forecast.bounds[index]
        else:
            bounds = sizing.bounds(asked, [sizing.Node(job.node)])
        components.append(_Component(index, given, job, asked, bounds))
    first = components[0]

    def total(amounts: Iterable[Amounts]) -> Amounts:
        return functools.reduce(Amounts.plus, amounts)

    layout = tuple(line for part in components for line in part.sources(*table.LAYOUT))
    nodes = RequestedAmount(NODES, sum(part.asked.fewest for part in components), layout)
    copies = running_at_once(first.text('--array'))
    listed = ','.join(filter(None, (part.text('--nodelist') for part in components)))
    exclusive = first.sources('--exclusive') if first.asked.is_exclusive else ()
    clusters = _clusters(first.given.get('--clusters'), job)
    return Allocation(
        requested=(*(asked for part in components for asked in part.requested()), nodes),
        least=total(part.bounds.least for part in components)._replace(jobs=1).times(copies),
        most=total(part.bounds.most for part in components)._replace(jobs=1).times(copies),
        stated=total(sizing.stated_total(part.asked) for part in components),
        implied=tuple(asked for part in components for asked in part.implied()),
        hides_gpus=any('--ntasks-per-gpu' in part.given for part in components),
        most_memory=max(part.bounds.node_most.memory for part in components),
        pinned_nodes=hosts.expand(listed),
        components=len(components),
        has_parts=len(components) > 1 or '--array' in first.given,
        is_exclusive=any(part.asked.is_exclusive for part in components),
        has_whole_nodes_by_access=any(line.origin.layer is Layer.ACCESS for line in exclusive),
        # On this cluster, the id of a job that goes to another one may be someone else's.
        can_query=not clusters,
        clusters=clusters,
    )


def _clusters(option: Option | None, job: Job) -> tuple[str, ...]:
    """A variable beats the script, and the submit command line beats the variable."""
    named = [text for name, text in job.submit_variables if name.endswith('_CLUSTERS')]
    if option and (option.on_command_line or not named):
        named = [option.text]
    return tuple(gres.split(named[-1])) if named else ()


@dataclass
class _Component:
    index: int
    given: dict[str, Option]
    job: Job
    asked: sizing.Asked
    bounds: SizeRange

    def text(self, name: str) -> str:
        return self.given[name].text if name in self.given else ''

    def sources(self, *names: str) -> tuple[Line, ...]:
        given = (self.given[name] for name in names if name in self.given)
        return tuple(line for option in given for line in option.sources)

    @property
    def memory(self) -> Option | None:
        named = (self.given[name] for name in table.MEMORY_OPTIONS if name in self.given)
        return next(named) if self.asked.memory else None

    def requested(self) -> Iterator[RequestedAmount]:
        """Give what a component asks for by its options alone."""
        asked, (tasks, job_gpus) = self.asked, self.asked.busiest
        cpus, gpus = sizing.wanted(
            asked, tasks, job_gpus, floor=gres.number(self.text('--mincpus'))
        )
        layout = self.sources(*table.LAYOUT) if tasks > 1 else ()
        for_cpus, for_gpus = self.sources(*table.CPU_REQUESTS), self.sources(*table.GPU_REQUESTS)
        yield RequestedAmount(
            CPUS, cpus, for_cpus + layout, Target('--cpus-per-task', self.index, tasks)
        )
        by_task = layout if gpus > asked.gpus_per_node else ()
        yield RequestedAmount(GPUS, gpus, for_gpus + by_task, Target('--gres', self.index))
        behind = {'cpu': (cpus, for_cpus + layout), 'gpu': (gpus, for_gpus + by_task)}
        shares, sources = behind.get(asked.memory_per, (1, ()))
        if (option := self.memory) and shares:
            is_all = asked.memory == math.inf
            amount = (is_all and self.bounds.smallest_node.memory) or asked.memory * shares
            target = Target(option.name, self.index, shares)
            yield RequestedAmount(MEMORY, amount, (option.line, *sources), target, is_all=is_all)
        if option := self.given.get('--time'):
            with suppress(Fault):
                seconds, shortest = values.seconds(option.text), self.text('--time-min')
                target = Target('--time', self.index)
                least = values.seconds(shortest) if shortest else None
                yield RequestedAmount(TIME, seconds, (option.line,), target, will_do_with=least)

    def implied(self) -> Iterator[RequestedAmount]:
        """Give what a component gets beyond its options: whole nodes, and what Slurm adds."""
        whole = self.sources('--exclusive') if self.asked.is_exclusive else ()
        sources: tuple[Line | str, ...] = (*whole, 'the size of a whole node')
        why: tuple[Line | str, ...] = (*whole, "the scheduler's settings")
        node, option = self.bounds.smallest_node, self.memory
        if node == NodeSize() and not self.bounds.default_time:
            return
        if whole:
            is_own = self.job.exclusive or any(s.origin.layer is not Layer.ACCESS for s in whole)
            yield RequestedAmount(CPUS, node.cpus or 0, sources, is_own=is_own)
            yield RequestedAmount(GPUS, node.gpus or 0, sources, is_own=is_own)
            shares = {'cpu': node.cpus, 'gpu': node.gpus}.get(self.asked.memory_per)
            if option and shares:
                amount, target = self.asked.memory * shares, Target(option.name, self.index, shares)
                yield RequestedAmount(
                    MEMORY, amount, (option.line, *sources), target, is_own=is_own
                )
        least = self.bounds.node_least
        yield RequestedAmount(CPUS, least.cpus, why, is_own=False)
        yield RequestedAmount(GPUS, least.gpus, why, is_own=False)
        yield RequestedAmount(
            MEMORY, least.memory, (*self.sources(*table.MEMORY_OPTIONS), *why), is_own=False
        )
        yield RequestedAmount(TIME, self.bounds.default_time or 0, why[-1:], is_own=False)
