"""What a merged Slurm header asks for, and how to make it ask for another amount."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from ...model.allocation import CPUS, GPUS, MEMORY, NODES, TIME, Measurement, RequestedAmount
from ...model.findings import Fault
from ...model.forecast import Forecast, NodeSize, SizeRange
from ...model.job import Job, Request
from ...model.layers import BY_QUOTA, Layer, Line
from ...model.units import MIB, spell_clock
from .. import hosts
from ..header import Header, Option
from ..words import running_at_once
from . import gres, sizing, table, values
from .merging import in_force


def measure(header: Header, request: Request, forecast: Forecast) -> Measurement:
    job, options = request.job, header.options
    components: list[_Component] = []
    for index, given in enumerate(in_force(header)):
        own = [option for option in options if option.component == index or option.on_command_line]
        asked = sizing.Asked.of({name: option.text for name, option in given.items()})
        if forecast.bounds:
            bounds = forecast.bounds[index]
        else:
            bounds = sizing.bounds(asked, [sizing.Node(job.node)])
        components.append(_Component(given, own, job, asked, bounds))

    first = components[0]
    clusters = _clusters(first.given.get('--clusters'), job)
    # On this cluster, the id of a job that goes to another may be someone else's.
    measured = Measurement(can_query=not clusters, clusters=clusters)
    for component in components:
        measured.demands += component.demands()
        measured.held += component.held()
        measured.asked = measured.asked.plus(sizing.stated_total(component.asked))
        measured.least = measured.least.plus(component.bounds.least)
        measured.most = measured.most.plus(component.bounds.most)
    measured.most_memory = max(part.bounds.node_most.memory for part in components)
    shapes = tuple(line for part in components for line in part.sources(*table.LAYOUT))
    measured.demands.append(
        RequestedAmount(NODES, sum(part.asked.fewest for part in components), shapes)
    )
    copies = running_at_once(first.text('--array'))
    measured.least = measured.least._replace(jobs=1).times(copies)
    measured.most = measured.most._replace(jobs=1).times(copies)
    listed = ','.join(filter(None, (part.text('--nodelist') for part in components)))
    if first.asked.is_exclusive:
        layers = (line.origin.layer for line in first.sources('--exclusive'))
        measured.has_whole_nodes_by_access = Layer.ACCESS in layers
    measured.pinned_nodes = hosts.expand(listed)
    measured.has_parts = len(components) > 1 or '--array' in first.given
    return measured


def _clusters(option: Option | None, job: Job) -> tuple[str, ...]:
    """A variable beats the script, and the submit command line beats the variable."""
    named = [text for name, text in job.submit_variables if name.endswith('_CLUSTERS')]
    if option and (option.on_command_line or not named):
        named = [option.text]
    return tuple(gres.split(named[-1])) if named else ()


@dataclass
class _Component:
    given: dict[str, Option]
    own: list[Option]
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
        named = (self.given[name] for name in table.MEMORY if name in self.given)
        return next(named) if self.asked.memory else None

    def demands(self) -> Iterator[RequestedAmount]:
        """By its options alone."""
        asked, (tasks, job_gpus) = self.asked, self.asked.busiest
        cpus, gpus = sizing.wanted(
            asked, tasks, job_gpus, floor=gres.number(self.text('--mincpus'))
        )
        layout = self.sources(*table.LAYOUT) if tasks > 1 else ()
        for_cpus, for_gpus = self.sources(*table.CPU_REQUESTS), self.sources(*table.GPU_REQUESTS)
        yield RequestedAmount(CPUS, cpus, for_cpus + layout, partial(_set_cpus, self.own, tasks))
        by_task = layout if gpus > asked.gpus_per_node else ()
        yield RequestedAmount(GPUS, gpus, for_gpus + by_task, partial(_set_gpus, self.own))
        behind = {'cpu': (cpus, for_cpus + layout), 'gpu': (gpus, for_gpus + by_task)}
        shares, sources = behind.get(asked.memory_per, (1, ()))
        if (option := self.memory) and shares:
            is_all = asked.memory == math.inf
            amount = (is_all and self.bounds.smallest_node.memory) or asked.memory * shares
            change = partial(_set_memory, option, shares)
            yield RequestedAmount(MEMORY, amount, (option.line, *sources), change, is_all=is_all)
        if option := self.given.get('--time'):
            with suppress(Fault):
                seconds, shortest = values.seconds(option.text), self.text('--time-min')
                change = partial(_set_time, self.given)
                least = values.seconds(shortest) if shortest else None
                yield RequestedAmount(TIME, seconds, (option.line,), change, will_do_with=least)

    def held(self) -> Iterator[RequestedAmount]:
        """Beyond its options: whole nodes, and what the scheduler adds."""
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
                amount, change = self.asked.memory * shares, partial(_set_memory, option, shares)
                yield RequestedAmount(
                    MEMORY, amount, (option.line, *sources), change, is_own=is_own
                )
        least = self.bounds.node_least
        yield RequestedAmount(CPUS, least.cpus, why, is_own=False)
        yield RequestedAmount(GPUS, least.gpus, why, is_own=False)
        yield RequestedAmount(
            MEMORY, least.memory, (*self.sources(*table.MEMORY), *why), is_own=False
        )
        yield RequestedAmount(TIME, self.bounds.default_time or 0, why[-1:], is_own=False)


def bound_nodes(header: Header, nodes: int, why: str) -> bool:
    given, *others = in_force(header)
    texts = {name: option.text for name, option in given.items()}
    stated, fewest = given.get('--nodes'), sizing.Asked.of(texts).fewest
    is_fixed = texts.get('--distribution', '').startswith('arbitrary') or '--nodefile' in given
    if others or is_fixed or (stated and not re.fullmatch(r'\d+(-\d+)?', stated.text)):
        return False
    if not stated:
        last = header.options[-1]
        is_launched = all(option.on_command_line for option in header.options)
        # Of a range Slurm takes the most that it can, but with no --nodes the fewest.
        for name in (
            ('--nodes',)
            if {'--spread-job', '--use-min-nodes'} & {*given}
            else ('--use-min-nodes', '--nodes')
        ):
            stated = Option(
                name, None, Line(name, BY_QUOTA), rewritten=True, on_command_line=is_launched
            )
            header.insert(stated, after=last)
    assert stated
    stated.rewrite(f'{fewest}-{nodes}' if fewest < nodes else str(fewest))
    stated.adjustments += [why] if why else []
    return True


def _set_memory(option: Option, shares: int, amount: int, why: str) -> bool:
    each = amount // shares // MIB * MIB
    # 0 would ask for all of the node's memory.
    return bool(each) and option.adjust(values.spell_memory(each), why)


def _set_time(given: Mapping[str, Option], seconds: int, why: str) -> bool:
    if shortest := given.get('--time-min'):  # Slurm refuses one above the time limit
        with suppress(Fault):
            if seconds < values.seconds(shortest.text) < math.inf:
                shortest.adjust(spell_clock(seconds), why)
    return given['--time'].adjust(spell_clock(seconds), why)


def _set_cpus(options: Sequence[Option], tasks: int, cpus: int, why: str) -> bool:
    each = cpus // tasks
    larger = (o for o in options if o.name == '--cpus-per-task' and gres.number(o.text) > each)
    return bool(each) and any([option.adjust(str(each), why) for option in larger])  # noqa: C419


def _set_gpus(options: Sequence[Option], gpus: int, why: str) -> bool:
    changed = False
    for option in options:
        if option.name == '--gres':
            items = gres.split(option.text)
            wanted = [item for item in items if gres.name_of(item) == 'gpu']
            items = [item for item in items if item not in wanted]
            items += [gres.with_count(item, gpus) for item in wanted[:1] if gpus]
            if wanted:
                changed |= option.adjust(','.join(items), why) if items else option.remove(why)
        elif option.name in table.GPU_COUNTS and gpus:
            if gres.total(option.text, named=False) > gpus:
                changed |= option.adjust(gres.with_count(gres.split(option.text)[0], gpus), why)
        elif option.name in table.GPU_COUNTS | table.NEED_GPUS and not gpus:
            changed |= option.remove(why)
    return changed
