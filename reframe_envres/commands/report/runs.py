"""One or more records: each case as it last ran, judged, with its history."""

from collections import defaultdict
from typing import NamedTuple

from ...history import verdicts
from ...history.advice import MAX, MEMORY, TIME, Advice, Case, advise
from ...model.as_json import Json, number


class Row(NamedTuple):
    fields: Json  # as the JSON has them
    job: Json
    advice: Advice


class Runs:
    def __init__(self, records: list[Json]) -> None:
        """`records` come oldest first."""
        self.records, self.advice = records, advise(records)
        nights: dict[Case, dict[int, list[Json]]] = defaultdict(lambda: defaultdict(list))
        for index, record in enumerate(records):
            for job in record['jobs']:
                nights[Case.of(job)][index].append(job)
        history = {
            case: [_night(records[index], jobs) for index, jobs in own.items()]
            for case, own in nights.items()
        }
        advice = {one.case: one for one in self.advice}
        judged = [
            (verdicts.on_memory(job), job, case, record['run']['started'])
            for index, record in enumerate(records)
            for job in record['jobs']
            if index == max(nights[case := Case.of(job)])
        ]
        judged.sort(key=lambda entry: (verdicts.VERDICTS.index(entry[0][0]), -entry[0][1]))
        self.rows = [
            Row(
                _fields(job, verdict, hint, advice[case]) | {'run': run, 'history': history[case]},
                job,
                advice[case],
            )
            for (verdict, _, hint), job, case, run in judged
        ]
        self.latest = _together(records)


def _together(records: list[Json]) -> Json:
    """The last run, with those beside it, as they may have shared nodes and pools."""
    last = records[-1]
    beside = [r for r in records if r['run']['updated'] > last['run']['started'] or r is last]
    span = {
        'started': min(record['run']['started'] for record in beside),
        'updated': max(record['run']['updated'] for record in beside),
    }
    return {
        'run': last['run'] | span,
        'pools': list({pool['name']: pool for r in beside for pool in r['pools']}.values()),
        'nodes': [node for record in beside for node in record['nodes']],
        'jobs': [job for record in beside for job in record['jobs']],
    }


def _night(record: Json, jobs: list[Json]) -> Json:
    """The request is that of its first attempt, and the use the highest of any."""
    first = jobs[0]
    return {
        'run': record['run']['started'],
        'reserved': verdicts.reserved(first['memory']),
        'peak': max(job['peak'] or 0 for job in jobs) or None,
        'time_limit': first['request']['seconds'],
        'elapsed': max(
            (job['elapsed'] for job in jobs if job['elapsed'] is not None), default=None
        ),
        'died': next(filter(None, (job['outcome']['died'] for job in jobs)), None),
        'result': jobs[-1]['outcome']['result'],
    }


def _fields(job: Json, verdict: str, hint: Json | None, advice: Advice) -> Json:
    news, times = advice.news_for(job), job['times']
    if 'resizing' in job:  # else the report stays as its release gave it
        sizes = (('size', news.get(MEMORY)), ('max', news.get(MAX)))
        hint = {
            key: verdicts.spell_memory(change.amount) for key, change in sizes if change
        } or None
    left_hold = times['submitted'] or times['released']
    names = (
        *('test', 'partition', 'environ', 'phase', 'attempt', 'id', 'nodes', 'memory', 'peak'),
        *('peak_doubts', 'elapsed', 'elapsed_at_most', 'cpu_seconds', 'queue', 'held_because'),
    )
    return {
        **{name: job[name] for name in names},
        **job['outcome'],
        'not_enforced': job.get('not_enforced'),
        'allocation': job.get('allocation'),
        'verdict': verdict,
        'suggested': hint,
        'time_limit': number(verdicts.time_limit(job)),
        'time_verdict': verdicts.on_time(job),
        'time_suggested': news[TIME].value if TIME in news else None,
        'cpu_use': verdicts.cpu_use(job),
        'cpu_verdict': verdicts.on_cpus(job),
        'pool': job['quota'] and job['quota']['pool'],
        'held_for': round(max(0, left_hold - times['held']), 1)
        if times['held'] and left_hold
        else None,
    }
