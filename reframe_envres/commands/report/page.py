"""Write the report as one page that needs nothing else."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import jinja2

from ...history import verdicts
from ...history.record import system_of
from ...history.rounding import rounded
from ...model.as_json import Json
from ...model.resources import describe_amount
from ...model.selectors import Case
from ...model.units import MIB, divide_up
from .. import advice_text
from . import attention, details, hours, nights, totals, words
from .columns import ON_PAGE
from .groups import GROUPS
from .rows import Row
from .runs import Runs, WithoutJob

# All jobs share this many points, which keeps a large run's page small.
SAMPLE_BUDGET, FEWEST_SAMPLES = 60_000, 8
NIGHT_BUDGET, FEWEST_NIGHTS, MOST_NIGHTS = 25_000, 2, 90
POOL_POINTS = 600


def render(runs: Runs) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__ or '', 'assets'),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters['size'] = rounded
    environment.policies['json.dumps_kwargs'] = {'separators': (',', ':')}
    return environment.get_template('page.html').render(
        title=words.title(runs),
        length=words.duration(sum(x['run']['updated'] - x['run']['started'] for x in runs.night)),
        records=len(runs.records),
        caveats=list(words.caveats(runs)),
        saving=advice_text.summary(runs.advice, len(runs.records))[0],
        has_rules=any(one.changes for one in runs.advice),
        to_change=sum(bool(one.steps_for(one.latest)) for one in runs.advice),
        counts=attention.counts(runs),
        sums=totals.sums(runs.jobs),
        data=_Data(runs).whole(),
    )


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
    rule: int | None = None


class _Data:
    """What the page's script shows.

    Sizes are MiB. Many texts recur, so each has a number. A job goes by its place in the list.
    """

    def __init__(self, runs: Runs) -> None:
        self._runs, self._texts = runs, dict[str, int]()
        self._fields: dict[str, list[tuple[str, bool]]] = {}
        self._listed = runs.entries
        self._places = {
            id(one.job if isinstance(one, Row) else one): place
            for place, one in enumerate(self._listed)
        }
        changed = [one for one in runs.advice if one.changes]
        self._rules = {one.case: index for index, one in enumerate(changed)}

    def _numbers(self, texts: Iterable[str]) -> list[int]:
        return [self._texts.setdefault(text, len(self._texts)) for text in texts]

    def _packed(self, kind: str, fields: Json) -> list[object]:
        """Give only the values, to keep the page small. The script gets each kind's names once."""
        self._fields[kind] = [(name, isinstance(value, str)) for name, value in fields.items()]
        return [self._numbers([x])[0] if isinstance(x, str) else x for x in fields.values()]

    def whole(self) -> Json:
        runs, nodes = self._runs, totals.nodes(self._runs.night)
        return {
            'groups': [{'key': x.key, 'name': x.name, 'isUrgent': x.is_urgent} for x in GROUPS],
            'attention': [
                self._packed('item', self._item(x)) for x in attention.items(runs, nodes)
            ],
            'jobs': [self._packed('job', self._case(one)) for one in self._listed],
            'head': advice_text.head_lines(runs.advice, len(runs.records)),
            'rules': [self._numbers(advice_text.rule_lines(a)) for a in runs.advice if a.changes],
            'moves': self._moves(),
            'hours': self._hours(),
            'nodes': [self._packed('node', self._node(node)) for node in nodes],
            'pools': self._pools(),
            'texts': list(self._texts),
            'fields': self._fields,
        }

    def _item(self, item: attention.Item) -> Json:
        nodes = [x.fields['name'] for x in item.about if isinstance(x, totals.BusiestMoment)]
        jobs = () if nodes else (x.job if isinstance(x, Row) else x for x in item.about)
        return {
            'key': item.group.key,
            'name': item.group.name,
            'sentence': item.sentence,
            'places': [self._places[id(job)] for job in jobs],
            'nodes': nodes,
        }

    def _case(self, one: Row | WithoutJob) -> Json:
        if isinstance(one, Row):
            texts, figures = {x.key: x.of_job(one) for x in ON_PAGE}, self._figures(one)
        else:
            run = self._runs.labels[one.run].whole
            leads = (text for lead in words.leads(one) for text in lead)
            facts = ('Result', words.what_is_wrong(one), *leads, 'Job', 'none', 'Run of', run)
            texts = {x.key: x.without_job(one) for x in ON_PAGE}
            figures = _Figures(self._numbers(facts))
        return {'group': GROUPS.index(one.group), **texts, **figures._asdict()}

    def _figures(self, row: Row) -> _Figures:
        fields, job, share = row.fields, row.job, len(self._listed)
        samples = _thinned(job['samples'], max(FEWEST_SAMPLES, SAMPLE_BUDGET // share))
        start = job['times']['started'] or (samples[0][0] if samples else 0)
        points = ((max(0, round(when - start, 1)), _mib(size)) for when, size in samples)
        most_nights = min(MOST_NIGHTS, max(FEWEST_NIGHTS, NIGHT_BUDGET // share))
        history = fields['history'][-most_nights:] if len(fields['history']) > 1 else []
        waits = [x for x in (fields['held_for'], job['queue']['seconds']) if x is not None]
        facts = details.facts(row, self._runs.labels[fields['run']].whole)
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
            nights=[self._packed('night', self._night(night)) for night in history],
            rule=self._rules.get(row.advice.case),
        )

    def _night(self, night: nights.Night) -> Json:
        limit, outcome = night['time_limit'], night['died'] or night['result'] or 'unfinished'
        outcome += ', then pass' if night['died'] and night['result'] == 'pass' else ''
        label = self._runs.labels[night['run']]
        return {
            'date': label.whole,
            'short': label.short,
            'reserved': _mib(night['reserved']),
            'peak': _mib(night['peak']),
            'limit': limit if isinstance(limit, int | float) else None,
            'elapsed': night['elapsed'] and round(night['elapsed']),
            'outcome': outcome.replace('-', ' '),
            'died': night['died'] or '',
            'hasPassed': int(night['result'] == 'pass'),
        }

    def _moves(self) -> list[list[int]]:
        rows = (row for row in reversed(self._listed) if isinstance(row, Row))
        places = {row.advice.case: self._places[id(row.job)] for row in rows}
        return [
            [places[case], *self._numbers(words.moves(move))]
            for move in nights.moves(self._runs.history)
            if (case := Case(*(move[name] for name in Case._fields))) in places
        ]

    def _hours(self) -> Json:
        used = hours.hours(self._runs.records)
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
        fields, started = node.fields, self._runs.night[0]['run']['started']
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
            {'name': key[1], 'resources': resources[key], 'waits': waits[key]}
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
        'has_borrowed': bool(found['borrowed']),
        **{name: found[name] and found[name] / unit for name in ('deserved', 'max')},
        'use': [[when, round(n / unit, 1)] for when, n in _thinned(found['use'], POOL_POINTS)],
    }
