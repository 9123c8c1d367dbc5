"""Give the report as one document, and as text for the terminal."""

from collections.abc import Iterable, Iterator, Sequence

from tabulate import tabulate

from ...history.rounding import rounded, say
from ...model.as_json import Json
from ...model.printing import printable
from .. import advice_text
from ..terminal import Styled
from . import attention, hours, maxima, nights, savings, totals, words
from .columns import IN_TERMINAL
from .groups import FAILED, KILLED, REFUSED, Group
from .rows import Row
from .runs import Entry, Runs, WithoutJob

VERSION = 2
MOST_NAMED, MOST_LISTED = 3, 10  # The page and the JSON have the rest.

_ERRORS = (KILLED, FAILED, REFUSED)


def document(runs: Runs) -> Json:
    saving = savings.saving(runs)
    return {
        'version': VERSION,
        'run': runs.records[-1]['run'],
        'runs': [record['run'] for record in runs.records],
        'night': [record['run'] for record in runs.night],
        'damaged': runs.damaged,
        'counts': {group.key: count for group, count in attention.counts(runs).items()},
        'totals': totals.sums(runs.jobs),
        'saving': {x: advice_text.still_to_be_had(saving.advice, x) for x in saving.left_out},
        'left_out': {x: [part.as_json() for part in own] for x, own in saving.left_out.items()},
        'hours': hours.hours(runs.night),
        'hours_in_all': hours.hours(runs.records),
        'without_job': list(map(_without_job, runs.without_job)),
        'jobs': list(map(_job, runs.rows)),
        'earlier': [{**x.case, 'run': x.run} for x in runs.earlier],
        'moves': nights.moves(runs.history),
        'nodes': [node.fields for node in totals.nodes(runs.night)],
        'pools': totals.pools(runs.night),
    }


def _job(row: Row) -> Json:
    why = words.why_no_max(row) or None
    doubt = why if why == row.fields['not_enforced'] else None
    return {**row.fields, 'not_enforced': doubt, 'max_not_in_effect_because': why}


def _without_job(entry: WithoutJob) -> Json:
    return {
        **{'result': None, 'stage': '', 'code': None, 'reason': ''},
        **(entry.fate.ending or entry.case),
        'group': entry.group.key,
        'groups': [group.key for group in entry.groups],
        'run': entry.run,
        'has_passed_later': entry.fate.has_passed_later,
        'lost': entry.fate.lost or None,
    }


def lines(runs: Runs) -> Iterator[Styled]:
    yield headline(runs), 'heading'
    yield from ((caveat, 'warning') for caveat in words.caveats(runs))
    for section in (_what_needs_doing, _leads, _jobs, _earlier, _night_to_night, _hours):
        if own := list(section(runs)):
            yield from (('', ''), *own)


def headline(runs: Runs) -> str:
    told = ', '.join(f'{count} {group.name}' for group, count in attention.counts(runs).items())
    return f'{words.title(runs)}: {told or "no case"}.' if runs.night else f'{words.title(runs)}.'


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


def _name(subject: Entry | totals.BusiestMoment) -> str:
    if isinstance(subject, Row):
        return f'{words.test(subject.fields)} on {words.where(subject.fields)}'
    if isinstance(subject, WithoutJob):
        return f'{subject.case["test"]} on {words.where(subject.case)}'
    return f'node {subject.fields["name"]} of {subject.fields["system"]}'


def names(item: attention.Item) -> str:
    more = f'; and {len(item.about) - MOST_NAMED} more' if item.about[MOST_NAMED:] else ''
    return f'{item.group.name}: {"; ".join(map(_name, item.about[:MOST_NAMED]))}{more}'


def _what_needs_doing(runs: Runs) -> Iterator[Styled]:
    for item in maxima.after_the_urgent(runs, totals.nodes(runs.night)):
        yield names(item), _style(item.group)
        yield f'    {item.sentence}', ''


def _leads(runs: Runs) -> Iterator[Styled]:
    for entry in runs.entries:
        if leads := words.leads(entry):
            yield f'To look into {_name(entry)}:', ''
            yield from ((f'    {name}: {text}', '') for name, text in leads)


