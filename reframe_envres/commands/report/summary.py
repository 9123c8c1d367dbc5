"""Give the report as one document, and as text for the terminal."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from tabulate import tabulate

from ...history.rounding import rounded
from ...model.as_json import Json
from ...model.printing import printable
from ...model.resources import MEMORY, TIME
from .. import advice_text
from ..terminal import Styled
from . import attention, hours, nights, totals, words
from .columns import IN_TERMINAL
from .groups import FAILED, KILLED, REFUSED, Group
from .rows import Row
from .runs import Runs, WithoutJob

VERSION = 1
MOST_NAMED, MOST_LISTED = 3, 10  # The page and the JSON have the rest.

_ERRORS = (KILLED, FAILED, REFUSED)


def document(runs: Runs) -> Json:
    return {
        'version': VERSION,
        'run': runs.records[-1]['run'],
        'runs': [record['run'] for record in runs.records],
        'counts': {group.key: count for group, count in attention.counts(runs).items()},
        'totals': totals.sums([row.job for row in runs.rows]),
        'saving': {x: advice_text.still_to_be_had(runs.advice, x) for x in (MEMORY, TIME)},
        'hours': hours.hours(runs.records),
        'without_job': [{**x.ending, 'group': x.group.key, 'run': x.run} for x in runs.without_job],
        'jobs': [row.fields for row in runs.rows],
        'moves': nights.moves(runs.history),
        'nodes': [node.fields for node in totals.nodes(runs.latest)],
        'pools': totals.pools(runs.latest),
    }


def lines(runs: Runs) -> Iterator[Styled]:
    yield from _what_needs_doing(runs)
    for section in (_jobs(runs), _night_to_night(runs), _hours(runs)):
        if own := list(section):
            yield from (('', ''), *own)


def _table(
    heads: Sequence[str], rows: Iterable[Sequence[str]], styles: Iterable[str] = ()
) -> Iterator[Styled]:
    # Each row has to stay one line.
    cells = [heads, *(list(map(printable, row)) for row in rows)]
    styled = iter(('heading', *styles))
    table = tabulate(cells, tablefmt='plain', disable_numparse=True)
    return ((line.rstrip(), next(styled, '')) for line in table.splitlines())


def _style(group: Group) -> str:
    return 'error' if group in _ERRORS else 'warning' if group.is_urgent else ''


def _name(subject: Row | WithoutJob | totals.BusiestMoment) -> str:
    if isinstance(subject, Row):
        return f'{words.test(subject.fields)} on {words.where(subject.fields)}'
    if isinstance(subject, WithoutJob):
        return f'{subject.ending["test"]} on {words.where(subject.ending)}'
    return f'node {subject.fields["name"]}'


def _what_needs_doing(runs: Runs) -> Iterator[Styled]:
    run, counts = runs.records[-1]['run'], attention.counts(runs)
    told = ', '.join(f'{count} {group.name}' for group, count in counts.items())
    yield f'Run of {runs.labels[run["started"]].whole}: {told or "no case"}.', 'heading'
    if len(runs.records) > 1:
        yield f'Each case is shown as it last ran, in {len(runs.records)} records.', ''
    if note := words.caveat(run):
        yield note, 'warning'
    items = attention.items(runs, totals.nodes(runs.latest))
    yield from [('', '')] if items else ()
    for group, sentence, about in items:
        names = '; '.join(map(_name, about[:MOST_NAMED]))
        more = f'; and {len(about) - MOST_NAMED} more' if about[MOST_NAMED:] else ''
        yield f'{group.name}: {names}{more}', _style(group)
        yield f'    {sentence}', ''


def _jobs(runs: Runs) -> Iterator[Styled]:
    if not runs.rows:
        return
    heads = [column.head for column in IN_TERMINAL]
    cells = ([column.of_job(row) for column in IN_TERMINAL] for row in runs.rows)
    yield from _table(heads, cells, (_style(row.group) for row in runs.rows))
    whole = totals.sums([row.job for row in runs.rows])[0]
    hard = f', with hard limits of {rounded(whole["hard"])}' if whole['hard'] else ''
    reserved = rounded(whole['reserved'])
    yield '', ''
    yield f'Sizes are per node. {whole["jobs"]} job(s) reserved {reserved} in all{hard}.', ''
    if any(one.steps_for(one.latest) for one in runs.advice):
        saving = advice_text.summary(runs.advice, len(runs.records))[0]
        yield f'reframe-envres suggest prints the policy that resizes them. {saving}', ''
    causes = Counter(filter(None, map(words.why_no_max, runs.rows)))
    for cause, count in causes.most_common(MOST_LISTED):
        yield f'The max of {count} job(s) was not in effect: {cause}', 'warning'
    for row in (row for row in runs.rows if row.fields['too_tight']):
        yield f'{_name(row)}: {words.too_tight(row.fields)}', 'warning'


def _night_to_night(runs: Runs) -> Iterator[Styled]:
    if len(runs.records) < 2:
        return
    if not (moves := nights.moves(runs.history)):
        yield "From night to night, no case's use has moved by a tenth.", ''
        return
    rows = ((words.case(x), words.where(x), *words.moves(x)) for x in moves[:MOST_LISTED])
    yield from _table(('night to night', 'where', 'peak', 'time'), rows)
    if more := len(moves[MOST_LISTED:]):
        yield f'{more} more case(s) have moved less.', ''


def _hours(runs: Runs) -> Iterator[Styled]:
    used = hours.hours(runs.records)
    if not used['jobs']:
        return
    named = [('in all', used)]
    named += ((f'partition {x["name"]}', x) for x in used['by_partition'])
    named += ((f'test {x["name"]}', x) for x in used['by_test'][:MOST_LISTED])
    by_run = used['by_run'][-MOST_LISTED:] if used['by_run'][1:] else ()
    named += ((f'run of {runs.labels[x["run"]].whole}', x) for x in by_run)
    rows = ((name, *words.taken(one)) for name, one in named)
    yield from _table(('taken', 'jobs', 'node-hours', 'GPU-hours'), rows)
    if more := len(used['by_test'][MOST_LISTED:]):
        yield f'{more} more test(s) have taken less.', ''
    if count := used['not_measured']:
        yield f'The time of {count} job(s) is not known, and is left out.', ''
