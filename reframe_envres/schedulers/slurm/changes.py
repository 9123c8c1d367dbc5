"""Make a merged Slurm header ask for another amount."""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from ...model.allocation import RequestedAmount
from ...model.findings import Fault
from ...model.layers import BY_QUOTA, Line
from ...model.resources import CPUS, MEMORY, TIME
from ...model.units import MIB, spell_clock
from ..header import Header, Option
from . import gres, sizing, table, values
from .components import components_of


def set_amount(header: Header, asked: RequestedAmount, amount: int, why: str) -> bool:
    assert asked.target
    name, part, times = asked.target
    given = components_of(header.options)[part]
    own = [
        option for option in header.options if option.component == part or option.on_command_line
    ]
    if asked.resource is MEMORY:
        return _set_memory(given[name], int(times), amount, why)
    if asked.resource is TIME:
        return _set_time(given, amount, why)
    if asked.resource is CPUS:
        return _set_cpus(own, int(times), amount, why)
    return _set_gpus(own, amount, why)


def limit_nodes(header: Header, nodes: int, why: str) -> bool:
    given, *others = components_of(header.options)
    texts = {name: option.text for name, option in given.items()}
    stated, fewest = given.get('--nodes'), sizing.Asked.of(texts).fewest
    is_fixed = texts.get('--distribution', '').startswith('arbitrary') or '--nodefile' in given
    if others or is_fixed or (stated and not re.fullmatch(r'\d+(-\d+)?', stated.text)):
        return False
    if not stated:
        last = header.options[-1]
        is_launched = all(option.on_command_line for option in header.options)
        # Of a range Slurm takes the most that it can, but with no --nodes the fewest.
        has_preference = '--spread-job' in given or '--use-min-nodes' in given
        for name in ('--nodes',) if has_preference else ('--use-min-nodes', '--nodes'):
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
    if shortest := given.get('--time-min'):  # Slurm refuses one above the time limit.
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
