"""Expand and fold lists of nodes, such as `n[1-2],gpu7`."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache

from ClusterShell import RangeSet

from ..model.findings import Fault

MAX_NODES = 200_000

_HOSTS = re.compile(r'(?:[\w.-]|\[[0-9,-]*\])+', re.ASCII)
_NUMBER = re.compile('[0-9]+')
_LAST_NUMBER = re.compile(r'((?:[\w.-]*[A-Za-z_.-])?)([0-9]{1,18})([A-Za-z_.-]*)', re.ASCII)
_RANGE = re.compile(r'([0-9]+)(?:-([0-9]+))?')


def _count(text: str) -> int:
    """Count the nodes without naming them, which for n[1-999999999] would take all memory."""

    def within(bracket: str) -> int:
        ranges = _RANGE.findall(bracket)
        return sum(abs(int((last or first)[-18:]) - int(first[-18:])) + 1 for first, last in ranges)

    return sum(
        math.prod(map(within, re.findall(r'\[(.*?)\]', name))) for name in _HOSTS.findall(text)
    )


def check(text: str) -> None:
    if _count(text) > MAX_NODES or re.search(r'[0-9]{19}-|-[0-9]{19}', text):
        raise Fault('invalid-value', f'it names more than {MAX_NODES:,} nodes. Correct its ranges.')


@lru_cache(maxsize=1024)
def expand(text: str) -> tuple[str, ...]:
    """Give the names in a list. A file of names, or a list that Slurm will refuse, has none.

    ClusterShell only reads the ranges. Its sets of nodes take minutes over thousands of names
    that have several numbers each, because they keep looking for the shortest way to write them.
    """
    if text.isalnum():
        return (text,)
    patterns = _HOSTS.findall(text)
    if not text or ','.join(patterns) != text.replace(' ', ',').strip(','):
        return ()
    try:
        check(text)
        names = {name for pattern in patterns for name in _names_of(pattern)}
    except (Fault, ValueError):
        return ()
    return tuple(sorted(names, key=_natural_order))


def _names_of(pattern: str) -> Iterator[str]:
    pieces = re.split(r'\[(.*?)\]', pattern)
    choices = [_numbers(piece) if index % 2 else [piece] for index, piece in enumerate(pieces)]
    return map(''.join, itertools.product(*choices))


def _numbers(ranges: str) -> list[str]:
    try:
        numbers = list(RangeSet.RangeSet(ranges))
    except (RangeSet.RangeSetException, AssertionError):  # It asserts on some wrong ranges.
        numbers = []
    if not numbers:
        raise ValueError(ranges)
    return numbers


def _natural_order(name: str) -> tuple[str, list[tuple[int, str]]]:
    return _NUMBER.sub('%s', name), [(len(number), number) for number in _NUMBER.findall(name)]


def fold(names: Iterable[str]) -> str:
    """Write names as a list, with a range where they differ only in their last number."""
    alike = defaultdict(list)
    for name in sorted(set(names), key=_natural_order):
        found = _LAST_NUMBER.fullmatch(name)
        start, number, end = found.groups() if found else (name, '', '')
        alike[start, end, bool(number)].append(number)
    return ','.join(
        f'{start}[{RangeSet.RangeSet.fromlist(numbers)}]{end}'
        if len(numbers) > 1
        else f'{start}{numbers[0]}{end}'
        for (start, end, _), numbers in alike.items()
    )


def shortened(names: str) -> str:
    """Cut a long list short for a message."""
    return names if len(names) <= 60 else f'{names[:57].rpartition(",")[0] or names[:57]}...'
