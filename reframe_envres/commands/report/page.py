"""Write the report as one page that needs nothing else."""

import math
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import jinja2

from ...history import verdicts
from ...history.advice import case_of
from ...history.record import Record, RecordedJob, place_of, system_of
from ...history.rounding import rounded, say
from ...model.as_json import Json
from ...model.resources import describe_amount
from ...model.selectors import Case
from ...model.units import MIB, divide_up
from . import attention, details, hours, maxima, nights, savings, totals, words
from .columns import ON_PAGE
from .groups import GROUPS, MISSING, Group
from .losses import cases_in
from .rows import Row
from .runs import Entry, Runs, WithoutJob, turn_of

# All jobs share this many points, which keeps a large run's page small.
SAMPLE_BUDGET, FEWEST_SAMPLES = 60_000, 8
NIGHT_BUDGET, FEWEST_NIGHTS, MOST_NIGHTS = 25_000, 2, 90
POOL_POINTS = 600

# Only the page's filter has these.
_GOT_MORE = Group('got-more', 'given more, or moved')
_TO_RESIZE = Group('resize', 'to be resized')


def render(runs: Runs) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__ or '', 'assets'),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters['size'] = rounded
    environment.policies['json.dumps_kwargs'] = {'separators': (',', ':')}
    saving = savings.saving(runs)
    data = _Data(runs, saving)
    return environment.get_template('page.html').render(
        title=words.title(runs),
        night=[_run(record, runs) for record in runs.night],
        records=len(runs.records),
        caveats=list(words.caveats(runs)),
        saving=saving.sentence,
        had_advice=any(one.changes for one in saving.advice),
        to_resize=len(data.groups.get(_TO_RESIZE, ())),
        counts={group: len(places) for group, places in data.groups.items()},
        has_no_count=_TO_RESIZE,
        sums=totals.sums(runs.jobs),
        data=data.whole(),
    )


def _run(record: Record, runs: Runs) -> Json:
    run, cases = record['run'], cases_in(record)
    return {
        'started': runs.labels[run['started']].whole,
        'system': system_of(cases[0]['partition']) if cases else '',
        'length': words.duration(run['updated'] - run['started']),
        'cases': len(set(map(place_of, cases))),
    }


def _kills_at(jobs: list[RecordedJob], cause: str) -> list[float]:
    """Give the lowest and the highest figure that the text has for the jobs that were killed so."""
    own = (job for job in jobs if job['outcome']['died'] == cause)
    found = [x['elapsed'] if cause == 'out-of-time' else verdicts.least_peak(x) for x in own]
    known = sorted(filter(None, found))
    return sorted({*known[:1], *known[-1:]})


def _key(*texts: str) -> str:
    """Name a list in an address. The same words have the same name on the next day's page."""
    return f'{zlib.crc32(repr(texts).encode()):x}'


def _mib(size: float | None) -> float | None:
    return size and math.ceil(size / MIB)


def _thinned(points: list[list[float]], most: int) -> list[list[float]]:
    """Give at most so many points, and keep the highest of each stretch."""
    stride = max(1, divide_up(len(points), most))
    stretches = (points[start : start + stride] for start in range(0, len(points), stride))
    return [max(stretch, key=lambda point: point[1]) for stretch in stretches]


class _Figures(NamedTuple):
    """What the page has of a job beside its columns. The defaults are for a case without one."""

    facts: Sequence[int]
    died: str = ''
    hasRequest: bool = False
    soft: float | None = None
    hard: float | None = None
    peak: float | None = None
    elapsed: float | None = None
    wait: int | None = None
    samples: Sequence[float | None] = ()
    directives: Sequence[int] = ()
    nights: Sequence[object] = ()
    doubt: str = ''  # This says why a sample may be above the peak.
    options: str = ''  # ReFrame tries the advice with these.


