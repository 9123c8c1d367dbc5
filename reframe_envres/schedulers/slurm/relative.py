"""Turn the amounts that depend on a job's node into numbers."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from ...model.allocation import CPUS, GPUS, MEMORY
from ...model.findings import Fault, Findings
from ...model.relative import (
    Cap,
    ComputedAmount,
    EligibleNodes,
    NodeType,
    is_proportional,
    is_relative,
    turn_of,
    unknown_layout,
    unknown_node,
)
from ...model.resolution import Directive
from ...model.units import MIB, describe_size, divide_up, parse_size
from ..header import Header, Option
from ..sizer import Sizer
from . import conflicts, gres, sizing, table, values
from .merging import in_force
from .parsing import SEPARATOR


@dataclass
class RelativeAmounts:
    """Of a merged header."""

    header: Header
    sizer: Sizer
    directives: Callable[[Header], tuple[Directive, ...]]

    def room(self, component: int) -> EligibleNodes:
        node = sizing.candidate(self._asked(component), sizing.Node(self.sizer.job.node))
        return self.sizer.room(self.directives(self.header), component, node)

    def _given(self, component: int) -> Mapping[str, Option]:
        return list(in_force(self.header))[component]

    def _asked(self, component: int) -> sizing.Asked:
        given = self._given(component)
        return sizing.Asked.of({name: option.text for name, option in given.items()})

    def work_out(self, findings: Findings) -> None:
        for option in sorted(filter(values.relative_amounts, self.header.options), key=_turn):
            with findings.catching(option.name, *option.sources):
                if option.name in table.RELATIVE_LISTS:
                    self._count_gpus(option)
                elif option.name == '--mem':
                    found = self.sizer.work_out(option.text, MEMORY, self.room(option.component))
                    option.adjust(values.spell_memory(found.amount), found.text)
                else:
                    self._count_cpus(option)

    def _count_cpus(self, option: Option) -> None:
        asked, per_task = self._asked(option.component), option.name == '--cpus-per-task'
        if per_task and is_proportional(option.text):
            option.adjust(str(self.sizer.job.num_cpus_per_task or 1), 'as many as its test has')
            return
        if per_task and not sizing.is_even(asked):
            raise unknown_layout('tasks')
        cpus, told = self.sizer.work_out(option.text, CPUS, self.room(option.component))
        tasks = asked.busiest[0] if per_task else 1
        option.adjust(
            str(max(1, cpus // tasks)), f'{told}, for {tasks} tasks' if tasks > 1 else told
        )

    def _count_gpus(self, option: Option) -> None:
        room, items, sums = self.room(option.component), [], []
        for typed, item in values.gpu_items(option):
            if item.amount and is_relative(item.amount):
                count, told = self.sizer.work_out(item.amount, GPUS, room, item.type)
                items += [gres.with_count(typed, count)] if count else []
                sums.append(told)
            else:
                items.append(typed)
        why = '; '.join(sums)
        if items:
            option.adjust(','.join(items), why)
        else:
            option.remove(f'as it comes to {why}')
        if not option.on_command_line:  # it may have merged with a higher layer's other gres
            own = (line for line in option.sources if 'gpu' in line.text)
            option.rank = max((line.origin.layer for line in own), default=option.rank)
        own_part = [o for o in self.header.options if o.component == option.component]
        conflicts.settle(own_part)
        counts = (o for o in own_part if o.name in table.GPU_COUNTS or gres.has_gpus(o.text))
        if all(count.dropped for count in counts):
            for other in own_part:
                if other.name in table.NEED_GPUS:
                    other.remove('as the job has no GPU')

    def write_per_cpu(self, hard: float | None, findings: Findings) -> bool:
        """Each component gets an option of its own, as only --mem carries over."""
        header, written = self.header, {}
        caps = (Cap(MEMORY, int(hard), 'memory.max'),) if hard and hard < math.inf else ()
        for component, given in enumerate(in_force(header)):
            if (option := given.get('--mem')) and (size := _size_of(option)) is not None:
                with findings.catching(option.name, *option.sources, 'memory_per: cpu'):
                    room = self.room(component)
                    room = room._replace(caps=room.caps + caps)
                    written[component] = option, _per_cpu(size, room)
        starts = [o for o in header.options if o.name == SEPARATOR]
        for component, (option, (each, told)) in written.items():
            own = replace(option, name='--mem-per-cpu', rewritten=True, dropped=False)
            own.value, own.adjustments = values.spell_memory(each), [*option.adjustments, told]
            if starts:
                own.component, own.on_command_line = component, False
                header.insert(own, after=[header.options[0], *starts][component])
            else:
                header.swap(option, own)
        for option, _ in written.values():
            option.dropped, option.adjustments = True, []
        return bool(written)


def _per_cpu(size: int, room: EligibleNodes) -> ComputedAmount:
    """What gives `size` on a node, where 0 is all of it."""
    nodes = room.candidates
    if not all(node.cpus for node in nodes):
        is_whole = any(node.is_whole for node in nodes)
        raise unknown_node('cpus', room.why_unknown) if is_whole else unknown_layout()
    size = size or room.work_out('all', MEMORY).amount
    cpus = min(node.fewest_counted or node.cpus or 1 for node in nodes)
    up, down = divide_up(size, cpus * MIB), size // (cpus * MIB)
    limits = [cap.amount for cap in room.caps if cap.kind == MEMORY and not cap.only_proportional]

    def most(node: NodeType) -> int:
        """A bound that the request breaks anyway is for others to tell of."""
        bounds = (bound for bound in (node.size.memory or 0, *limits) if bound >= size)
        return min((bound // ((node.cpus or 1) * MIB) for bound in bounds), default=up)

    fitting = set(map(most, nodes))
    each = max(1, down if down in fitting else min(up, max(fitting)))
    told = f"{describe_size(size)} over the job's {cpus} CPU(s) on a node (memory_per: cpu)"
    return ComputedAmount(each * MIB, told if each == up else f'{told}, rounded down to fit')


def _turn(option: Option) -> int:
    is_gpus = option.name in table.RELATIVE_LISTS
    kind = GPUS if is_gpus else MEMORY if option.name == '--mem' else CPUS
    return turn_of(kind, any(map(is_proportional, values.relative_amounts(option))))


def _size_of(option: Option) -> int | None:
    with suppress(Fault):  # reported already
        return parse_size(option.text, MIB)
    return None
