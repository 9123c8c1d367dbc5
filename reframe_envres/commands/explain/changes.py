"""Compare the headers with those of a header file, and sum up the changes that are alike."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import zip_longest

from ...model.as_json import Json
from ..terminal import Styled
from .header_file import Header, Headers

VERSION = 1
MOST_SHOWN = 3  # The text shows this many different changes of one option.

_PREFIX = re.compile(r'^#\S* ')
_OPTION = re.compile(r'(?:\((?:submit|component \d+)\) )?(?:#\S* )?(\(.*?\)|-l [\w-]+|-\w|[^\s=]+)')

Change = tuple[str | None, str | None]  # A line before and after. None stands for no such line.


def document(stored: Headers, now: Headers) -> Json:
    """A narrower selection than the file's leaves cases out, and those have not gone."""
    missing = sorted(stored.cases.keys() - now.cases.keys())
    is_narrowed = bool(now.selection) and now.selection != stored.selection
    gone, new = [] if is_narrowed else missing, sorted(now.cases.keys() - stored.cases.keys())
    by_change: dict[Change, list[str]] = defaultdict(list)
    growth: dict[str, float] = {}
    for label in sorted(stored.cases.keys() & now.cases.keys()):
        before, after = stored.cases[label], now.cases[label]
        for change in _changes(before, after) if before.lines != after.lines else ():
            by_change[change].append(label)
            growth[label] = after.node_hours - before.node_hours
    changes = [
        {
            'option': _option(after or before or ''),
            'before': before,
            'after': after,
            'cases': labels,
            'node_hours': round(sum(growth[label] for label in labels), 2),
        }
        for (before, after), labels in by_change.items()
    ]
    compared = [label for label in stored.cases if label in now.cases or not is_narrowed]
    hours = _hours(stored, compared)
    hours_now = hours + sum(growth.values()) + _hours(now, new) - _hours(stored, gone)
    return {
        'version': VERSION,
        'cases': len(now.cases),
        'changed': len(growth),
        'changes': sorted(changes, key=_weight, reverse=True),
        'new': new,
        'gone': gone,
        'not_selected': len(missing) - len(gone),
        'node_hours': {'before': round(hours, 2), 'after': round(hours_now, 2)},
    }


def has_changes(compared: Json) -> bool:
    return bool(compared['changed'] or compared['new'] or compared['gone'])


def _hours(headers: Headers, labels: Iterable[str]) -> float:
    return sum(headers.cases[label].node_hours for label in labels)


def _weight(change: Json) -> tuple[float, int]:
    return abs(change['node_hours']), len(change['cases'])


def _option(line: str) -> str:
    found = _OPTION.match(line)
    return found[1] if found else line


def _is_a_verdict(header: Header) -> bool:
    return any(
        line.startswith(('(refused)', '(skipped)', '(not explained)')) for line in header.lines
    )


def _changes(before: Header, after: Header) -> Iterator[Change]:
    """Pair the lines of each option. The order of the lines makes no difference."""
    if _is_a_verdict(before) or _is_a_verdict(after):  # Its lines come or go with that.
        old, new = (x.lines[0] if _is_a_verdict(x) else '(submitted)' for x in (before, after))
        yield old, new
        return
    sides: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, (own, other) in enumerate(((before, after), (after, before))):
        for line in (Counter(own.lines) - Counter(other.lines)).elements():
            sides[_option(line)][side].append(line)
    for removed, added in sides.values():
        yield from dict.fromkeys(zip_longest(removed, added))


def lines(compared: Json, file: str, is_verbose: bool, is_written: bool) -> Iterator[Styled]:
    if not has_changes(compared):
        yield f'No change from {file}, in {compared["cases"]} case(s).', 'heading'
    else:
        new, gone = len(compared['new']), len(compared['gone'])
        counts = f'{compared["changed"]} changed, {new} new and {gone} gone'
        yield f'Cases since {file}: {counts}, of {compared["cases"]} now.', 'heading'
        yield from _change_lines(compared, is_verbose)
        before, after = compared['node_hours'].values()
        if before != after:
            told = f'{before:,.2f} before, and {after:,.2f} now ({after - before:+,.2f})'
            yield f'Node-hours that the jobs ask for: {told}.', 'heading'
        if not is_written:
            yield f'If this is meant, store it with --write {file}, and commit that file.', ''
    if count := compared['not_selected']:
        yield f'{count} case(s) of the file are not selected, so they are not compared.', 'reason'


def _change_lines(compared: Json, is_verbose: bool) -> Iterator[Styled]:
    by_option = defaultdict(list)
    for change in compared['changes']:
        by_option[change['option']].append(change)
    for option, own in by_option.items():
        shown = own if is_verbose or len(own) <= MOST_SHOWN + 1 else own[:MOST_SHOWN]
        for change in shown:
            yield from _about(change['cases'], _describe(change), is_verbose)
        if others := own[len(shown) :]:
            count = sum(len(change['cases']) for change in others)
            told = f'{len(others)} other changes of {option}. With -v, they are all shown'
            yield f'{count:>6} case(s): {told}.', 'reason'
    for kind in ('new', 'gone'):
        yield from _about(compared[kind], kind, is_verbose) if compared[kind] else ()


def _describe(change: Json) -> str:
    before, after = (_PREFIX.sub('', change[side] or '') for side in ('before', 'after'))
    if before and after:
        return f'{before} becomes {after}'
    return f'{after} is added' if after else f'{before} is dropped'


def _about(labels: list[str], what: str, is_verbose: bool) -> Iterator[Styled]:
    example = '' if is_verbose else f', {"as " if labels[1:] else ""}in {labels[0]}'
    yield f'{len(labels):>6} case(s): {what}{example}', 'directive'
    yield from ((f'{"":16}{label}', 'reason') for label in labels if is_verbose)
