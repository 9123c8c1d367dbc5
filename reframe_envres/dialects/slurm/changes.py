"""Rewrite a Slurm request to another amount. Each function tells whether it could."""

from collections.abc import Mapping, Sequence

from ...diagnostics import Fault
from ...quantities import MIB, parse_duration, spell_clock
from ..draft import Option
from . import gres, table, values


def set_memory(option: Option, shares: int, amount: int, why: str) -> bool:
    each = amount // shares // MIB * MIB
    # 0 would ask for all of the node's memory.
    return bool(each) and option.adjust(values.spell_memory(each), why)


def set_time(given: Mapping[str, Option], seconds: int, why: str) -> bool:
    if shortest := given.get('--time-min'):  # Slurm refuses one above the time limit
        try:
            if parse_duration(shortest.text, bare_unit=60) > seconds:
                shortest.adjust(spell_clock(seconds), why)
        except Fault:
            pass
    return given['--time'].adjust(spell_clock(seconds), why)


def set_cpus(options: Sequence[Option], tasks: int, cpus: int, why: str) -> bool:
    each = cpus // tasks
    larger = (o for o in options if o.name == '--cpus-per-task' and gres.number(o.text) > each)
    return bool(each) and any([option.adjust(str(each), why) for option in larger])  # noqa: C419


def set_gpus(options: Sequence[Option], gpus: int, why: str) -> bool:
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
