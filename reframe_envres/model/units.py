"""Read and write sizes and durations as people type them."""

import math
import re
from functools import lru_cache

from .findings import Fault
from .printing import brief

KIB = 1024
MIB = 1024**2

_NUMBER = r'(?:\d{1,20}(?:\.\d{0,20})?|\.\d{1,20})'
_FLAGS = re.ASCII | re.IGNORECASE
_SIZE = re.compile(rf'\+?({_NUMBER})(?:[ \xa0]*(b|[kmgtp]i?b?))?', _FLAGS)
_UNIT = r'd(?:ays?)?|h(?:rs?|ours?)?|m(?:ins?|inutes?)?|s(?:ecs?|econds?)?'
_PART = re.compile(rf'({_NUMBER}) *({_UNIT}) *', _FLAGS)
_PARTS = re.compile(rf'(?:{_PART.pattern})+', _FLAGS)
_CLOCK = re.compile(rf'(?:(\d{{1,20}}):)?(\d{{1,20}}):({_NUMBER})', _FLAGS)
_DAYS = re.compile(r'(\d{1,20})-(\d{1,20})(?::(\d{1,20}))?(?::(\d{1,20}))?', _FLAGS)
_SECONDS = {'d': 86400, 'h': 3600, 'm': 60, 's': 1}


@lru_cache(maxsize=1024)
def parse_size(text: str, bare_unit: int | None = None) -> int:
    """Give the bytes, rounded up. A number with no unit counts in `bare_unit`, or is refused."""
    match = _SIZE.fullmatch(text.strip())
    unit = match and (KIB ** 'bkmgtp'.index(match[2][0].lower()) if match[2] else bare_unit)
    if not match or not unit:
        raise Fault(
            'invalid-value',
            f'{brief(text)} is not a size. Write a number and a unit, such as 512M, 4G or 1.5Gi.',
        )
    return _scaled(match[1], unit)


@lru_cache(maxsize=1024)
def parse_duration(text: str, bare_unit: int | None = None) -> int:
    """Give the seconds, rounded up. A number with no unit counts in `bare_unit`, or is refused."""
    typed = text.strip()
    if bare_unit and re.fullmatch(_NUMBER, typed, _FLAGS):
        parts = [(typed, bare_unit)]
    elif match := _DAYS.fullmatch(typed):
        parts = list(zip(match.groups('0'), (86400, 3600, 60, 1), strict=True))
    elif match := _CLOCK.fullmatch(typed):
        parts = list(zip(match.groups('0'), (3600, 60, 1), strict=True))
    elif _PARTS.fullmatch(typed):
        parts = [(number, _SECONDS[unit[0].lower()]) for number, unit in _PART.findall(typed)]
    else:
        raise Fault(
            'invalid-value',
            f'{brief(text)} is not a duration. Write it like 90m, 1h30m, 01:30:00 or 1-00:00:00.',
        )
    return sum(_scaled(number, unit) for number, unit in parts)


def _scaled(number: str, unit: int) -> int:
    """Multiply and round up. This is exact where a float would not be."""
    whole, _, decimals = number.partition('.')
    return -(-int(whole + decimals) * unit // int(10 ** len(decimals)))


def spell_size(size: int, units: dict[str, int]) -> str:
    """Round up to the first of the ascending `units`, and write that in the largest exact one."""
    step = next(iter(units.values()))
    size = -(-size // step) * step
    suffix = next(name for name, unit in reversed(units.items()) if (size or step) % unit == 0)
    return f'{size // units[suffix]}{suffix}'


def spell_clock(seconds: int) -> str:
    """Write HH:MM:SS, which Slurm and PBS both read, with as many hours as it takes."""
    return f'{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}'


def is_bare_number(text: str) -> bool:
    return bool(re.fullmatch(_NUMBER, text.strip(), _FLAGS))


def describe_size(size: float) -> str:
    """Write a size for a message.

    It is exact to the MiB, so a request never looks equal to its limit.
    """
    if size == math.inf:
        return 'all of the memory'
    for power, unit in ((4, 'TiB'), (3, 'GiB')):
        if size >= KIB**power and size * 4 % KIB**power == 0:
            return f'{size / KIB**power:.15g} {unit}'
    return f'{math.ceil(size / MIB)} MiB' if size >= MIB else f'{size:.0f} bytes'


def describe_duration(seconds: float) -> str:
    if seconds == math.inf:
        return 'unlimited'
    whole = max(0, math.ceil(seconds))  # The clock may have been set back.
    parts = zip((whole // 3600, whole // 60 % 60, whole % 60), 'hms', strict=True)
    return ''.join(f'{count}{unit}' for count, unit in parts if count) or '0s'


def divide_up(amount: int, parts: int) -> int:
    return -(-amount // parts)
