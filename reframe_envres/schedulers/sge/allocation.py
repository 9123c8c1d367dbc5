"""Work out what a job of Grid Engine gets. Its CPUs are its slots, whatever its test says."""

from typing import NamedTuple

from ...model.allocation import Allocation, RequestedAmount, Target
from ...model.codes import Level
from ...model.findings import Findings
from ...model.job import GPU_COUNT, Job, Request
from ...model.layers import Mention, Source
from ...model.layout import LAYOUT
from ...model.relative import is_relative, unknown_layout
from ...model.resources import CPUS, GPUS, MEMORY, NODES, TIME, Amounts
from ...model.units import MIB, divide_up
from ..header import Header, Option
from . import parsing, table, values

_OPEN_END = 9999999  # Grid Engine stores this as the top of a range such as `4-`.


class Slots(NamedTuple):
    least: int = 1
    most: float = 1
    on_a_node: int | None = 1  # With None, only the parallel environment's own rule knows.
    on_one_host: bool = True
    sources: tuple[Source | str, ...] = ('the one slot of a job with no -pe',)


def _find(header: Header, *names: str) -> Option | None:
    """Give the option in force that has the first of these names."""
    options = {option.name: option for option in parsing.in_force(header)}
    return next((options[name] for name in names if name in options), None)


def slots_of(header: Header, job: Job) -> Slots:
    option = _find(header, table.PE)
    if not option or not (counts := values.slots(option.text)):
        return Slots()
    least, most = counts
    if most == 1 or option.text.split()[0] == table.ON_ONE_HOST:
        return Slots(least, most, least, True, option.sources)
    tasks = job.num_tasks_per_node
    on_a_node = min(least, tasks * (job.num_cpus_per_task or 1)) if tasks else None
    return Slots(least, most, on_a_node, False, option.sources)


def _memory_option(header: Header, request: Request) -> Option | None:
    own = (option.name for option in header.all_options if values.holds_size(option, request))
    return _find(header, *own, *table.MEMORY)


def _gpu_option(header: Header) -> Option | None:
    own = (x.name for x in header.all_options if values.placeholder_of(x)[1] == GPU_COUNT)
    return _find(header, *own, *table.GPUS)


def allocation_of(header: Header, request: Request) -> Allocation:
    """A site chooses whether its resources count for each slot or once, so those are a range."""
    slots = slots_of(header, request.job)
    on_a_node = slots.on_a_node or 1
    nodes = divide_up(slots.least, slots.on_a_node or slots.least)
    requested = [
        RequestedAmount(NODES, nodes, slots.sources),
        RequestedAmount(CPUS, on_a_node, slots.sources),
    ]
    least = Amounts(cpus=slots.least, nodes=1, jobs=1)
    gpus = memory = 0.0
    if (option := _gpu_option(header)) and (gpus := values.number(option.text) or 0):
        requested.append(RequestedAmount(GPUS, gpus, option.sources))
        least = least._replace(gpus=gpus)
    if (option := _memory_option(header, request)) and (memory := values.number(option.text) or 0):
        times, in_all = (
            (on_a_node, slots.least) if option.name in table.MEMORY_OF_A_SLOT else (1, 1)
        )
        sources = option.sources + (slots.sources if times > 1 else ())
        target = Target(option.name, times=times)
        requested.append(RequestedAmount(MEMORY, memory * times, sources, target))
        least = least._replace(memory=memory * in_all)
    if (option := _find(header, table.TIME_LIMIT)) and (time := values.seconds(option.text)):
        requested.append(RequestedAmount(TIME, time, option.sources, Target(option.name)))
    most = Amounts(cpus=1, gpus=gpus, memory=memory).times(slots.most)
    most = most._replace(nodes=1 if slots.on_one_host else min(slots.most, _OPEN_END), jobs=1)
    return Allocation(tuple(requested), least, most, least)


def set_amount(header: Header, asked: RequestedAmount, amount: int, why: str) -> bool:
    if not asked.target or not (option := _find(header, asked.target.option)):
        return False
    if asked.resource is TIME:
        return option.adjust(values.spell_time(amount), why)
    each = int(amount / asked.target.times) // MIB * MIB
    return bool(each) and option.adjust(values.spell_memory(each), why)


def divide_relative_memory(header: Header, request: Request, findings: Findings) -> None:
    """A part of a node is for all of the job's slots there, and each would get the whole of it."""
    size, source = request.memory.size, request.memory.size_source
    is_part = isinstance(source, Mention) and any(
        is_relative(value.text.strip("'")) for value in source.origin.values
    )
    option = _memory_option(header, request) if is_part else None
    if not size or not option or option.name not in table.MEMORY_OF_A_SLOT:
        return
    slots = slots_of(header, request.job).on_a_node
    with findings.catching(option.name, source):
        if values.holds_size(option, request) and slots != 1:
            if not slots:
                raise unknown_layout('slots')
            each = values.spell_memory(max(1, int(size / slots) // MIB) * MIB)
            option.adjust(each, f'divided by {slots} slots, because it counts for each')


def check_shape(header: Header, job: Job, findings: Findings) -> None:
    """ReFrame writes nothing for a test's tasks, and only a site knows which `-pe` would do."""
    slots, tasks = slots_of(header, job), job.num_tasks or 1
    cpus = tasks * (job.num_cpus_per_task or 1)
    has_layout = bool(job.shape and job.shape.attributes and job.shape.nodes_origin)
    nodes = divide_up(tasks, job.num_tasks_per_node or tasks) if has_layout else 1

    def tell(subject: str, message: str, usual: Level | None) -> None:
        level = findings.level_of('dropped-request', subject, usual)
        findings.add('dropped-request', subject, message, slots.sources, level)

    if slots.least < cpus:
        tell(
            LAYOUT if has_layout else 'num_tasks',
            f'its {"layout needs" if has_layout else "tasks need"} {CPUS.describe(cpus)}, but '
            f'Grid Engine is asked for {slots.least}, by {slots.sources[-1]}. Give the job your '
            "site's parallel environment, such as '-pe mpi {job.cpus}' in a template or in the "
            "policy's options.",
            None if has_layout else Level.NOTE,
        )
    elif has_layout and cpus > 1 and not (slots.on_one_host and nodes == 1):
        tell(
            LAYOUT,
            f'its layout needs {NODES.describe(nodes)}, but Grid Engine has no option for that: '
            f'{slots.sources[-1]} decides where the slots are. Choose a parallel environment '
            'that places them as the layout does.',
            None if slots.on_one_host else Level.NOTE,
        )
    if job.exclusive and not _find(header, table.EXCLUSIVE):
        message = "exclusive_access has no effect on Grid Engine. Add your site's option for whole "
        tell('exclusive_access', f"{message}hosts, such as '-l exclusive=true'.", Level.NOTE)
