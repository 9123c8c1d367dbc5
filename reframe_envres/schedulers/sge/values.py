"""Read and write Grid Engine's amounts."""

import math
import re

from ...model.findings import Fault
from ...model.job import MAX, PER_CPU, SIZE, Request
from ...model.layers import Mention
from ...model.printing import brief
from ...model.relative import is_relative
from ...model.units import KIB, MIB, parse_duration, parse_size, spell_size
from ..header import Option
from . import table

_NUMBER = re.compile(
    r'\+?(?:(?P<hex>0x[0-9a-f]{1,16})|(?P<octal>0[0-7]{1,20})|(?P<plain>\d{1,20}\.?\d{0,20}|\.\d{1,20}))'
    r'(?P<unit>[kmgt]?)',
    re.ASCII | re.IGNORECASE,
)
_CLOCK = re.compile(r'(\d{0,20}):(\d{0,20}):(\d{0,20}(?:\.\d{1,20})?)', re.ASCII)
_SLOTS = re.compile(r'(?=-?[1-9])(\d{0,9})(-?)(\d{0,9})', re.ASCII)


def number(text: str) -> float | None:
    """A capital letter is a power of 1024 and a small one of 1000, so `10m` is ten million."""
    if text.lower() == 'infinity':
        return math.inf
    if not (found := _NUMBER.fullmatch(text)):
        return None
    whole, unit = found['hex'] or found['octal'], found['unit']
    amount = int(whole, 16 if found['hex'] else 8) if whole else float(found['plain'])
    return float(amount * (KIB if unit.isupper() else 1000) ** ' kmgt'.index(unit.lower() or ' '))


def seconds(text: str) -> float | None:
    if not (clock := _CLOCK.fullmatch(text)):
        return number(text)
    hours, minutes, rest = (float(part or 0) for part in clock.groups())
    return hours * 3600 + minutes * 60 + rest


def slots(text: str) -> tuple[int, float] | None:
    """Give the fewest and the most slots of a `-pe`, such as `mpi 4`, `mpi 4-` or `mpi 2,4-8`."""
    ranges = [_SLOTS.fullmatch(part) for part in text.partition(' ')[2].split(',')]
    if not all(ranges):
        return None
    ends = [found.groups() for found in ranges if found]
    return (
        min(int(low or 1) for low, _, _ in ends),
        max(int(high) if high else math.inf if dash else int(low) for low, dash, high in ends),
    )


def spell_time(amount: int) -> str:
    """Write a time as ReFrame does."""
    return f'{amount // 3600}:{amount // 60 % 60}:{amount % 60}'


def spell_memory(amount: int) -> str:
    return spell_size(amount, {'M': MIB, 'G': KIB * MIB})


def placeholder_of(option: Option) -> tuple[str | None, str]:
    """Name the resource and the key whose value a template has put into a `-l` option."""
    origin, key = option.line.origin, option.line.text.partition('=')[0].rpartition(' ')[2]
    found = re.search(rf"""\b{re.escape(key)}=["']?[{{<](\w+)""", origin.template or '')
    return origin.resource, found[1] if found and option.name.startswith('-l ') else ''


def holds_size(option: Option, request: Request) -> bool:
    """Tell whether an option has the job's memory, under whatever name the site gives that."""
    return placeholder_of(option) in (SIZE, PER_CPU, *_keys_of(request.memory.size_source))


def _keys_of(source: object) -> list[tuple[str | None, str]]:
    """An alias may have given a key of memory another name."""
    if not isinstance(source, Mention):
        return []
    return [(source.origin.resource, value.key) for value in source.origin.values]


def normalised(option: Option, request: Request) -> str | None:
    """Give a value that qsub reads as it was meant, or raise a fault. Most stay as they are."""
    name, text, origin = option.name, option.text, option.line.origin
    if name in table.DURATIONS:
        is_read, in_millions = seconds(text) is not None, text[-1:] in ('m', 'M')
        if is_read and not in_millions and not origin.portable:
            return text
        if is_read and not origin.by_policy:  # To a policy, it is minutes on every scheduler.
            problem = f'to Grid Engine, the m in {text} means millions of seconds, not minutes.'
            raise Fault('invalid-value', f'{problem} Write it like 0:10:0.')
        if not (amount := parse_duration(text, bare_unit=1)):
            raise Fault('invalid-value', 'it is no time at all. Raise it.')
        return spell_time(amount)
    if name == table.PE and not slots(text):
        fix = 'Write a name and a count, such as mpi 4, mpi 4-8 or mpi {job.cpus}.'
        raise Fault('invalid-value', f'{brief(text)} is not a request for slots. {fix}')
    is_max = placeholder_of(option) in (MAX, *_keys_of(request.memory.max_source))
    is_size = name in table.SIZES or is_max or holds_size(option, request)
    if (is_size or name in table.GPUS) and is_relative(text):
        fix = 'Write a number, or set memory.size or gpu.num_gpus_per_node to it.'
        raise Fault('invalid-value', f'Grid Engine cannot read {brief(text)}. {fix}')
    if is_size and number(text) is None:
        return spell_memory(parse_size(text))
    return option.value
