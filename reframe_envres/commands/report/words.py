"""Put a job's row into words, for the terminal and the page."""

import math
import re
import socket
from collections.abc import Iterator

from ...history import verdicts
from ...history.record import FAILURES, CaseJson, NotPassedJson
from ...history.rounding import rounded, say
from ...history.verdicts import Verdict
from ...model.advice import NOUNS
from ...model.as_json import ALL, Json
from ...model.resources import MEMORY, TIME, Resource
from ...model.units import describe_duration
from ...schedulers import scheduler_named
from . import groups
from .outcomes import is_going_on
from .rows import Row, RowFields, was_killed_below_its_max
from .runs import Entry, Runs, WithoutJob

_RESULTS = {
    'fail_deps': 'A test that it depends on has failed.',
    'xpass': 'It has passed, but was expected to fail.',
    'skip': 'It was skipped.',
}
_STAGES = {
    'setup': 'in its setup',
    'compile': 'in its build',
    'run': 'while it was submitted or ran',
    'sanity': 'in its sanity check',
    'performance': 'in its performance check',
    'cleanup': 'in its cleanup',
}
_NO_RESULT = {
    groups.UNFINISHED: 'Its run has ended before it had a result.',
    groups.RUNNING: 'It has no result yet.',
}
_WITHOUT_A_PASS = (groups.KILLED, groups.FAILED, groups.REFUSED, groups.UNFINISHED)
_NAME_THEIR_RESOURCE = (Verdict.OUT_OF_MEMORY, Verdict.OUT_OF_TIME)
_ONLY_SAID_OF_MEMORY = (Verdict.NOT_MEASURED, Verdict.NO_REQUEST)


def caveats(runs: Runs) -> Iterator[str]:
    """Say what a reader has to know before trusting the rest."""
    yield from (f'This record is left out: {problem}' for problem in runs.damaged)
    for record in runs.night:
        run = record['run']
        which = f'The run of {runs.labels[run["started"]].whole}'
        which += f' on {run["system"]}' if run['system'] else ''
        if run['state'] == 'interrupted':
            yield f'{which} was stopped before its end.'
        elif is_going_on(run):
            yield f'{which} is still going.'
        elif run['state'] == 'running' and run['host'] == socket.gethostname():
            yield f'{which} was killed.'
        elif run['state'] == 'running':
            yield f'{which} was killed, or is still going.'


def title(runs: Runs) -> str:
    if not runs.night:
        last = runs.labels[runs.records[-1]['run']['started']].whole
        return f'No run has started in that time. The last one is of {last}'
    first = runs.labels[runs.night[0]['run']['started']].whole
    return f'Night of {first}, with {len(runs.night)} runs' if runs.night[1:] else f'Run of {first}'


def duration(seconds: float | str) -> str:
    return describe_duration(math.inf if isinstance(seconds, str) else max(0, round(seconds)))


def taken(used: Json) -> tuple[str, str, str]:
    """Give the jobs, the node-hours and the GPU-hours."""
    return str(used['jobs']), _hours(used['node_hours']), _hours(used['gpu_hours'])


def _hours(amount: float) -> str:
    return 'under 0.01' if 0 < amount < 0.005 else f'{amount:,.2f}' if amount else '0'


def test(row: RowFields) -> str:
    extras = [('build', row['phase'] == 'build'), (f'attempt {row["attempt"]}', row['attempt'] > 1)]
    return ', '.join([row['test'], *(text for text, applies in extras if applies)])


def case(found: Json) -> str:
    return f'{found["test"]}, build' if found['phase'] == 'build' else str(found['test'])


def where(case: RowFields | CaseJson | Json) -> str:
    return f'{case["partition"]}+{case["environ"]}'


def result(row: RowFields) -> str:
    text = row['result'] or 'unfinished'
    return f'{text}, out of time' if row['died'] == 'out-of-time' else text


def too_tight(row: RowFields) -> str:
    if not (failure := row['too_tight']):
        return ''
    return (
        f'It had too little under the advice of {failure["rule"]}, and passed at its own request.'
    )


def reserved(row: RowFields) -> str:
    size, most = row['memory']['size'], row['memory'].get('size_at_most')
    if size == ALL:
        return "all of a node's"
    text = rounded(size) if size else 'none'
    return text if not most else f'{text} or more' if most == ALL else f'{text} to {rounded(most)}'


def _killer(row: Row, watchdog: str = 'The watchdog') -> str:
    is_ours = row.fields['killed_by'] == 'watchdog'
    return watchdog if is_ours else scheduler_named(row.job['scheduler']).title


