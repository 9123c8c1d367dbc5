"""Options whose values are lists that merge item by item. Options come lowest first."""

import re
from collections.abc import Callable, Sequence

from ...diagnostics import Fault
from ..draft import Option
from ..rules import combine, merge_by_name, variable_name
from ..words import split_list
from . import gres


def _from_last(options: Sequence[Option], clears: Callable[[Option], bool]) -> Sequence[Option]:
    """What is left of `options` when one that `clears` cancels those below it."""
    start = max((index for index, option in enumerate(options) if clears(option)), default=-1)
    return options[start + 1 :] or options[-1:]


def merge_gres(options: Sequence[Option]) -> None:
    live = _from_last(options, lambda option: gres.is_none(option.text))
    items, used = merge_by_name(live, gres.split, gres.name_of)
    combine(options, used, ','.join(items))


def merge_licenses(options: Sequence[Option]) -> None:
    live = _from_last(options, lambda option: not option.text)
    items, used = merge_by_name(
        live, lambda value: split_list(value, ',;'), lambda item: re.split('[:=]', item)[0]
    )
    if len(items) > 1 and any('|' in item for item in items):
        raise Fault(
            'cannot-merge',
            'Slurm cannot join a choice of licences (|) to other licences. Keep one of them.',
        )
    combine(options, used, ','.join(items))


def merge_exclude(options: Sequence[Option]) -> None:
    used = [option for option in options if option.text] or options[-1:]
    lists = list(dict.fromkeys(option.text for option in used))
    if len(lists) > 1 and any('/' in hosts for hosts in lists):
        raise Fault(
            'cannot-merge', 'a file of node names cannot be joined to a list. Name the nodes.'
        )
    combine(options, used, ','.join(lists))


def merge_export(options: Sequence[Option]) -> None:
    live = _from_last(options, lambda option: option.text.upper() in ('', 'NONE', 'NIL'))
    items, used = merge_by_name(
        live, split_list, lambda item: 'ALL' if item.upper() == 'ALL' else variable_name(item)
    )
    # Anywhere but in front, ALL lets the caller's variables beat the listed ones.
    combine(options, used, ','.join(sorted(items, key=lambda item: item.upper() != 'ALL')))


MERGERS = {
    '--exclude': merge_exclude,
    '--export': merge_export,
    '--gres': merge_gres,
    '--licenses': merge_licenses,
}
