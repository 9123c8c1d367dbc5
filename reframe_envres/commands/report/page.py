"""Write the report as one page that needs nothing else."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator

import jinja2

from ...history import verdicts
from ...history.record import RecordedJob
from ...history.verdicts import rounded
from ...model.as_json import Json, LineJson
from ...model.resources import describe_amount
from ...model.units import MIB, divide_up
from ...schedulers import scheduler_named
from .. import suggest
from . import totals, words
from .runs import Night, Row, RowFields, Runs

# All jobs share this many points, which keeps a large run's page small.
SAMPLE_BUDGET, FEWEST_SAMPLES = 60_000, 8
NIGHT_BUDGET, FEWEST_NIGHTS, MOST_NIGHTS = 25_000, 2, 90
POOL_POINTS = 600
_LAST_SECOND = 253402214400  # This is a day before the end of the year 9999.

# Each job is in one of these groups. The most urgent comes first.
GROUPS = (
    *('died', 'close to a limit', 'asked for far too much'),
    *('left CPUs idle', 'cannot be judged', 'fine'),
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
        saving=suggest.summary(runs.advice, len(runs.records))[0],
        has_rules=any(one.changes for one in runs.advice),
        to_change=len({row.advice.case for row in rows if row.advice.news_for(row.job)}),
        groups=[(index, name, counts[name]) for index, name in enumerate(GROUPS) if counts[name]],
        sums=totals.sums([row.job for row in rows]),
        data=data.whole(),
    )


def _date(when: float) -> str:
    return time.strftime('%Y-%m-%d %H:%M UTC', time.gmtime(min(when, _LAST_SECOND)))


def _group(row: Row) -> str:
    fields, news = row.fields, row.advice.news_for(row.job).values()
    memory, on_time = words.verdict(fields), fields['time_verdict']
    # These stand in the order of GROUPS.
    conditions = (
        fields['died'],
        memory in _CLOSE or on_time in _CLOSE or any(map(suggest.is_raise, news)),
        news or (memory == 'far too big' and not row.job['advised']),
        fields['cpu_verdict'] == 'mostly idle',
        memory in ('thin evidence', 'not measured'),
        True,
    )
    return next(name for name, holds in zip(GROUPS, conditions, strict=True) if holds)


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
        self._places = {id(row.job): index for index, row in enumerate(rows)}
        self._nights = {record['run']['started']: i for i, record in enumerate(runs.records)}
        self._cases = {one.case: index for index, one in enumerate(runs.advice)}
        changed = [one for one in runs.advice if one.changes]
        self._rules = {one.case: index for index, one in enumerate(changed)}

    def _numbers(self, texts: Iterable[str]) -> list[int]:
        return [self._texts.setdefault(text, len(self._texts)) for text in texts]

    def whole(self) -> Json:
        runs, pools = self._runs, totals.pools(self._runs.latest)
        shown = (self._pool(pool['name'], pools) for pool in runs.latest['pools'])
        return {
            'jobs': list(map(self._job, self._rows)),
            'head': suggest.head_lines(runs.advice, len(runs.records)),
            'rules': [self._numbers(suggest.rule_lines(a)) for a in runs.advice if a.changes],
            'nights': [_date(record['run']['started']) for record in runs.records],
            'nodes': list(map(self._node, totals.nodes(runs.latest))),
            'pools': [pool for pool in shown if pool['resources'] or pool['waits']],
            'texts': list(self._texts),
        }

    def _job(self, row: Row) -> list[object]:
        fields, job, share = row.fields, row.job, len(self._rows)
        samples = _thinned(job['samples'], max(FEWEST_SAMPLES, SAMPLE_BUDGET // share))
        start = job['times']['started'] or (samples[0][0] if samples else 0)
        nights = min(MOST_NIGHTS, max(FEWEST_NIGHTS, NIGHT_BUDGET // share))
        history = fields['history'][-nights:] if len(fields['history']) > 1 else []
        cells = (words.test, words.where, words.result, words.reserved, words.peak, words.time)
        return [
            [GROUPS.index(_group(row)), self._cases[row.advice.case]],
            self._numbers((*(cell(fields) for cell in cells), _findings(fields), _change(row))),
            [*map(_mib, (verdicts.reserved(job['memory']), job['memory']['hard'], job['peak']))],
            [fields['elapsed'] or 0, (fields['held_for'] or 0) + (job['queue']['seconds'] or 0)],
            self._numbers(text for fact in _facts(row) for text in fact),
            [n for when, size in samples for n in (max(0, round(when - start, 1)), _mib(size))],
            self._numbers(text for cells in _directives(job) for text in cells),
            list(map(self._night, history)),
            self._rules.get(row.advice.case),
        ]

    def _night(self, night: Night) -> list[object]:
        limit, outcome = night['time_limit'], night['died'] or night['result'] or 'unfinished'
        return [
            self._nights[night['run']],
            *map(_mib, (night['reserved'], night['peak'])),
            limit if isinstance(limit, int | float) else None,
            night['elapsed'] and round(night['elapsed']),
            *self._numbers([outcome.replace('-', ' ')]),
        ]

    def _node(self, node: totals.Node) -> list[object]:
        fields, started = node.fields, self._runs.latest['run']['started']
        about = (', '.join(fields['partitions']), words.duration(fields['busiest_at'] - started))
        return [
            self._numbers((fields['name'], *about)),
            [*map(_mib, (fields['soft'], fields['hard'], fields['memory']))],
            bool(fields['oversubscribed']),
            [
                [
                    self._places.get(id(stay.job)),
                    *self._numbers([stay.job['test']]),
                    *map(_mib, (stay.soft, stay.hard)),
                ]
                for stay in node.stays
            ],
        ]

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
    text = f'At most {describe_amount(resource, found["peak"])} in flight'
    if found['borrowed']:
        text += (
            f': it borrowed {describe_amount(resource, found["borrowed"])} beyond the '
            f'{describe_amount(resource, deserved)} that it deserves, for '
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
    for text in job['sums']:
        yield 'Resized', text
    for resource, reason in row.advice.reasons.items():
        yield 'No advice', f'On {suggest.NOUNS[resource]}, as {reason}.'


def _queue(job: RecordedJob) -> Iterator[tuple[str, str]]:
    seconds, reasons = job['queue']['seconds'], job['queue']['reasons']
    yield 'In the queue', 'not known' if seconds is None else words.duration(seconds)
    for reason in reasons:
        since = words.duration(reason['since'] - (job['times']['submitted'] or reason['since']))
        yield '', f'After {since}: {reason["meaning"]} ({reason["text"]}).'


def _source(line: LineJson) -> str:
    details = [str(line[key]) for key in ('resource', 'rule') if line.get(key)]
    return f'{line["layer"]} ({"; ".join(details)})' if details else str(line['layer'])


def _directives(job: RecordedJob) -> Iterator[tuple[str, str, str]]:
    """Give each line, the layers that it came from, and what else had a say."""
    naming = scheduler_named(job['scheduler']).syntax.naming_options
    for found in (found for found in job['directives'] if found['name'] not in naming):
        notes = [
            *map(str, found['adjustments']),
            *(f'overrides {line["text"]} from {_source(line)}' for line in found['overrides']),
            *(
                f'overrides {value["key"]}={value["value"]} from {value["layer"]}'
                for line in found['sources']
                for value in line.get('replaced_values', ())
            ),
        ]
        sources = dict.fromkeys(map(_source, found['sources']))
        yield found['line'], ' + '.join(sources), '; '.join(notes)