def hard_limit(row: Row) -> str:
    memory, limit = row.job['memory'], row.fields['hard_limit']
    how = 'watchdog' if memory['enforced_by'] == 'watchdog' else 'left to the scheduler'
    if row.fields['died'] == 'out-of-memory':
        how = f'killed by {_killer(row, "the watchdog")}'
    text = f'{rounded(limit)} ({how})' if limit else 'none'
    if not why_no_max(row):
        return text
    if not (most := memory['max']):
        return 'not enforced'
    stated = 'all' if isinstance(most, str) else rounded(most)
    is_unenforced = not limit and not memory['max_ignored']
    return f'{stated} (not enforced)' if is_unenforced else f'{text}, max of {stated} not in effect'


def why_no_max(row: Row) -> str:
    """Say why the limit that the configuration states is not the one that the job had."""
    if was_killed_below_its_max(row.job):
        return f'{_killer(row)} kills at the reservation, in spite of memory_oversubscription.'
    if row.fields['killed_by'] == 'scheduler' and row.fields['died'] == 'out-of-memory':
        return row.fields['max_ignored_because'] or ''
    return row.fields['not_enforced'] or row.fields['max_ignored_because'] or ''


def what_to_do_about_max(row: Row) -> str:
    """The reasons that a record has end with their own fix."""
    fix = ' Raise its size to its max, or take memory_oversubscription out of the policy.'
    return _of_any_job(why_no_max(row)) + fix * was_killed_below_its_max(row.job)


def peak(row: Row) -> str:
    """A job that was killed might have gone on to use more."""
    job, amount = row.job, verdicts.least_peak(row.job)
    if not amount:
        return 'not measured'
    if job['outcome']['died']:
        return f'at least {rounded(amount)}'
    # Otherwise a job that fits would seem to have filled its request.
    near = verdicts.CLOSE * (job['memory']['hard'] or verdicts.reserved(job['memory']) or math.inf)
    return rounded(amount) + (' with page cache' if verdicts.held(job) < near <= amount else '')


def verdict(row: RowFields) -> Verdict:
    return groups.as_shown(row['verdict'], row['peak_doubts'])


def findings(row: Row) -> str:
    """Give all that is not as it should be. It always has the reason for the row's group."""
    fields = row.fields
    found = {
        MEMORY: verdict(fields),
        TIME: fields['time_verdict'],
        'CPUs': fields['cpu_verdict'],
    }
    said = [
        str(judged) if judged in _NAME_THEIR_RESOURCE else f'{noun}: {judged}'
        for noun, judged in found.items()
        if judged is not Verdict.FITS and (noun == MEMORY or judged not in _ONLY_SAID_OF_MEMORY)
    ]
    said += (f'{x}: growing' for x in fields['growing'] if found[x] is not Verdict.GROWING)
    names = [x.name for x in row.groups if not x.verdicts and x is not groups.FINE]
    return '; '.join(names + said) or 'fits'


def time(row: RowFields) -> str:
    least, most, limit = row['elapsed'], row['elapsed_at_most'], row['time_limit']
    if least is None:
        return f'not measured, with a limit of {duration(limit)}' if limit else 'not measured'
    text = duration(least)
    if row['died']:
        text = f'at least {text}'
    elif most is not None and most - least > max(2, least / 10):
        text += f' to {duration(most)}'
    return f'{text} of {duration(limit)}' if limit else text


def advice(row: Row) -> str:
    """Give the new values, as -J takes them."""
    news = row.advice.news_for(row.job)
    told = [f'{change.binding}={change.value}' for change in news.values()]
    told += (
        f'its own {NOUNS[resource]} of {say(resource, step.after)} again'
        for resource, step in row.steps.items()
        if resource not in news and step.after < math.inf
    )
    return ', '.join(told)


def kill(row: Row) -> str:
    fields = row.fields
    if fields['died'] == 'out-of-time':
        limit = f' of {duration(fields["time_limit"])}' if fields['time_limit'] else ''
        return f'{_killer(row)} killed it at its time limit{limit}.'
    limit = f', at its limit of {rounded(fields["hard_limit"])}' if fields['hard_limit'] else ''
    return f'{_killer(row)} killed it for its memory{limit}.' if fields['died'] else ''


def ending(found: NotPassedJson) -> str:
    if found['code']:
        return _of_any_job(f'{found["code"]}: {found["reason"].rstrip(".")}.')
    if found['reason']:
        return f'It was skipped: {found["reason"].rstrip(".")}.'
    if found['cause']:
        return _of_any_job(found['cause'])
    stage = _STAGES.get(found['stage'].partition('_')[0])
    return _RESULTS.get(found['result'], f'It has failed {stage}.' if stage else 'It has failed.')


def _of_any_job(message: str) -> str:
    """Without the job's id, the cases with one cause have one sentence."""
    return re.sub(r'\bjob \d+(\[\])?(\.[\w.-]*\w)?', 'its job', message)


