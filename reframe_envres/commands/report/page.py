"""Write the report as one page that needs nothing else."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import jinja2

from ...history import verdicts
from ...history.record import RecordedJob
from ...history.verdicts import rounded
from ...model.advice import NOUNS
from ...model.as_json import Json
from ...model.resources import describe_amount
from ...model.units import MIB, divide_up
from ...schedulers import scheduler_named
from .. import advice_text
from ..origins import describe_origin, overridden_lines, replaced_values
from . import totals, words
from .runs import Night, Row, RowFields, Runs

# All jobs share this many points, which keeps a large run's page small.
SAMPLE_BUDGET, FEWEST_SAMPLES = 60_000, 8
NIGHT_BUDGET, FEWEST_NIGHTS, MOST_NIGHTS = 25_000, 2, 90
POOL_POINTS = 600
_LAST_SECOND = 253402214400  # This is a day before the end of the year 9999.


class Group(NamedTuple):
    name: str
    is_urgent: bool = False
    without_advice: str = ''  # This stands beside a job that needs action, and has no advice.


_SEE_DETAILS = 'its details say why there is no advice'
# Each job is in one of these groups. The most urgent comes first.
GROUPS = (
    Group('killed', True, _SEE_DETAILS),
    Group('close to a limit', True, _SEE_DETAILS),
    Group('growing', True, 'it is not lowered'),
    Group('asked for far too much', False, _SEE_DETAILS),
    Group('left CPUs idle', False, 'only its test can ask for fewer'),
    Group('cannot be judged'),
    Group('fine'),
)
_CLOSE = ('above its limit', 'close to its limit')


def render(runs: Runs) -> str:
    rows = sorted(runs.rows, key=lambda row: GROUPS.index(_group(row)))
    data, run = _Data(runs, rows), runs.latest['run']
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__ or '', 'assets'),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters['size'] = rounded
    environment.policies['json.dumps_kwargs'] = {'separators': (',', ':')}
    counts = Counter(map(_group, rows))
    return environment.get_template('page.html').render(
        started=_date(run['started']),
        length=words.duration(run['updated'] - run['started']),
        records=len(runs.records),
        caveat=words.caveat(run),
        saving=advice_text.summary(runs.advice, len(runs.records))[0],
        has_rules=any(one.changes for one in runs.advice),
        to_change=len({row.advice.case for row in rows if row.advice.news_for(row.job)}),
        groups=[(index, one, counts[one]) for index, one in enumerate(GROUPS) if counts[one]],
        sums=totals.sums([row.job for row in rows]),
        data=data.whole(),
    )


def _date(when: float) -> str:
    return time.strftime('%Y-%m-%d %H:%M UTC', time.gmtime(min(when, _LAST_SECOND)))


def _group(row: Row) -> Group:
    fields, news = row.fields, row.advice.news_for(row.job).values()
    memory, on_time = words.verdict(fields), fields['time_verdict']
    # These stand in the order of GROUPS.
    conditions = (
        fields['died'],
        memory in _CLOSE or on_time in _CLOSE or any(map(advice_text.is_raise, news)),
        fields['growing'],
        news or (memory == 'far too big' and not row.job['advised']),
        fields['cpu_verdict'] == 'mostly idle',
        memory in ('too few samples', 'not measured', 'sizes itself'),
        True,
    )
    return next(group for group, holds in zip(GROUPS, conditions, strict=True) if holds)


def _mib(size: float | None) -> float | None:
    return size and max(1, round(size / MIB))


def _thinned(points: list[list[float]], most: int) -> list[list[float]]:
    """Give at most so many points, and keep the highest of each stretch."""
    stride = max(1, divide_up(len(points), most))
    stretches = (points[start : start + stride] for start in range(0, len(points), stride))
    return [max(stretch, key=lambda point: point[1]) for stretch in stretches]


class _Data:
    """This is what the page's script shows.

    Sizes are MiB. Many texts recur, so each has a number.
    """

    def __init__(self, runs: Runs, rows: list[Row]) -> None:
        self._runs, self._rows, self._texts = runs, rows, dict[str, int]()
        self._fields: dict[str, list[tuple[str, bool]]] = {}
        self._places = {id(row.job): index for index, row in enumerate(rows)}
        self._cases = {one.case: index for index, one in enumerate(runs.advice)}
        changed = [one for one in runs.advice if one.changes]
        self._rules = {one.case: index for index, one in enumerate(changed)}

    def _numbers(self, texts: Iterable[str]) -> list[int]:
        return [self._texts.setdefault(text, len(self._texts)) for text in texts]

    def _packed(self, kind: str, fields: Json) -> list[object]:
        """Give only the values, to keep the page small. The script gets each kind's names once."""
        self._fields[kind] = [(name, isinstance(value, str)) for name, value in fields.items()]
        return [self._numbers([x])[0] if isinstance(x, str) else x for x in fields.values()]

    def whole(self) -> Json:
        runs, pools = self._runs, totals.pools(self._runs.latest)
        shown = (self._pool(pool['name'], pools) for pool in runs.latest['pools'])
        return {
            'groups': [group._asdict() for group in GROUPS],
            'jobs': [self._packed('job', self._job(row)) for row in self._rows],
            'head': advice_text.head_lines(runs.advice, len(runs.records)),
            'rules': [self._numbers(advice_text.rule_lines(a)) for a in runs.advice if a.changes],
            'nodes': [self._packed('node', self._node(x)) for x in totals.nodes(runs.latest)],
            'pools': [pool for pool in shown if pool['resources'] or pool['waits']],
            'texts': list(self._texts),
            'fields': self._fields,
        }

    def _job(self, row: Row) -> Json:
        fields, job, share = row.fields, row.job, len(self._rows)
        samples = _thinned(job['samples'], max(FEWEST_SAMPLES, SAMPLE_BUDGET // share))
        start = job['times']['started'] or (samples[0][0] if samples else 0)
        points = ((max(0, round(when - start, 1)), _mib(size)) for when, size in samples)
        nights = min(MOST_NIGHTS, max(FEWEST_NIGHTS, NIGHT_BUDGET // share))
        history = fields['history'][-nights:] if len(fields['history']) > 1 else []
        return {
            'group': GROUPS.index(_group(row)),
            'case': self._cases[row.advice.case],
            'test': words.test(fields),
            'where': words.where(fields),
            'result': words.result(fields),
            'reserved': words.reserved(fields),
            'peakText': words.peak(fields),
            'time': words.time(fields),
            'verdict': _findings(fields),
            'change': _change(row),
            'soft': _mib(verdicts.reserved(job['memory'])),
            'hard': _mib(job['memory']['hard']),
            'peak': _mib(job['peak']),
            'elapsed': fields['elapsed'] or 0,
            'wait': (fields['held_for'] or 0) + (job['queue']['seconds'] or 0),
            'facts': self._numbers(text for fact in _facts(row) for text in fact),
            'samples': [number for point in points for number in point],
            'directives': self._numbers(text for cells in _directives(job) for text in cells),
            'nights': [self._packed('night', self._night(night)) for night in history],
            'rule': self._rules.get(row.advice.case),
        }

    def _night(self, night: Night) -> Json:
        limit, outcome = night['time_limit'], night['died'] or night['result'] or 'unfinished'
        return {
            'date': _date(night['run']),
            'reserved': _mib(night['reserved']),
            'peak': _mib(night['peak']),
            'limit': limit if isinstance(limit, int | float) else None,
            'elapsed': night['elapsed'] and round(night['elapsed']),
            'outcome': outcome.replace('-', ' '),
        }

    def _node(self, node: totals.BusiestMoment) -> Json:
        fields, started = node.fields, self._runs.latest['run']['started']
        return {
            'name': fields['name'],
            'partitions': ', '.join(fields['partitions']),
            'when': words.duration(fields['busiest_at'] - started),
            **{name: _mib(fields[name]) for name in ('soft', 'hard', 'memory')},
            'isOver': bool(fields['oversubscribed']),
            'stays': [self._packed('stay', self._stay(stay)) for stay in node.stays],
        }

    def _stay(self, stay: totals.Stay) -> Json:
        place, test = self._places.get(id(stay.job)), stay.job['test']
        return {'place': place, 'test': test, 'soft': _mib(stay.soft), 'hard': _mib(stay.hard)}

    def _pool(self, name: str, usage: list[Json]) -> Json:
        latest = {id(job) for job in self._runs.latest['jobs']}
        held = [
            (index, row.fields)
            for index, row in enumerate(self._rows)
            if row.fields['pool'] == name and row.job['times']['held'] and id(row.job) in latest
        ]
        held.sort(key=lambda entry: -(entry[1]['held_for'] or 0))
        return {
            'name': name,
            'resources': [_resource(found) for found in usage if found['pool'] == name],
            'waits': [[index, *self._numbers(_hold(fields))] for index, fields in held],
        }


def _resource(found: Json) -> Json:
    resource, deserved = found['resource'], found['deserved']
    unit = MIB if resource == 'memory' else 1
    text = f'At most {describe_amount(resource, found["peak"])} queued or running'
    if found['borrowed']:
        text += (
            f': it borrowed {describe_amount(resource, found["borrowed"])} beyond the '
            f'{describe_amount(resource, deserved)} that are guaranteed to it, for '
            f'{words.duration(found["borrowed_for"])}.'
        )
    else:
        text += '.' if deserved is None else ', so it borrowed none.'
    return {
        'text': text,
        'unit': resource,
        'has_borrowed': bool(found['borrowed']),
        **{name: found[name] and found[name] / unit for name in ('deserved', 'max')},
        'use': [[when, round(n / unit, 1)] for when, n in _thinned(found['use'], POOL_POINTS)],
    }


def _hold(fields: RowFields) -> tuple[str, str]:
    length = 'to the end' if fields['held_for'] is None else words.duration(fields['held_for'])
    return length, fields['held_because'] or 'the record does not say'


def _findings(fields: RowFields) -> str:
    found = {
        'memory': words.verdict(fields),
        'time': fields['time_verdict'],
        'CPUs': fields['cpu_verdict'],
    }
    said = [
        verdict if noun in verdict else f'{noun}: {verdict}'
        for noun, verdict in found.items()
        if verdict != 'fits' and (noun == 'memory' or verdict not in ('not measured', 'no request'))
    ]
    return '; '.join(said) or 'fits'


def _change(row: Row) -> str:
    news = row.advice.news_for(row.job).values()
    return ', '.join(f'{change.binding}: {change.value}' for change in news)


def _facts(row: Row) -> Iterator[tuple[str, str]]:
    fields, job = row.fields, row.job
    yield 'Soft limit', words.reserved(fields)
    yield 'Hard limit', words.hard_limit(fields)
    if fields['not_enforced']:
        yield '', fields['not_enforced']
    yield 'Peak', words.peak(fields)
    doubts = job['peak_doubts']
    for way, doubt in (('low', doubts['too_low']), ('high', doubts['too_high'])):
        if job['peak'] and doubt:
            yield '', f'It may be too {way}: {doubt}.'
    yield 'Time', words.time(fields)
    if job['cpu_seconds'] is not None:
        text = words.duration(job['cpu_seconds']) + ('' if job['cpu_is_accounted'] else ' or more')
        if fields['cpu_use'] is not None:
            cpus = describe_amount('cpus', verdicts.cpus_of(job) or 0)
            text += f', {fields["cpu_use"]:.0%} of {cpus}'
        yield 'CPU time', text
    if job['times']['held']:
        length, why = _hold(fields)
        yield from (('Held by quota', length), ('', f'Because {why}.'))
    if job['scheduler'] != 'local':
        yield from _queue(job)
    if nodes := job['nodes']:
        more = f' and {len(nodes) - 8} more' if nodes[8:] else ''
        yield 'Nodes', ', '.join(nodes[:8]) + more
    yield 'Job', job['id'] or 'never submitted'
    yield 'Run of', _date(fields['run'])
    if fields['too_tight']:
        yield 'Ran again', words.too_tight(fields)
    for text in job['sums']:
        yield 'Resized', text
    for resource, reason in row.advice.reasons.items():
        yield 'No advice', f'On {NOUNS[resource]}, because {reason}.'


def _queue(job: RecordedJob) -> Iterator[tuple[str, str]]:
    seconds, reasons = job['queue']['seconds'], job['queue']['reasons']
    yield 'In the queue', 'not known' if seconds is None else words.duration(seconds)
    for reason in reasons:
        since = words.duration(reason['since'] - (job['times']['submitted'] or reason['since']))
        yield '', f'After {since}: {reason["meaning"]} ({reason["text"]}).'


def _directives(job: RecordedJob) -> Iterator[tuple[str, str, str]]:
    """Give each line, the layers that it came from, and what else had a say."""
    naming = scheduler_named(job['scheduler']).syntax.naming_options
    for found in (found for found in job['directives'] if found['name'] not in naming):
        notes = [
            *map(str, found['adjustments']),
            *overridden_lines(found, with_values=False),
            *(text for line in found['sources'] for text in replaced_values(line)),
        ]
        sources = dict.fromkeys(describe_origin(x, with_values=False) for x in found['sources'])
        yield found['line'], ' + '.join(sources), '; '.join(notes)