def _earlier(runs: Runs) -> Iterator[Styled]:
    if listed := runs.earlier[:MOST_LISTED]:
        rows = ((x.case['test'], words.where(x.case), runs.labels[x.run].whole) for x in listed)
        yield from _table(('not in this night', 'where', 'last run'), rows)
    if more := len(runs.earlier[MOST_LISTED:]):
        yield f'{more} more case(s) have last run before this night.', ''


def _jobs(runs: Runs) -> Iterator[Styled]:
    if not runs.rows:
        return
    heads = [column.head for column in IN_TERMINAL]
    cells = ([column.of_job(row) for column in IN_TERMINAL] for row in runs.rows)
    yield from _table(heads, cells, (_style(row.group) for row in runs.rows))
    whole = totals.sums(runs.jobs)[0]
    hard = f', with hard limits of {rounded(whole["hard"])}' if whole['hard'] else ''
    reserved = rounded(whole['reserved'])
    yield '', ''
    yield f'Sizes are per node. {whole["jobs"]} job(s) reserved {reserved} in all{hard}.', ''
    yield from ((line, '') for line in _saving(savings.saving(runs)))
    for row in (row for row in runs.rows if row.fields['too_tight']):
        yield f'{_name(row)}: {words.too_tight(row.fields)}', 'warning'
    others = runs.given_more_or_moved
    yield from ((f'{_name(row)}: {words.differences(row)}', '') for row in others[:MOST_LISTED])
    if more := len(others[MOST_LISTED:]):
        yield f'{more} more job(s) got more than they asked for, or were moved.', ''


def _saving(saving: savings.Saving) -> Iterator[str]:
    if not saving.to_resize:
        return
    yield f'reframe-envres suggest prints the policy that resizes them. {saving.sentence}'
    for resource, sentence, parts in saving.rests():
        yield sentence
        for why, amount, cases in parts[:MOST_NAMED]:
            more = f' and {len(cases) - 1} more case(s)' if cases[1:] else ''
            whose = f' for {cases[0]}{more}' if cases else ''
            yield f'    {say(resource, amount)}{whose}, because {why}.'
        if rest := sum(part.amount for part in parts[MOST_NAMED:]):
            yield f'    {say(resource, rest)} for other reasons, which the page and the JSON have.'


def _night_to_night(runs: Runs) -> Iterator[Styled]:
    if len(runs.records) < 2 or not runs.night:
        return
    if not (moves := nights.moves(runs.history)):
        yield "From night to night, no case's use has moved by a tenth.", ''
        return
    rows = ((words.case(x), words.where(x), *words.moves(x)) for x in moves[:MOST_LISTED])
    yield from _table(('night to night', 'where', 'peak', 'time'), rows)
    if more := len(moves[MOST_LISTED:]):
        yield f'{more} more case(s) have moved less.', ''


def _hours(runs: Runs) -> Iterator[Styled]:
    used = hours.hours(runs.night)
    if not used['jobs']:
        return
    named = [('in this night' if len(runs.records) > 1 else 'in all', used)]
    named += ((f'partition {x["name"]}', x) for x in used['by_partition'])
    named += ((f'test {x["name"]}', x) for x in used['by_test'][:MOST_LISTED])
    by_run = used['by_run'][-MOST_LISTED:] if used['by_run'][1:] else ()
    named += ((f'run of {runs.labels[x["run"]].whole}', x) for x in by_run)
    if len(runs.records) > len(runs.night):
        named.append((f'in all {len(runs.records)} records', hours.hours(runs.records)))
    rows = ((name, *words.taken(one)) for name, one in named)
    yield from _table(('taken', 'jobs', 'node-hours', 'GPU-hours'), rows)
    if more := len(used['by_test'][MOST_LISTED:]):
        yield f'{more} more test(s) have taken less.', ''
    if count := used['not_measured']:
        yield f'The time of {count} job(s) is not known, and is left out.', ''
