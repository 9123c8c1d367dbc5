"""What a merged PBS or Torque header asks for. Per node means per chunk."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from ...model.allocation import (
    CPUS,
    GPUS,
    HARD_MEMORY,
    MEMORY,
    NODES,
    TIME,
    Amounts,
    Measurement,
    RequestedAmount,
)
from ...model.findings import Fault
from ...model.forecast import Forecast, NodeSize, SizeRange
from ...model.job import Request
from ...model.layers import Layer
from ...model.units import KIB, divide_up, spell_clock
from ..header import Header, Option
from ..words import running_at_once
from . import values
from .chunks import Statement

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


def measure(header: Header, request: Request, forecast: Forecast, torque: bool) -> Measurement:
    given = {option.name: option for option in header.options}
    statement = Statement.of(header)
    nodes = max(1, statement.nodes)
    placement = given['-l place'].text.lower() if '-l place' in given else ''
    placement += ''.join(chunk.suffix for chunk in statement.chunks)
    is_packed = 'pack' in placement.split(':')
    # ReFrame's chunks for single tasks stand for no node each, unless PBS has to scatter them.
    may_share = statement.is_one_chunk_per_task(request.job) and 'scatter' not in placement
    fewest = RequestedAmount(NODES, 1 if may_share or is_packed else nodes, statement.sources)
    measured = Measurement([fewest], can_query=True)
    totals = dict.fromkeys((CPUS, GPUS, MEMORY, HARD_MEMORY), 0.0)

    for index, chunk in enumerate(statement.chunks):
        amounts = {key: _amount(key, chunk.keys.get(key)) for key in _IN_CHUNKS}
        if amounts['ncpus'] is None and amounts['ppn'] is None:
            totals[CPUS] += chunk.copies
        elif amounts['ncpus'] and amounts['ppn']:  # there, ncpus is for each process
            amounts['ncpus'], amounts['ppn'] = amounts['ncpus'] * amounts['ppn'], None
        for key, amount in amounts.items():
            if amount is not None and chunk.copies:
                change = partial(_set_in_chunk, statement, index, key)
                measured.demands.append(
                    RequestedAmount(_IN_CHUNKS[key], amount, (statement.owner(key),), change)
                )
                totals[_IN_CHUNKS[key]] += amount * chunk.copies

    # Job-wide amounts, as (key, kind, how many times it counts in all, and on the fullest node).
    slots = max((chunk.number('ppn') for chunk in statement.chunks), default=1)
    job_wide = [(key, kind, 1, 1 / nodes) for key, kind in _IN_CHUNKS.items()]
    job_wide += [
        (key, kind, int(totals[CPUS]) or 1, slots) for key, kind in _PER_PROCESS.items() if torque
    ]
    for key, kind, in_all, on_node in job_wide:
        option = given.get(f'-l {key}')
        if option and (amount := _amount(key, option.value)) is not None:
            change = partial(_set_job_wide, option, key, on_node)
            per_node = divide_up(amount, nodes) if on_node < 1 else amount * on_node
            measured.demands.append(RequestedAmount(kind, per_node, (option.line,), change))
            totals[kind] = max(totals[kind], amount * in_all)
    measured.demands += _times(given)
    if is_packed and nodes > 1:
        sources = (*statement.sources, *given['-l place'].sources)
        measured.packed = [
            RequestedAmount(kind, int(totals[kind]), sources) for kind in (CPUS, GPUS, MEMORY)
        ]

    procs = _amount('procs', given['-l procs'].value) if '-l procs' in given else 0
    total = Amounts(max(1, totals[CPUS], procs or 0), totals[GPUS], totals[MEMORY], nodes, 1)
    measured.asked = total
    node, is_exclusive = request.job.node, 'excl' in placement
    least, most = _bounds(total, may_share, is_packed, is_exclusive, node)
    for known in forecast.bounds:
        # Our nodes are chunks, but for those that are meant to share a host.
        node, is_by_host = known.smallest_node, may_share or is_packed
        least = known.least._replace(nodes=known.least.nodes if is_by_host else nodes, jobs=1)
        most = known.most._replace(nodes=known.most.nodes if is_by_host else nodes, jobs=1)
    if is_exclusive:
        measured.held += _whole_node(given.get('-l place') or statement.homes[-1], request, node)
        measured.has_whole_nodes_by_access = not measured.held[0].is_own
    measured.held += (demand for known in forecast.bounds for demand in _by_default(known))
    measured.most_memory = measured.holds(MEMORY)
    copies = _array_size(given, torque)
    measured.least, measured.most = least.times(copies), most.times(copies)
    measured.pinned_nodes = tuple(dict.fromkeys(statement.hosts))
    return measured


def _amount(key: str, value: str | None) -> int | None:
    with suppress(Fault):  # reported already
        if value is not None:
            return values.amount_of(key, value)
    return None


def _spell(key: str, amount: float) -> str:
    return values.spell_memory(int(amount) // KIB * KIB) if 'mem' in key else str(int(amount))


def _set_in_chunk(statement: Statement, index: int, key: str, amount: int, why: str) -> bool:
    return statement.set(index, key, _spell(key, amount) if amount else None, why)


def _set_job_wide(option: Option, key: str, on_node: float, amount: int, why: str) -> bool:
    whole = amount * round(1 / on_node) if on_node < 1 else amount // on_node
    return option.adjust(_spell(key, whole), why) if amount else option.remove(why)


def _set_time(option: Option, seconds: int, why: str) -> bool:
    return option.adjust(spell_clock(seconds), why)


def _times(given: dict[str, Option]) -> Iterator[RequestedAmount]:
    shortest = None
    for option in (given[name] for name in _TIMES if name in given):
        with suppress(Fault):
            seconds, change = values.seconds(option.text), partial(_set_time, option)
            yield RequestedAmount(TIME, seconds, (option.line,), change, will_do_with=shortest)
            shortest = seconds if option.name == '-l min_walltime' else None


def _by_default(known: SizeRange) -> Iterator[RequestedAmount]:
    chunk = known.node_least
    amounts = {CPUS: chunk.cpus, GPUS: chunk.gpus, MEMORY: chunk.memory, TIME: known.default_time}
    for kind, amount in amounts.items():
        yield RequestedAmount(kind, amount or 0, ("the queue's defaults",), is_own=False)


def _whole_node(place: Option, request: Request, node: NodeSize) -> Iterator[RequestedAmount]:
    sources = tuple(line for line in place.sources if 'excl' in line.text.lower())
    is_own = request.job.exclusive or any(s.origin.layer is not Layer.ACCESS for s in sources)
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
