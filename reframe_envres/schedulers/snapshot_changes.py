"""Say how a cluster differs from its snapshot, in the snapshot's own keys."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ..model.units import describe_duration, describe_size
from . import hosts

_PASSING = ('reservations',)  # These come and go on a healthy cluster.
_KINDS_OF_NODES = ('nodes', 'hosts')
_ABSENT = object()


class Changed(NamedTuple):
    """`before` or `now` is None where there is no such setting."""

    place: str
    before: str | None
    now: str | None

    def __str__(self) -> str:
        if self.before is None:
            return f'{self.place} is new{f": {self.now}" if self.now else ""}.'
        if self.now is None:
            return f'{self.place} is gone{f", and was {self.before}" if self.before else ""}.'
        return f'{self.place} was {self.before}, and is now {self.now}.'


def changes(before: Mapping[str, Any], now: Mapping[str, Any]) -> Iterator[Changed]:
    """These are one scheduler's sections of two snapshots."""
    for key in dict.fromkeys([*before, *now]):
        old, new = before.get(key, _ABSENT), now.get(key, _ABSENT)
        if key in _KINDS_OF_NODES and isinstance(old, list) and isinstance(new, list):
            yield from _of_nodes(old, new)
        elif key not in _PASSING:
            yield from _of_value(key, old, new)


def _of_nodes(*sides: list[dict[str, Any]]) -> Iterator[Changed]:
    """A change of one node splits its kind in two, so we compare node by node."""
    before, now = (
        {name: index for index, kind in enumerate(kinds) for name in hosts.expand(kind['names'])}
        for kinds in sides
    )
    by_kinds, alike = defaultdict(list), defaultdict[Changed, list[str]](list)
    for name in before | now:
        by_kinds[before.get(name), now.get(name)].append(name)
    for indices, names in by_kinds.items():
        old, new = (
            _ABSENT if index is None else {**kinds[index], 'names': '', 'count': 0}
            for kinds, index in zip(sides, indices, strict=True)
        )
        for found in _of_value('', old, new):
            alike[found] += names
    for found, names in alike.items():
        node = f'node {hosts.fold(names)}'
        yield found._replace(place=f'{found.place} of {node}' if found.place else node)


def _of_value(place: str, before: Any, now: Any) -> Iterator[Changed]:
    old, new = _by_key(before), _by_key(now)
    if isinstance(old, dict) and isinstance(new, dict):
        for key in dict.fromkeys([*old, *new]):
            inner = f'{place}.{key}' if place else key
            yield from _of_value(inner, old.get(key, _ABSENT), new.get(key, _ABSENT))
    elif old != new:
        yield Changed(place, _text(place, old), _text(place, new))


def _by_key(value: Any) -> Any:
    """Give each association its account as its key, and each vnode its place."""
    if not isinstance(value, list) or not any(isinstance(item, dict) for item in value):
        return value
    names = ('@'.join(filter(None, (x.get('account'), x.get('partition')))) for x in value)
    return {name or str(index): value[index] for index, name in enumerate(names)}


def _text(place: str, value: Any) -> str | None:
    if value is _ABSENT:
        return None
    if isinstance(value, dict):  # A whole node is too much for a line.
        inner = (f'{key} {_text(f"{place}.{key}", x)}' for key, x in value.items())
        return ', '.join(inner) if place else ''
    if isinstance(value, list):
        return ('.' if place == 'release' else ', ').join(map(str, value)) or 'none'
    if type(value) is int and value > 0 and re.search(r'(memory\w*|\bmem|\btmp)$', place):
        return describe_size(value)
    if type(value) is int and value > 0 and place.endswith('time'):
        return describe_duration(value)
    return (
        'not shown' if value is None else str(value).lower() if type(value) is bool else str(value)
    )
