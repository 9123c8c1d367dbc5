"""Put into words all that the page tells of one job, once it is opened."""

from collections.abc import Iterable, Iterator

from ...history import verdicts
from ...history.record import GrantedJson, RecordedJob
from ...history.rounding import rounded
from ...history.verdicts import Verdict
from ...model.advice import NOUNS
from ...model.as_json import CommandsJson, without_secrets
from ...model.forecast import Reason
from ...model.resources import CPUS, GPUS, MEMORY, NODES, describe_amount
from ...schedulers import scheduler_named
from ..advice_text import evidence
from ..origins import (
    describe_origin,
    launch_line,
    launch_origins,
    overridden_lines,
    replaced_values,
)
from . import words
from .rows import Row, RowFields

MOST_NODES = 8


def hold(fields: RowFields) -> tuple[str, str]:
    """Give how long a job has waited for its quota or for a full queue, and why."""
    length = 'to the end' if fields['held_for'] is None else words.duration(fields['held_for'])
    why = fields['held_because']
    return length, f'{why[0].upper()}{why[1:]}.' if why else 'The record has no reason.'


def facts(row: Row, run: str) -> Iterator[tuple[str, str]]:
    """Each has a name and a text. One with no name is a remark on the one before."""
    fields, job = row.fields, row.job
    if fields['died']:
        yield 'Killed', words.kill(row)
    if row.fate.ending and not fields['died']:
        yield 'Result', words.ending(row.fate.ending)
    if row.fate.ending and row.fate.has_passed_later:
        yield '', 'It has passed later.'
    given = verdicts.granted(job)
    yield from _named('Granted', (words.differences(row), ' '.join(_grant(given) if given else ())))
    if row.fate.lost:
        yield 'Shrunk', row.fate.lost
    yield from _memory(row)
    yield 'Time', words.time(fields)
    if job['cpu_seconds'] is not None:
        text = words.duration(job['cpu_seconds']) + ('' if job['cpu_is_accounted'] else ' or more')
        if fields['cpu_use'] is not None:
            cpus = describe_amount('cpus', verdicts.cpus_of(job) or 0)
            text += f', {fields["cpu_use"]:.0%} of {cpus}'
        yield 'CPU time', text
    if fields['cpu_verdict'] is Verdict.MOSTLY_IDLE:
        yield '', 'Only its test can ask for fewer CPUs.'
    if job['times']['held']:
        yield from zip(('Waited to submit', ''), hold(fields), strict=True)
    if job['scheduler'] != 'local':
        yield from _queue(job)
    if nodes := job['nodes']:
        more = f' and {len(nodes) - MOST_NODES} more' if nodes[MOST_NODES:] else ''
        yield 'Nodes', ', '.join(nodes[:MOST_NODES]) + more
    yield 'Job', job['id'] or 'never submitted'
    yield 'Run of', run
    if fields['too_tight']:
        yield 'Ran again', words.too_tight(fields)
    for text in job['sums']:
        yield 'Resized', text
    yield from _named('Advice', evidence(row.advice))
    for resource, reason in row.advice.reasons.items():
        yield 'No advice', f'On {NOUNS[resource]}, because {reason.rstrip(".")}.'


def _grant(given: GrantedJson) -> Iterator[str]:
    """Only what the scheduler has said is shown as granted."""
    amounts = (
        (NODES, given['nodes']),
        (CPUS, given['cpus']),
        (GPUS, given['gpus']),
        (MEMORY, given['memory']),
    )
    said = [x.describe(n) for x, n in amounts if isinstance(n, int | float) and n]
    if isinstance(given['seconds'], int | float):
        said.append(f'a time limit of {words.duration(given["seconds"])}')
    if given['is_exclusive']:
        said.append('exclusive use')
    if said:
        yield f'The whole job got {", ".join(said)}.'
    if given['partition']:
        qos = f', with the QOS {given["qos"]!r}' if given['qos'] else ''
        yield f'It ran in {given["partition"]!r}{qos}.'


def _named(name: str, texts: Iterable[str]) -> Iterator[tuple[str, str]]:
    return (('' if index else name, text) for index, text in enumerate(filter(None, texts)))


def _memory(row: Row) -> Iterator[tuple[str, str]]:
    job = row.job
    yield 'Reserved', words.reserved(row.fields)
    yield 'Hard limit', words.hard_limit(row)
    if why := words.why_no_max(row):
        yield '', why
    yield 'Peak', words.peak(row)
    if job['peak'] and (held := job['peak_at_least']) and rounded(held) != rounded(job['peak']):
        yield '', f'Without the page cache, it was seen to hold {rounded(held)}.'
    if job['outcome']['died'] == 'out-of-memory':  # Its peak is then a bound, and in no doubt.
        return
    doubts = job['peak_doubts']
    for way, doubt in (('low', doubts['too_low']), ('high', doubts['too_high'])):
        if job['peak'] and doubt:
            yield '', f'What was measured may be too {way}: {doubt}.'


def _queue(job: RecordedJob) -> Iterator[tuple[str, str]]:
    seconds, reasons = job['queue']['seconds'], job['queue']['reasons']
    yield 'In the queue', 'not known' if seconds is None else words.duration(seconds)
    for reason in reasons:
        since = round(reason['since'] - (job['times']['submitted'] or reason['since']))
        when = f'After {words.duration(since)}' if since > 0 else 'At first'
        yield '', f'{when}: {Reason(reason["text"], reason["meaning"])}.'


def directives(job: RecordedJob) -> Iterator[tuple[str, str, str]]:
    """Give each line, the layers that it came from, and what else had a say."""
    naming = scheduler_named(job['scheduler']).syntax.naming_options
    # Release 0.1 has stored the secrets unmasked.
    for found in (without_secrets(x) for x in job['directives'] if x['name'] not in naming):
        notes = [
            *map(str, found['adjustments']),
            *overridden_lines(found, with_values=False),
            *(text for line in found['sources'] for text in replaced_values(line)),
        ]
        sources = dict.fromkeys(describe_origin(x, with_values=False) for x in found['sources'])
        yield found['line'], ' + '.join(sources), '; '.join(notes)
    if commands := job['commands']:
        yield from _commands(commands)


def _commands(commands: CommandsJson) -> Iterator[tuple[str, str, str]]:
    for line in commands['prologue']:
        yield line['text'], describe_origin(line, with_values=False), ''
    if launch := launch_line(commands):
        yield launch, 'launcher', '; '.join(launch_origins(commands, with_values=False))
