"""`-l place`, which merges by facet."""

from collections.abc import Sequence

from ...diagnostics import Fault, suggestion
from ..draft import Option
from ..rules import combine, merge_by_name
from .table import PLACE_FACETS

PLACE = '-l place'


def _facet(item: str) -> str:
    name = item.partition('=')[0].lower()
    return PLACE_FACETS.get(name, name)


def check(value: str) -> None:
    items = value.split(':')
    for item in items:
        if item.partition('=')[0].lower() not in PLACE_FACETS:
            hint = suggestion(item, PLACE_FACETS) or f' Use one of {", ".join(PLACE_FACETS)}.'
            raise Fault('invalid-value', f'{item!r} is not a placement.{hint}')
    if len(set(map(_facet, items))) < len(items):
        raise Fault('invalid-value', f'the parts of {value!r} contradict each other. Keep one.')


def merge(options: Sequence[Option]) -> None:
    items, used = merge_by_name(options, lambda value: value.split(':'), _facet)
    order = [*dict.fromkeys(PLACE_FACETS.values()), *map(_facet, items)]
    combine(options, used, ':'.join(sorted(items, key=lambda item: order.index(_facet(item)))))