class _Data:
    """What the page's script shows.

    Sizes are MiB. Many texts recur, so each has a number. A job goes by its place in the list.
    """

    def __init__(self, runs: Runs, saving: savings.Saving) -> None:
        self._runs, self._saving, self._texts = runs, saving, dict[str, int]()
        self._fields: dict[str, list[tuple[str, bool]]] = {}
        self._listed = runs.entries
        self._places = {
            id(one.job if isinstance(one, Row) else one): place
            for place, one in enumerate(self._listed)
        }
        self._by_case = {x.advice.case: self._place(x) for x in reversed(runs.rows)}
        self._kills = defaultdict(list)
        for record in runs.records:
            for job in (job for job in record['jobs'] if job['outcome']['died']):
                self._kills[case_of(job), record['run']['started']].append(job)
        self.groups = self._groups()

    def _place(self, entry: Entry | totals.BusiestMoment) -> int:
        return self._places[id(entry.job if isinstance(entry, Row) else entry)]

    def _groups(self) -> dict[Group, list[int]]:
        """Give one entry for each case that a group counts, so that a count opens as many rows."""

        def last(entries: list[Entry]) -> int:
            run_jobs = [x for x in entries if isinstance(x, Row) and x.job['phase'] == 'run']
            return self._place(max([*run_jobs, *entries], key=turn_of))

        runs = self._runs
        found = {group: list(map(last, own)) for group, own in runs.cases_by_group().items()}
        found[maxima.NO_MAX] = [self._place(x) for item in maxima.items(runs) for x in item.about]
        others = runs.given_more_or_moved
        found[_GOT_MORE] = list({place_of(x.job): self._place(x) for x in others}.values())
        found[_TO_RESIZE] = [self._by_case[x.case] for x in self._saving.to_resize]
        urgent_first = sorted(found, key=lambda group: not group.is_urgent)
        return {group: sorted(found[group]) for group in urgent_first if found[group]}

    def _numbers(self, texts: Iterable[str]) -> list[int]:
        return [self._texts.setdefault(text, len(self._texts)) for text in texts]

    def _packed(self, kind: str, fields: Json) -> list[object]:
        """Give only the values, to keep the page small. The script gets each kind's names once."""
        self._fields[kind] = [(name, isinstance(value, str)) for name, value in fields.items()]
        return [self._numbers([x])[0] if isinstance(x, str) else x for x in fields.values()]

    def whole(self) -> Json:
        runs, nodes = self._runs, totals.nodes(self._runs.night)
        items = maxima.after_the_urgent(runs, nodes)
        return {
            'groups': [{'name': x.name, 'isUrgent': x.is_urgent} for x in GROUPS],
            'counted': {group.key: places for group, places in self.groups.items()},
            'attention': [self._packed('item', self._item(item)) for item in items],
            'leftOut': self._left_out(),
            'jobs': [self._packed('job', self._case(one)) for one in self._listed],
            'earlier': [
                self._numbers((x.case['test'], words.where(x.case), runs.labels[x.run].whole))
                for x in runs.earlier
            ],
            'moves': self._moves(),
            'hours': self._hours(),
            'nodes': [self._packed('node', self._node(node)) for node in nodes],
            'pools': self._pools(),
            'texts': list(self._texts),
            'fields': self._fields,
        }

    def _item(self, item: attention.Item) -> Json:
        is_of_nodes = item.group is attention.OVERSUBSCRIBED
        return {
            'key': _key(item.group.key, item.sentence),
            'name': item.group.name,
            'sentence': item.sentence,
            'places': [] if is_of_nodes else list(map(self._place, item.about)),
        }

    def _left_out(self) -> list[Json]:
        return [
            {
                'sentence': sentence,
                'parts': [
                    self._packed(
                        'part',
                        {
                            'key': _key(resource.value, why),
                            'name': say(resource, amount),
                            'sentence': f'Its {resource} stays, because {why}.'
                            if cases
                            else f'It is left out, because {why}.',
                            'places': [self._by_case[case] for case in cases],
                        },
                    )
                    for why, amount, cases in parts
                ],
            }
            for resource, sentence, parts in self._saving.rests()
        ]

    def _case(self, one: Row | WithoutJob) -> Json:
        if isinstance(one, Row):
            texts, figures = {x.key: x.of_job(one) for x in ON_PAGE}, self._figures(one)
        else:
            run = 'Last run' if one.group is MISSING else 'Run of', self._runs.labels[one.run].whole
            facts = ('Result', words.what_is_wrong(one), 'Job', 'none', *run)
            texts = {x.key: x.without_job(one) for x in ON_PAGE}
            figures = _Figures(self._numbers(facts))
        leads = []
        if failure := words.failure_of(one):
            needs = words.rerun_needs(failure)
            leads = [failure['rerun'], needs, failure['stage_folder'], *failure['output_files']]
        return {
            'group': GROUPS.index(one.group),
            'name': words.case({'phase': 'run', **one.case}),
            'turn': '{:.1f}-{}'.format(*turn_of(one)),
            'leads': self._numbers(leads),
            'hasRunAgain': int(one.fate.has_run_again),
            **texts,
            **figures._asdict(),
        }

    def _figures(self, row: Row) -> _Figures:
        fields, job, share = row.fields, row.job, len(self._listed)
        samples = _thinned(job['samples'], max(FEWEST_SAMPLES, SAMPLE_BUDGET // share))
        start = job['times']['started'] or (samples[0][0] if samples else 0)
        points = ((max(0, round(when - start, 1)), _mib(size)) for when, size in samples)
        most_nights = min(MOST_NIGHTS, max(FEWEST_NIGHTS, NIGHT_BUDGET // share))
        history = fields['history'][-most_nights:] if len(fields['history']) > 1 else []
        waits = [x for x in (fields['held_for'], job['queue']['seconds']) if x is not None]
        facts = details.facts(row, self._runs.labels[fields['run']].whole)
        # -J is for a test's run job.
        news = row.advice.changes.values() if row.steps and job['phase'] == 'run' else ()
        return _Figures(
            facts=self._numbers(text for fact in facts for text in fact),
            died=fields['died'] or '',
            hasRequest=bool(job['memory']['size'] or job['memory'].get('size_at_most')),
            soft=_mib(verdicts.reserved(job['memory'])),
            hard=_mib(fields['hard_limit']),
            peak=_mib(verdicts.least_peak(job)),
            elapsed=fields['elapsed'] or 0,
            wait=round(sum(waits)) if waits else None,
            samples=[number for point in points for number in point],
            directives=self._numbers(x for cells in details.directives(job) for x in cells),
            nights=[self._packed('night', self._night(row.advice.case, x)) for x in history],
            doubt=job['peak_doubts']['too_high'] or '',
            options=' '.join(f'-J {x.binding}={x.value}' for x in news),
        )

    def _night(self, case: Case, night: nights.Night) -> Json:
        # A night's own figures are the highest of its attempts, so they cannot place a kill.
        killed = self._kills.get((case, night['run']), [])
        for_memory, for_time = (_kills_at(killed, x) for x in ('out-of-memory', 'out-of-time'))
        limit, outcome = night['time_limit'], night['died'] or night['result'] or 'unfinished'
        at = [*map(rounded, for_memory), *map(words.duration, for_time)]
        outcome = outcome.replace('-', ' ') + (f' at {" and ".join(at)}' if at else '')
        outcome += ', then pass' if night['died'] and night['result'] == 'pass' else ''
        label = self._runs.labels[night['run']]
        return {
            'date': label.whole,
            'short': label.short,
            'reserved': _mib(night['reserved']),
            'peak': _mib(night['peak']),
            'limit': limit if isinstance(limit, int | float) else None,
            'elapsed': night['elapsed'] and round(night['elapsed']),
            'outcome': outcome,
            'kills': [list(map(_mib, for_memory)), for_time] if killed else 0,
            'died': night['died'] or '',
            'hasPassed': int(night['result'] == 'pass'),
        }

    def _moves(self) -> list[list[int]]:
        places = self._by_case
        return [
            [places[case], *self._numbers(words.moves(move))]
            for move in nights.moves(self._runs.history)
            if (case := Case(*(move[name] for name in Case._fields))) in places
        ]

    def _hours(self) -> list[Json]:
        """Give those of the night, and those of all records if there are more."""
        runs = self._runs
        spans = {'This night': runs.night} if runs.night else {}
        if len(runs.records) > len(runs.night):
            spans[f'All {len(runs.records)} record(s)'] = runs.records
        return [{'title': title, **self._taken(records)} for title, records in spans.items()]

    def _taken(self, records: list[Record]) -> Json:
        used = hours.hours(records)
        runs = [{**x, 'name': self._runs.labels[x['run']].whole} for x in reversed(used['by_run'])]
        tables = {'Partition': used['by_partition'], 'Test': used['by_test']}
        tables |= {'Run': runs} if runs[1:] else {}
        return {
            'whole': words.taken(used),
            'unknown': used['not_measured'],
            'tables': {
                title: [self._numbers((one['name'], *words.taken(one))) for one in own]
                for title, own in tables.items()
            },
        }

    def _node(self, node: totals.BusiestMoment) -> Json:
        fields = node.fields
        return {
            'name': fields['name'],
            'system': fields['system'],
            'partitions': ', '.join(fields['partitions']),
            'when': round(fields['busiest_at']),
            **{name: _mib(fields[name]) for name in ('soft', 'hard', 'memory')},
            'isOver': bool(fields['oversubscribed']),
            'stays': [self._packed('stay', self._stay(stay)) for stay in node.stays],
        }

    def _stay(self, stay: totals.Stay) -> Json:
        place, test = self._places.get(id(stay.job)), stay.job['test']
        return {'place': place, 'test': test, 'counts': _mib(stay.hard)}

    def _pools(self) -> list[Json]:
        resources, waits = defaultdict(list), defaultdict(list)
        for found in totals.pools(self._runs.night):
            resources[found['system'], found['pool']].append(_resource(found))
        held = (x for x in self._runs.rows if x.job['times']['held'] and x.fields['pool'])
        for row in sorted(held, key=lambda row: -(row.fields['held_for'] or 0)):
            wait = [self._places[id(row.job)], *self._numbers(details.hold(row.fields))]
            waits[system_of(row.job['partition']), row.fields['pool']].append(wait)
        return [
            {'system': key[0], 'name': key[1], 'resources': resources[key], 'waits': waits[key]}
            for key in dict.fromkeys([*resources, *waits])
        ]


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
        'started': round(found['started']),
        'has_borrowed': bool(found['borrowed']),
        **{name: found[name] and found[name] / unit for name in ('deserved', 'max')},
        'use': [[when, round(n / unit, 1)] for when, n in _thinned(found['use'], POOL_POINTS)],
    }
