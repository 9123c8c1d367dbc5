"""What a merged Slurm header asks for, and how to make it ask for another amount."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial

from ...model.allocation import CPUS, GPUS, MEMORY, NODES, TIME, Amounts, Demand, Measurement
from ...model.diagnostics import Fault
from ...model.job import Request
from ...model.layers import Line
from ...model.quantities import MIB, divide_up, parse_size, spell_clock
from ..header import Header, Option
from ..syntax import running_at_once
from . import constraints, gres, hosts, shape, table, values
from .merging import in_force


def measure(header: Header, request: Request) -> Measurement:
    options = header.options
    components: list[_Component] = []
    for index, given in enumerate(in_force(header)):
        own = [option for option in options if option.component == index or option.on_command_line]
        components.append(_Component(given, own, request))

    first = components[0]
    # On this cluster, the id of a job that goes to another may be someone else's.
    elsewhere = any(name.endswith('_CLUSTERS') for name, _ in request.job.submit_variables)
    measured = Measurement(watchable='--clusters' not in first.given and not elsewhere)
    for component in components:
        measured.demands += component.demands()
        least, most = component.totals()
        measured.least, measured.most = measured.least.plus(least), measured.most.plus(most)
    shapes = tuple(line for part in components for line in part.sources(*table.LAYOUT))
    measured.demands.append(Demand(NODES, sum(part.nodes[0] for part in components), shapes))
    copies = running_at_once(first.text('--array'))
    measured.least = measured.least._replace(jobs=1).times(copies)
    measured.most = measured.most._replace(jobs=1).times(copies)
    listed = ','.join(filter(None, (part.text('--nodelist') for part in components)))
    measured.pinned_nodes = hosts.expand(listed)
    measured.has_parts = len(components) > 1 or '--array' in first.given
    return measured


@dataclass
class _Component:
    given: dict[str, Option]
    own: list[Option]
    request: Request

    def text(self, name: str) -> str:
        return self.given[name].text if name in self.given else ''

    def count(self, name: str) -> int:
        """0 if it is not given."""
        return gres.number(self.text(name)) if name in self.given else 0

    def gpus(self, name: str) -> int:
        return gres.total(self.text(name), named=name == '--gres') if name in self.given else 0

    def per_task(self, kind: str) -> int:
        """From --tres-per-task=cpu=4,gres/gpu=1."""
        return gres.total(self.text('--tres-per-task'), named=True, name=kind)

    def sources(self, *names: str) -> tuple[Line, ...]:
        given = (self.given[name] for name in names if name in self.given)
        return tuple(line for option in given for line in option.sources)

    @cached_property
    def nodes(self) -> tuple[int, int]:
        """The fewest and the most that Slurm may choose."""
        tasks, per_node = self.count('--ntasks'), self.count('--ntasks-per-node')
        stated = shape.stated_nodes(self.text('--nodes'))
        by_tasks = divide_up(tasks, per_node) if per_node else 0
        by_gpus = divide_up(self.gpus('--gpus'), self.gpus_on_each) if self.gpus_on_each else 0
        if stated:
            return max(min(stated), min(by_tasks, max(stated))), max(stated)
        counted = constraints.counted_nodes(self.text('--constraint'))
        fewest = max(1, by_tasks, counted, len(hosts.expand(self.text('--nodelist'))))
        return fewest, max(fewest, by_tasks or tasks or by_gpus or self.gpus('--gpus'))

    @cached_property
    def gpus_on_each(self) -> int:
        sockets = self.count('--sockets-per-node') or 1
        return max(
            self.gpus('--gres'),
            self.gpus('--gpus-per-node'),
            self.gpus('--gpus-per-socket') * sockets,
        )

    def _cpus_and_gpus(self, tasks: int, nodes: int, job_gpus: int) -> tuple[int, int]:
        gpus = max(
            nodes * self.gpus_on_each,
            job_gpus,
            tasks * max(self.gpus('--gpus-per-task'), self.per_task('gpu')),
            divide_up(tasks, per_gpu) if (per_gpu := self.count('--ntasks-per-gpu')) else 0,
        )
        tasks = tasks if self.count('--ntasks') else max(tasks, gpus * per_gpu)
        cpus = max(
            nodes
            if '--overcommit' in self.given
            else tasks * (self.count('--cpus-per-task') or self.per_task('cpu') or 1),
            nodes * self.count('--mincpus'),
            gpus * self.count('--cpus-per-gpu'),
        )
        return cpus, gpus

    @cached_property
    def memory(self) -> tuple[Option, float] | None:
        for name in table.MEMORY:
            with suppress(Fault):  # reported already
                if name in self.given:
                    return self.given[name], parse_size(self.text(name), MIB) or math.inf
        return None

    def _shares(self, nodes: int, cpus: float, gpus: int) -> float:
        """How many times the memory option counts."""
        assert self.memory
        return (nodes, cpus, gpus)[table.MEMORY.index(self.memory[0].name)]

    def demands(self) -> Iterator[Demand]:
        tasks, per_node, most = (
            self.count('--ntasks'),
            self.count('--ntasks-per-node'),
            self.nodes[1],
        )
        busiest = min(per_node, tasks or per_node) or divide_up(tasks or 1, most)
        cpus, gpus = self._cpus_and_gpus(busiest, 1, divide_up(self.gpus('--gpus'), most))
        layout = self.sources(*table.LAYOUT) if busiest > 1 else ()
        for_cpus, for_gpus = self.sources(*table.CPU_REQUESTS), self.sources(*table.GPU_REQUESTS)
        yield Demand(CPUS, cpus, for_cpus + layout, partial(_set_cpus, self.own, busiest))
        by_task = layout if gpus > self.gpus_on_each else ()
        yield Demand(GPUS, gpus, for_gpus + by_task, partial(_set_gpus, self.own))
        if self.memory and (shares := int(self._shares(1, cpus, gpus))):
            option, each = self.memory
            behind = {'--mem-per-cpu': for_cpus + layout, '--mem-per-gpu': for_gpus + by_task}
            sources = (option.line, *behind.get(option.name, ()))
            yield Demand(MEMORY, each * shares, sources, partial(_set_memory, option, shares))
        if option_of_time := self.given.get('--time'):
            with suppress(Fault):
                change = partial(_set_time, self.given)
                yield Demand(
                    TIME, values.seconds(option_of_time.text), (option_of_time.line,), change
                )

    def totals(self) -> tuple[Amounts, Amounts]:
        fewest, most = self.nodes
        node_cpus = self.request.job.node_cpus
        exclusive = '--exclusive' in self.given and not self.text('--exclusive')
        if node_cpus:
            needed = divide_up(int(self._total(fewest, 0).cpus), node_cpus)
            least = upper = self._total(
                min(most, max(fewest, needed)), node_cpus if exclusive else 0
            )
        else:
            least, upper = self._total(fewest, 0), self._total(most, math.inf if exclusive else 0)
        if exclusive:  # it holds every GPU of its nodes, whatever it asks for
            on_node = self.request.job.node_gpus or (math.inf if upper.gpus else 0)
            upper = upper._replace(gpus=max(upper.gpus, upper.nodes * on_node))
        return least._replace(memory=least.memory if least.memory < math.inf else 0), upper

    def _total(self, nodes: int, whole_node: float) -> Amounts:
        tasks = self.count('--ntasks') or nodes * (self.count('--ntasks-per-node') or 1)
        cpus, gpus = self._cpus_and_gpus(tasks, nodes, self.gpus('--gpus'))
        held = max(cpus, nodes, nodes * whole_node)
        shares = self._shares(nodes, held, gpus) if self.memory else 0
        return Amounts(held, gpus, self.memory[1] * shares if self.memory and shares else 0, nodes)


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
