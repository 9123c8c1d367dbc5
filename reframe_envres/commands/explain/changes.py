"""Compare the headers with those of a header file, and sum up the changes that are alike."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import zip_longest

from ...model.as_json import Json
from ...schedulers import scheduler_named
from ..terminal import Styled
from .difference import agree, effective_of
from .header_file import LAUNCHER, SUBMIT, Header, Headers

VERSION = 1
MOST_SHOWN = 3  # The text shows this many different changes of one option.

_PREFIX = re.compile(r'^#\S* ')
_PLACED = re.compile(r'(\((?:submit|component \d+)\)) (.*)')
_OPTION = re.compile(
    r'(?:\((?:submit|variable|component \d+)\) )?(?:#\S* )?(\(.*?\)|-l [\w-]+|-\w|[^\s=]+)'
)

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
        for change in _changes(before, after):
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
        'compares_commands': stored.version > 1,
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


def _changes(before: Header, after: Header) -> Iterator[Change]:
    """Pair the lines of each option. The order of the lines makes no difference."""
    if before.verdict != after.verdict:  # Its lines come or go with that.
        yield before.verdict or '(submitted)', after.verdict or '(submitted)'
        return
    old, new = (Counter((*header.lines, *header.commands)) for header in (before, after))
    removed, added = [], list((new - old).elements())
    for line in (old - new).elements():
        if twin := next((x for x in added if _mean_the_same(after.scheduler, line, x)), None):
            added.remove(twin)
        else:
            removed.append(line)
    sides: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, own in enumerate((removed, added)):
        for line in own:
            sides[_option(line)][side].append(line)
    for pair in sides.values():
        yield from dict.fromkeys(zip_longest(*pair))


@lru_cache(maxsize=4096)
def _mean_the_same(scheduler_name: str, before: str, after: str) -> bool:
    """Tell whether two lines are spellings of one thing, as --mem=8192M and --mem=8G are."""
    if before.startswith(LAUNCHER) and after.startswith(LAUNCHER):
        return all(
            old == new or _mean_the_same(scheduler_name, f'{SUBMIT} {old}', f'{SUBMIT} {new}')
            for old, new in zip_longest(before.split(), after.split(), fillvalue='')
        )
    scheduler = scheduler_named(scheduler_name)
    (place, old), (other_place, new) = _placed(before), _placed(after)
    if place != other_place:
        return False
    # The options of a launcher that allocates the nodes itself have no reading as a whole.
    if place == SUBMIT and (name := old.partition('=')[0]) == new.partition('=')[0]:
        values = (text.removeprefix(f'{name}=') for text in (old, new))
        if scheduler.dialect.means_the_same(name, *values):
            return True
    readings = [
        effective_of(scheduler, [], [x]) if place == SUBMIT else effective_of(scheduler, [x], [])
        for x in (old, new)
    ]
    # A line that the scheduler does not read has an empty reading, which proves nothing.
    return all(readings) and agree(scheduler, *readings)


def _placed(line: str) -> tuple[str, str]:
    found = _PLACED.fullmatch(line)
    return (found[1], found[2]) if found else ('', line)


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
    if not compared['compares_commands'] and not is_written:
        told = f'To compare launchers and variables too, store it again with --write {file}.'
        yield f'{file} is of version 1, which has only headers. {told}', 'reason'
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
