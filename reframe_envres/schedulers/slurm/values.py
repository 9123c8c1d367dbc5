"""Check each option's value, and convert one that sbatch would refuse."""

import math
import re

from ...model.findings import Fault
from ...model.relative import check, is_relative
from ...model.resources import CPUS, GPUS, MEMORY
from ...model.units import MIB, parse_duration, parse_size, spell_clock, spell_size
from .. import hosts
from ..header import Option
from . import gres, table

_FLAGS = re.ASCII | re.IGNORECASE
_SIZE = re.compile(r'\+?\d{1,20}(?:[kmgt]b?)?', _FLAGS)
_NO_LIMIT = ('-1', 'infinite', 'unlimited')
_DURATION = re.compile(r'(?:\d{1,20}-)?\d{1,20}(?::\d{1,20}){0,2}|\d{1,20}-', _FLAGS)
_COUNT = re.compile(r' *\+?0*[1-9]\d{0,9}', _FLAGS)
_UNITS = {'M': MIB, 'G': MIB * 1024, 'T': MIB * 1024**2}


def spell_memory(size: int) -> str:
    return spell_size(size, _UNITS)


def seconds(text: str) -> float:
    if text.lower() in _NO_LIMIT:
        return math.inf
    return parse_duration(f'{text}0' if text.endswith('-') else text, bare_unit=60) or math.inf


def job_of(part: str) -> str:
    """Give the id of the job that an array's task or a component belongs to."""
    return re.split('[_+]', part)[0]


def read_tres(text: str) -> dict[str, int]:
    """Read `cpu=4,mem=4G`, or `cpu=4(1),mem=N(0)`, which also has what is in use."""
    found = re.findall(r'([^,=]+)=(\d{1,20}(?:\.\d{1,20})?[KMGTP]?)', text)
    return {name: parse_size(amount, MIB if name == 'mem' else 1) for name, amount in found}


def gpu_items(option: Option) -> list[tuple[str, gres.Gres]]:
    """Give the items of --gres or --gpus-per-node, both as typed and as read."""
    start = '' if option.name == '--gres' else 'gpu:'
    return [(item, gres.parse(start + item)) for item in gres.split(option.text)]


def relative_amounts(option: Option) -> list[str]:
    if option.name in table.RELATIVE:
        return [option.text] if is_relative(option.text) else []
    if option.name not in table.RELATIVE_LISTS:
        return []
    return [
        item.amount for _, item in gpu_items(option) if item.amount and is_relative(item.amount)
    ]


def normalise(option: Option) -> None:
    name, value = option.name, option.text
    for amount in relative_amounts(option):
        check(amount, MEMORY if name == '--mem' else CPUS if name in table.RELATIVE else GPUS)
        if name in table.RELATIVE:
            return
    if name in table.FLAGS:
        if value:
            raise Fault('invalid-value', f'{name} takes no value. Remove {value!r}.')
        option.rewrite(None)  # ReFrame turns `-J hold` into `--hold=`.
    elif name in table.FLAGS_IN_SOME_VERSIONS:
        option.rewrite(value or None)
    elif name in table.SIZES and not _SIZE.fullmatch(value):
        option.rewrite(spell_memory(parse_size(value, bare_unit=MIB)))
    elif name in table.DURATIONS and not (_DURATION.fullmatch(value) or value.lower() in _NO_LIMIT):
        option.rewrite(spell_clock(parse_duration(value, bare_unit=60)))
    elif name in table.COUNTS and not _COUNT.fullmatch(value):
        raise Fault('invalid-value', f'{value!r} is not a count. Write a whole number from 1 up.')
    elif name in table.GPU_COUNTS:
        option.rewrite(gres.normalise_gpus(value))
    elif name in ('--nodelist', '--exclude'):
        hosts.check(value)
    elif name == '--gres':
        option.rewrite(gres.normalise(value))
    elif name == '--exclusive' and value.lower() in ('true', 'false', 'yes', 'no', '0', '1'):
        raise Fault(
            'invalid-value',
            f'--exclusive does not take {value!r}. Write it with no value, or leave it out.',
        )
