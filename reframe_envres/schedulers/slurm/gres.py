"""Read the items of `--gres` and of the `--gpus` options, which are `name[:type][:count]`."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from ...model.findings import Fault
from ...model.relative import is_relative
from ...model.units import MIB, parse_size, spell_size

_COUNT = re.compile(r'\d{1,20}(?:[kmgtp](?:i?b)?)?', re.ASCII | re.IGNORECASE)
# A type can look like a size: 2080ti.
_SIZE = re.compile(r'[\d.]+ *[kmg]i?b?|(?:\d\d?|\d*\.\d+) *[tp]i?b?', re.ASCII | re.IGNORECASE)
_PREFIX = re.compile('^gres[:/]')
_NOT_A_COUNT = re.compile(r'|None|True|False|[-+]?[\d.]+', re.ASCII)
# Slurm gives a job whole GPUs or shares of them, never both.
SHARED = ('mps', 'shard')


class Gres(NamedTuple):
    name: str
    type: str | None
    amount: str | None


def split(value: str) -> list[str]:
    return [item.strip() for item in value.split(',') if item.strip()]


def is_none(value: str) -> bool:
    return value.lower() == 'none'


@lru_cache(maxsize=1024)
def parse(item: str) -> Gres:
    name, *rest = re.split('[:=]', _PREFIX.sub('', item))
    count = rest.pop() if rest and _is_amount(name, rest[-1]) else None
    return Gres(name, ':'.join(rest) or None, count)


def _is_amount(name: str, text: str) -> bool:
    return bool(_COUNT.fullmatch(text)) or (name == 'gpu' and is_relative(text))


def least(item: Gres) -> int:
    """A relative amount is at least one."""
    return number(item.amount) if item.amount and not is_relative(item.amount) else 1


def name_of(item: str) -> str:
    return parse(item).name


def has_gpus(value: str) -> bool:
    return 'gpu' in map(name_of, split(value))


@lru_cache(maxsize=1024)
def normalise(value: str) -> str:
    """Write the items in the syntax that every version takes."""
    items = [_normalise_item(_PREFIX.sub('', item).replace('=', ':')) for item in split(value)]
    if len(items) > 1 and any(map(is_none, items)):
        raise Fault('invalid-value', "'none' cannot be one of several items. Remove it.")
    parsed = [parse(item) for item in items if least(parse(item))]
    if mixed := {g.name for g in parsed if g.type} & {g.name for g in parsed if not g.type}:
        raise Fault(
            'invalid-value', f'{min(mixed)} is asked for with and without a type. Keep one.'
        )
    return ','.join(items) or 'none'


def normalise_gpus(value: str) -> str:
    """Write the items of a --gpus option in the syntax that every version takes."""
    respelt = re.sub(r'(?<![^,:])\+(?=\d)', '', value.replace('=', ':'))
    for item in split(respelt):
        _check_count(item)
    return respelt


def _normalise_item(item: str) -> str:
    head, colon, last = item.rpartition(':')
    if not colon or _COUNT.fullmatch(last):
        return item
    if name_of(item) not in ('gpu', *SHARED) and _SIZE.fullmatch(last):
        return f'{head}:{spell_size(parse_size(last), {"K": 1024, "M": MIB, "G": MIB * 1024})}'
    _check_count(item)
    return item


def _check_count(item: str) -> None:
    last = item.rpartition(':')[2]
    if not _COUNT.fullmatch(last) and _NOT_A_COUNT.fullmatch(last):
        raise Fault('invalid-value', f'{last!r} is not a count. Write a whole number.')


@lru_cache(maxsize=1024)
def number(text: str) -> int:
    """Read a count such as 4 or 2k. Other text gives 0."""
    text = text.strip().removeprefix('+')
    return parse_size(text, bare_unit=1) if _COUNT.fullmatch(text) else 0


@lru_cache(maxsize=1024)
def by_type(value: str, named: bool, name: str = 'gpu') -> Mapping[str | None, int]:
    """Tell how many of `name` a list asks for. The items of a --gpus option are not `named`."""
    items = (parse(item if named else f'{name}:{item}') for item in split(value))
    counts = ((item.type, least(item)) for item in items if item.name == name)
    return {kind: count for kind, count in counts if count}


def total(value: str, named: bool, name: str = 'gpu') -> int:
    return sum(by_type(value, named, name).values())


def with_count(item: str, count: int) -> str:
    parts = re.split('[:=]', item)
    return ':'.join([*(parts[:-1] if _is_amount('gpu', parts[-1]) else parts), str(count)])
