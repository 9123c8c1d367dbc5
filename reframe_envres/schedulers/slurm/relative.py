"""Turn the amounts that depend on a job's node into numbers."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace

from ...model.findings import Fault, Findings, joined
from ...model.layers import Priority
from ...model.relative import (
    ComputedAmount,
    EligibleNodes,
    NodeType,
    bounded,
    is_proportional,
    is_relative,
    turn_of,
    unknown_layout,
    unknown_node,
)
from ...model.resources import CPUS, GPUS, MEMORY, Limit
from ...model.units import MIB, describe_size, divide_up, parse_size
from ..header import Header, Option
from ..nodes import NodeLookup
from . import conflicts, gres, sizing, table, values
from .components import components_of, count_of
from .parsing import SEPARATOR

# These leave some of a node's CPUs idle.
_NARROWING = ('--hint', '--threads-per-core', '--core-spec', '--thread-spec')


@dataclass
class RelativeAmounts:
    """This computes the relative amounts of a merged header."""

    header: Header
    nodes: NodeLookup

    def eligible(self, component: int) -> EligibleNodes:
        asked, given = self._asked(component), components_of(self.header.options)[component]
        by_reframe = sizing.node_type(asked, sizing.Node(self.nodes.job.node))
        found = self.nodes.eligible(self.header.directives(), component, by_reframe)
        cores, threads = count_of(given, '--core-spec'), count_of(given, '--thread-spec')

        def offered(node: NodeType) -> NodeType:
            has = node.topology.threads_per_core or 1
            # The job holds the idle threads of its cores too. A cluster has counted those already.
            if (
                node.copies == math.inf
                and node.cpus
                and not node.is_whole
                and 0 < asked.threads < has
            ):
                node = node._replace(cpus=divide_up(node.cpus, asked.threads) * has)
            return node._replace(
                threads_used=asked.threads, cores_aside=cores, threads_aside=threads
            )

        threaded = [x for x in found.types if (x.topology.threads_per_core or 1) >= asked.threads]
        types, sources = tuple(map(offered, threaded or found.types)), {**found.sources}
        if any(node.usable != node.size for node in types):
            sources[CPUS] += f', with {joined(given[name] for name in _NARROWING if name in given)}'
        return found._replace(types=types, sources=sources)

    def _asked(self, component: int) -> sizing.Asked:
        given = components_of(self.header.options)[component]
        return sizing.Asked.of({name: option.text for name, option in given.items()})

    def compute(self, findings: Findings) -> None:
        for option in sorted(filter(values.relative_amounts, self.header.options), key=_turn):
            with findings.catching(option.name, *option.sources):
                if option.name in table.RELATIVE_LISTS:
                    self._count_gpus(option)
                elif option.name == '--mem':
                    found = self.eligible(option.component).compute(option.text, MEMORY)
                    option.adjust(values.spell_memory(found.amount), found.text)
                    self.header.computed.append(found)
                else:
                    self._count_cpus(option)

    def _count_cpus(self, option: Option) -> None:
        asked, per_task = self._asked(option.component), option.name == '--cpus-per-task'

        def compute(part: str) -> ComputedAmount:
            if per_task and is_proportional(part):
                return ComputedAmount(
                    self.nodes.job.num_cpus_per_task or 1, 'as many as its test has'
                )
            if per_task and not sizing.is_even(asked):
                raise unknown_layout('tasks')
            cpus, told, _ = self.eligible(option.component).compute(part, CPUS)
            tasks = asked.busiest[0] if per_task else 1
            told += f', for {tasks} tasks' if tasks > 1 else ''
            return ComputedAmount(max(1, cpus // tasks), told)

        found = bounded(option.text, CPUS, compute)
        option.adjust(str(found.amount), found.text)

    def _count_gpus(self, option: Option) -> None:
        eligible, items, calculations = self.eligible(option.component), [], []
        for typed, item in values.gpu_items(option):
            if item.amount and is_relative(item.amount):
                count, told, _ = eligible.compute(item.amount, GPUS, item.type)
                items += [gres.with_count(typed, count)] if count else []
                calculations.append(told)
            else:
                items.append(typed)
        why = '; '.join(calculations)
        if items:
            option.adjust(','.join(items), why)
        else:
            option.remove(f'as it comes to {why}')
        if not option.on_command_line:  # It may have merged with a higher layer's other gres.
            own = (line for line in option.sources if 'gpu' in line.text)
            priorities = (Priority(line.origin.layer) for line in own)
            option.priority = max(priorities, default=option.priority)
        own_part = [o for o in self.header.options if o.component == option.component]
        conflicts.settle(own_part)
        counts = (o for o in own_part if o.name in table.GPU_COUNTS or gres.has_gpus(o.text))
        if all(count.dropped for count in counts):
            for other in own_part:
                if other.name in table.NEED_GPUS:
                    other.remove('as the job has no GPU')

    def write_per_cpu(self, hard: float | None, findings: Findings) -> bool:
        """Write memory per CPU.

        Each component gets its own option, because only --mem carries over.
        """
        header, written = self.header, {}
        limits = (Limit(MEMORY, int(hard), 'memory.max'),) if hard and hard < math.inf else ()
        for component, given in enumerate(components_of(header.options)):
            if (option := given.get('--mem')) and (size := _size_of(option)) is not None:
                with findings.catching(option.name, *option.sources, 'memory_per: cpu'):
                    eligible = self.eligible(component)
                    eligible = eligible._replace(limits=eligible.limits + limits)
                    written[component] = option, _per_cpu(size, eligible)
        starts = [o for o in header.options if o.name == SEPARATOR]
        for component, (option, (each, told, _)) in written.items():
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


def _per_cpu(size: int, eligible: EligibleNodes) -> ComputedAmount:
    """Work out the memory per CPU that gives `size` on a node. A size of 0 is all of the node's."""
    nodes = eligible.types
    if not all(node.cpus for node in nodes):
        is_whole = any(node.is_whole for node in nodes)
        raise unknown_node(CPUS, eligible.why_unknown) if is_whole else unknown_layout()
    size = size or eligible.compute('all', MEMORY).amount
    cpus = min(node.fewest_counted or node.cpus or 1 for node in nodes)
    up, down = divide_up(size, cpus * MIB), size // (cpus * MIB)
    limits = [x.amount for x in eligible.limits if x.resource is MEMORY and not x.only_proportional]

    def most(node: NodeType) -> int:
        """Pass over a bound that the request breaks anyway. Other checks report that."""
        bounds = (bound for bound in (node.size.memory or 0, *limits) if bound >= size)
        return min((bound // ((node.cpus or 1) * MIB) for bound in bounds), default=up)

    fitting = set(map(most, nodes))
    each = max(1, down if down in fitting else min(up, max(fitting)))
    told = f"{describe_size(size)} over the job's {CPUS.describe(cpus)} on a node (memory_per: cpu)"
    return ComputedAmount(each * MIB, told if each == up else f'{told}, rounded down to fit')


def _turn(option: Option) -> int:
    is_gpus = option.name in table.RELATIVE_LISTS
    resource = GPUS if is_gpus else MEMORY if option.name == '--mem' else CPUS
    return turn_of(resource, any(map(is_proportional, values.relative_amounts(option))))


def _size_of(option: Option) -> int | None:
    with suppress(Fault):  # The merge has reported that already.
        return parse_size(option.text, MIB)
    return None