def failure_of(entry: Entry) -> NotPassedJson | None:
    found = entry.fate.ending
    return found if found and found['result'] in FAILURES else None


def leads(entry: Entry) -> list[tuple[str, str]]:
    """Name where a user can look into a failure, each with its text."""
    if not (found := failure_of(entry)):
        return []
    reused = ', which a later run may have used again' if entry.fate.has_run_again else ''
    named = (
        ('Stage folder', found['stage_folder'] and found['stage_folder'] + reused),
        ('Output files', ', '.join(found['output_files'])),
        ('Run it again', found['rerun']),
        ('Also give', rerun_needs(found)),
    )
    return [(name, text) for name, text in named if text]


def rerun_needs(found: NotPassedJson) -> str:
    needs = ' and '.join(found['rerun_needs'])
    return needs and f'the {needs} options of its run'


def differences(row: Row, only_less: bool = False) -> str:
    """Say how the grant differs from the header."""
    found = (verdicts.shortfalls if only_less else verdicts.differences)(row.job)
    named = found and row.job['submit_filter']
    cause = [f'The cluster has a submit filter ({named}).'] if named else []
    return ' '.join([*(f'It {x}.' for x in found), *cause])


def what_is_wrong(entry: Entry) -> str:
    found = _sentences(entry) if isinstance(entry, Row) else _without_job(entry)
    has_passed = entry.fate.has_passed_later and entry.group in _WITHOUT_A_PASS
    later = 'It has passed later.' if has_passed else ''
    return ' '.join(filter(None, (*found, entry.fate.lost, later)))


def _without_job(entry: WithoutJob) -> Iterator[str]:
    if entry.fate.ending:
        yield ending(entry.fate.ending)
    elif entry.group in _NO_RESULT:
        yield _NO_RESULT[entry.group]


def _sentences(row: Row) -> Iterator[str]:
    fields, group, found = row.fields, row.group, row.fate.ending
    cut = '' if found and found['code'] == 'got-less' else differences(row, only_less=True)
    if group is groups.KILLED:
        yield kill(row)
        yield why_no_max(row) if fields['died'] == 'out-of-memory' else ''
        yield cut
        yield 'Its test has passed all the same.' if fields['result'] == 'pass' else ''
    elif not group.verdicts:
        if found:
            yield ending(found)
        elif group in (groups.FAILED, groups.SKIPPED):
            yield _RESULTS.get(fields['result'] or '', 'It has failed.')
        yield from (_NO_RESULT.get(group, ''), cut)
        yield from (_growth(row, resource) for resource in row.advice.growing)
        return
    elif group is not groups.GROWING:
        if verdict(fields) in group.verdicts:
            limit = fields['hard_limit'] or verdicts.reserved(fields['memory'])
            of = f' of {rounded(limit)}' if limit else ''
            yield f'Its peak is {peak(row)}{of}.'
        yield f'It ran for {time(fields)}.' if fields['time_verdict'] in group.verdicts else ''
    yield from (_growth(row, resource) for resource in row.advice.growing)
    yield f'Try {advice(row)}.' if row.advice.news_for(row.job) else ''
    yield no_advice(row)


def _growth(row: Row, resource: Resource) -> str:
    is_time = resource is TIME
    uses = [use for x in row.fields['history'] if (use := x['elapsed'] if is_time else x['peak'])]
    if len(uses) < 2:  # --last has left the earlier runs out.
        return f'Its use of {resource} keeps growing.'
    first, last = (duration(use) if is_time else rounded(use) for use in (uses[0], uses[-1]))
    return f'Its use of {resource} keeps growing: from {first} to {last} in {len(uses)} runs.'


def no_advice(row: Row) -> str:
    return ' '.join(_no_advice_on(row, *found) for found in row.fields['no_advice'].items())


def _no_advice_on(row: Row, resource: Resource, why: str) -> str:
    if row.group is groups.GROWING and why == row.advice.growth_as_reason:
        return f'Its request for {NOUNS[resource]} is not lowered while it grows.'
    is_dropped = any(x.counts_as is resource and x not in row.advice.changes for x in row.steps)
    had = ' any more' if is_dropped else ''
    return f'There is no advice on {NOUNS[resource]}{had}, because {why.rstrip(".")}.'


def moves(found: Json) -> tuple[str, str]:
    return _move(found['peak'], is_time=False), _move(found['elapsed'], is_time=True)


def _move(ends: Json | None, is_time: bool) -> str:
    if not ends:
        return 'not measured twice'
    first, last = (duration(ends[x]) if is_time else rounded(ends[x]) for x in ('first', 'last'))
    trend = 'steady' if not ends['by'] else 'up' if ends['by'] > 0 else 'down'
    return f'{first} to {last}, {trend}'
