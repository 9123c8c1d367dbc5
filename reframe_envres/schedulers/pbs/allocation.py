"""Work out what a merged PBS or Torque header asks for. Per node means per chunk."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress

from ...model.allocation import Allocation, RequestedAmount, Target
from ...model.findings import Fault
from ...model.forecast import Forecast, SizeRange
from ...model.job import Job
from ...model.layers import Layer
from ...model.resources import (
    CPUS,
    GPUS,
    HARD_MEMORY,
    MEMORY,
    NODES,
    TIME,
    Amounts,
    NodeSize,
    Resource,
)
from ...model.units import KIB, divide_up, spell_clock
from ..header import Header, Option
from ..words import running_at_once
from . import values
from .chunks import Statement
from .table import PLACE

_IN_CHUNKS = {
    'ncpus': CPUS,
    'ppn': CPUS,
    'ngpus': GPUS,
    'gpus': GPUS,
    'mem': MEMORY,
    'vmem': HARD_MEMORY,
}
_PER_PROCESS = {'pmem': MEMORY, 'pvmem': HARD_MEMORY}
_TIMES = ('-l walltime', '-l min_walltime', '-l max_walltime')


def allocation_of(header: Header, job: Job, forecast: Forecast, torque: bool) -> Allocation:
    given = {option.name: option for option in header.options}
    statement = Statement.of(header)
    nodes = max(1, statement.nodes)
    placement = given[PLACE].text.lower() if PLACE in given else ''
    placement += ''.join(chunk.suffix for chunk in statement.chunks)
    is_packed, is_exclusive = 'pack' in placement.split(':'), 'excl' in placement
    # ReFrame's chunks for single tasks stand for no node each, unless PBS has to scatter them.
    may_share = statement.is_one_chunk_per_task(job) and 'scatter' not in placement
    is_by_host = may_share or is_packed

    amounts, totals = _amounts_and_totals(statement, given, torque)
    fewest = RequestedAmount(NODES, 1 if is_by_host else nodes, statement.sources)
    packed: tuple[RequestedAmount, ...] = ()
    if is_packed and nodes > 1:
        sources = (*statement.sources, *given[PLACE].sources)
        packed = tuple(RequestedAmount(x, int(totals[x]), sources) for x in (CPUS, GPUS, MEMORY))
    procs = _amount('procs', given['-l procs'].value) if '-l procs' in given else 0
    cpus = max(1, totals[CPUS], procs or 0)
    stated = Amounts(cpus=cpus, gpus=totals[GPUS], memory=totals[MEMORY], nodes=nodes, jobs=1)

    node = job.node
    least, most = _bounds(stated, may_share, is_packed, is_exclusive, node)
    for known in forecast.bounds:
        # We count chunks as nodes, except for those that are meant to share a host.
        node = known.smallest_node
        least = known.least._replace(nodes=known.least.nodes if is_by_host else nodes, jobs=1)
        most = known.most._replace(nodes=known.most.nodes if is_by_host else nodes, jobs=1)
    whole = (
        [*_whole_node(given.get(PLACE) or statement.homes[-1], job, node)] if is_exclusive else []
    )
    copies = _array_size(given, torque)
    allocation = Allocation(
        requested=(fewest, *amounts, *_times(given)),
        least=least.times(copies),
        most=most.times(copies),
        stated=stated,
        may_share_hosts='scatter' not in placement.split(':'),
        packed=packed,
        implied=(*whole, *(asked for known in forecast.bounds for asked in _by_default(known))),
        pinned_nodes=tuple(dict.fromkeys(statement.hosts)),
        is_exclusive=is_exclusive,
        has_whole_nodes_by_access=any(not asked.is_own for asked in whole),
        can_query=True,
    )
    return allocation._replace(most_memory=allocation.holds(MEMORY))


def _amounts_and_totals(
    statement: Statement, given: Mapping[str, Option], torque: bool
) -> tuple[list[RequestedAmount], dict[Resource, float]]:
    """Give each amount that the job states, for one node, and the sums over all of its nodes."""
    requested, totals = [], dict.fromkeys((CPUS, GPUS, MEMORY, HARD_MEMORY), 0.0)
    for index, chunk in enumerate(statement.chunks):
        amounts = {key: _amount(key, chunk.keys.get(key)) for key in _IN_CHUNKS}
        if amounts['ncpus'] is None and amounts['ppn'] is None:
            totals[CPUS] += chunk.copies
        elif amounts['ncpus'] and amounts['ppn']:  # Beside ppn, ncpus is for each process.
            amounts['ncpus'], amounts['ppn'] = amounts['ncpus'] * amounts['ppn'], None
        for key, amount in amounts.items():
            if amount is not None and chunk.copies:
                resource, sources = _IN_CHUNKS[key], (statement.owner(key),)
                requested.append(RequestedAmount(resource, amount, sources, Target(key, index)))
                totals[resource] += amount * chunk.copies

    # A job-wide amount counts some number of times in all, and another on the fullest node.
    nodes = max(1, statement.nodes)
    slots = max((chunk.number('ppn') for chunk in statement.chunks), default=1)
    job_wide = [(key, resource, 1, 1 / nodes) for key, resource in _IN_CHUNKS.items()]
    if torque:
        job_wide += [(key, x, int(totals[CPUS]) or 1, slots) for key, x in _PER_PROCESS.items()]
    for key, resource, in_all, on_node in job_wide:
        option = given.get(f'-l {key}')
        if option and (amount := _amount(key, option.value)) is not None:
            per_node = divide_up(amount, nodes) if on_node < 1 else amount * on_node
            target = Target(option.name, times=on_node)
            requested.append(RequestedAmount(resource, per_node, (option.line,), target))
            totals[resource] = max(totals[resource], amount * in_all)
    return requested, totals


def _amount(key: str, value: str | None) -> int | None:
    with suppress(Fault):  # The merge has reported that already.
        if value is not None:
            return values.amount_of(key, value)
    return None


def _spell(key: str, amount: float) -> str:
    return values.spell_memory(int(amount) // KIB * KIB) if 'mem' in key else str(int(amount))


def set_amount(header: Header, asked: RequestedAmount, amount: int, why: str) -> bool:
    assert asked.target
    name, chunk, on_node = asked.target
    if name in _IN_CHUNKS:
        return Statement.of(header).set(chunk, name, _spell(name, amount) if amount else None, why)
    option = {option.name: option for option in header.options}[name]
    if asked.resource is TIME:
        return option.adjust(spell_clock(amount), why)
    whole = amount * round(1 / on_node) if on_node < 1 else amount // on_node
    return option.adjust(_spell(name, whole), why) if amount else option.remove(why)


def _times(given: dict[str, Option]) -> Iterator[RequestedAmount]:
    shortest = None
    for option in (given[name] for name in _TIMES if name in given):
        with suppress(Fault):
            seconds, target = values.seconds(option.text), Target(option.name)
            yield RequestedAmount(TIME, seconds, (option.line,), target, will_do_with=shortest)
            shortest = seconds if option.name == '-l min_walltime' else None


def _by_default(known: SizeRange) -> Iterator[RequestedAmount]:
    chunk = known.node_least
    amounts = {CPUS: chunk.cpus, GPUS: chunk.gpus, MEMORY: chunk.memory, TIME: known.default_time}
    for resource, amount in amounts.items():
        yield RequestedAmount(resource, amount or 0, ("the queue's defaults",), is_own=False)


def _whole_node(place: Option, job: Job, node: NodeSize) -> Iterator[RequestedAmount]:
    sources = tuple(line for line in place.sources if 'excl' in line.text.lower())
    is_own = job.exclusive or any(s.origin.layer is not Layer.ACCESS for s in sources)
    yield RequestedAmount(
        CPUS, node.cpus or 0, (*sources, 'the size of a whole node'), is_own=is_own
    )
    yield RequestedAmount(
        GPUS, node.gpus or 0, (*sources, 'the size of a whole node'), is_own=is_own
    )


def _bounds(
    total: Amounts, may_share: bool, is_packed: bool, is_exclusive: bool, node: NodeSize
) -> tuple[Amounts, Amounts]:
    least = most = total._replace(nodes=1) if is_packed else total
    if may_share and not is_packed:
        needed = min(total.nodes, divide_up(int(total.cpus), node.cpus) if node.cpus else 1)
        least = total._replace(nodes=needed)
        # Whole nodes are empty, so each is filled before the next.
        if is_exclusive and node.cpus and not total.gpus and not total.memory:
            each = max(1, node.cpus // (total.cpus // total.nodes))
            most = total._replace(nodes=divide_up(int(total.nodes), int(each)))
    if is_exclusive:
        cpus, gpus = most.nodes * (node.cpus or math.inf), most.nodes * (node.gpus or 0)
        most = most._replace(cpus=max(most.cpus, cpus), gpus=max(most.gpus, gpus))
        hosts = divide_up(int(total.cpus), node.cpus) if node.cpus else 1
        cpus, gpus = hosts * (node.cpus or 0), hosts * (node.gpus or 0)
        least = least._replace(cpus=max(least.cpus, cpus), gpus=max(least.gpus, gpus))
    return least, most


def _array_size(given: dict[str, Option], torque: bool) -> int:
    array, throttle = given.get('-t' if torque else '-J'), given.get('-W max_run_subjobs')
    if not array:
        return 1
    return running_at_once(f'{array.text}%{throttle.text}' if throttle else array.text)
