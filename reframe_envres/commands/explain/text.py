"""Turn the document of `explain` into text for people."""

import math
from collections.abc import Iterator

from ...model.as_json import ALL, CommandsJson, DirectiveJson, Json
from ...model.resources import describe_amounts, describe_range
from ...model.units import describe_size
from ..origins import (
    describe_origin,
    launch_line,
    launch_origins,
    overridden_lines,
    replaced_values,
)
from ..terminal import Styled

MAX_LABELS = 3
_OTHERS = {
    'same_meaning': 'more case(s) are written differently, but mean the same to the scheduler',
    'skipped': 'case(s) skip themselves, and are not compared',
    'fails_in_stock_too': 'case(s) fail without the plugin too, and are not compared; `lint` says '
    'why',
}


def lines(explained: Json, only_differences: bool, all_cases: bool) -> Iterator[Styled]:
    groups = explained['groups']
    if only_differences:
        yield from _summary(explained)
    apart = [group for group in groups if group.get('diff', {}).get('same_meaning')]
    for group in groups:
        yield from () if group.get('diff', {}).get('same_meaning') else _group(group, all_cases)
    if apart:
        yield from (('Written differently, but the same to the scheduler:', 'heading'), ('', ''))
    for group in apart:
        yield from _group(group, all_cases)
    if not only_differences:
        yield f'{explained["cases"]} case(s), with {len(groups)} different result(s).', ''


def _summary(explained: Json) -> Iterator[Styled]:
    counts = explained['summary']
    yield (
        f'{counts["different"]} of {explained["cases"]} case(s) differ from ReFrame without the '
        'plugin.',
        'heading',
    )
    yield from ((f'{counts[kind]} {words}.', '') for kind, words in _OTHERS.items() if counts[kind])
    yield '', ''


def _group(group: Json, all_cases: bool) -> Iterator[Styled]:
    labels = [case['label'] for case in group['cases'] if case['label']]
    shown = labels if all_cases or len(labels) <= MAX_LABELS + 1 else labels[:MAX_LABELS]
    yield from ((label, 'heading') for label in shown)
    if len(shown) < len(labels):
        yield f'and {len(labels) - len(shown)} more cases with the same result', 'heading'
    if 'diff' in group:
        yield from _difference(group)
    elif group['verdict'] == 'submitted':
        yield from _result(group)
    if group['verdict'] in ('refused', 'skipped'):
        yield f'  {group["verdict"]} before submission', 'error'
    for found in group['diagnostics']:
        # The lines with `why` say that already.
        if 'diff' not in group or found['code'] != 'changed-from-stock':
            yield f'  {found["level"]}: {found["code"]}: {found["message"]}', found['level']
    yield '', ''


def _difference(group: Json) -> Iterator[Styled]:
    difference = group['diff']
    if difference['stock_error']:
        yield f'  ReFrame fails without the plugin: {difference["stock_error"]}', 'removed'
        yield from (
            (f'  + {d["line"]}', 'added')
            for d in group['directives']
            if not difference['held_back']
        )
    yield from ((f'  - {line}', 'removed') for line in difference['removed'])
    yield from ((f'  + {line}', 'added') for line in difference['added'])
    if difference['watched']:
        yield f'  + memory: {describe_memory(group["memory"])}', 'added'
    if not difference['held_back']:  # A job that is held back has its findings instead.
        yield from ((f'      why: {reason}', 'reason') for reason in difference['why'])


def _result(group: Json) -> Iterator[Styled]:
    for directive in group['directives']:
        where = '  (on the submit command line)' if directive['on_command_line'] else ''
        yield f'  {directive["line"]}{where}', 'directive'
        yield from ((f'      {reason}', 'reason') for reason in _reasons(directive))
    yield from _commands(group['commands'])
    yield from ((f'  left out: {what}', 'reason') for what in group['left_out'])
    yield from ((f'  {told}', 'reason') for told in group['sums'])
    yield f'  allocation: {_allocation(group["allocation"])}', ''
    yield f'  memory: {describe_memory(group["memory"])}', ''
    if quota := group['quota']:
        yield (
            f'  quota: {quota["pool"]}, where it counts as '
            f'{describe_amounts(quota["charge"].items())}',
            '',
        )


def _commands(commands: CommandsJson) -> Iterator[Styled]:
    for line in commands['prologue']:
        yield f'  command: {line["text"]}', 'directive'
        yield f'      from {describe_origin(line)}', 'reason'
    if launch := launch_line(commands):
        yield f'  launcher: {launch}', 'directive'
        yield from ((f'      {reason}', 'reason') for reason in launch_origins(commands))


def _allocation(allocation: Json) -> str:
    least, most = (
        {name: math.inf if amount == ALL else amount or 0 for name, amount in bound.items()}
        for bound in (allocation['least'], allocation['most'])
    )
    return ', '.join(describe_range(name, least[name], most[name]) for name in most if most[name])


def _reasons(directive: DirectiveJson) -> Iterator[str]:
    for source in directive['sources']:
        typed = '' if source['text'] == directive['text'] else f'{source["text"]!r} '
        yield f'{typed}from {describe_origin(source)}'
        for name, value in source.get('job_values', {}).items():
            yield f'{{{name}}} is {value}'
        yield from replaced_values(source)
    yield from overridden_lines(directive)
    yield from directive['adjustments']


def describe_memory(memory: Json) -> str:
    def size(key: str) -> str:
        return describe_size(math.inf if memory[key] == ALL else memory[key])

    span = ''
    if most := memory['size_at_most']:
        span = ' or more' if most == ALL else f' to {size("size_at_most")}'
    parts = [
        'none asked for' if memory['size'] is None else f'{size("size")}{span} reserved per node'
    ]
    if memory['hard'] is not None:
        how = (
            'enforced by the watchdog'
            if memory['enforced_by'] == 'watchdog'
            else 'left to the scheduler'
        )
        is_as_reserved = span and memory['hard'] == memory['size']
        parts.append(f'hard limit {"the same" if is_as_reserved else size("hard")}, {how}')
    elif memory['size'] is not None or memory['max'] is not None:
        parts.append('no hard limit is enforced')
    if memory['max_ignored']:
        parts.append(f'the max of {size("max")} is ignored')
    return '; '.join(parts)
