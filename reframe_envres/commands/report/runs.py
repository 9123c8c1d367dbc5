"""Read one or more records as each case's last run, with its verdict and its history."""

from collections import defaultdict
from typing import NamedTuple, TypedDict

from ...history import verdicts
from ...history.advice import Advice, advise, case_of
from ...history.record import (
    AllocationJson,
    DoubtsJson,
    QueueJson,
    Record,
    RecordedJob,
    TooTightJson,
)
from ...history.weighing import Wishes
from ...model.as_json import MemoryJson, Number, number
from ...model.resources import HARD_MEMORY, MEMORY, TIME
from ...model.selectors import Case


class Night(TypedDict):
    """This is one case in one record."""

    run: float
    reserved: float | None
    peak: float | None
    time_limit: Number
    elapsed: float | None
    died: str | None
    result: str | None


class RowFields(TypedDict):
    """One job, as the report's JSON has it."""

    test: str
    partition: str
    environ: str
    phase: str
    attempt: int
    id: str | None
    nodes: list[str]
    memory: MemoryJson
    peak: float | None
    peak_doubts: DoubtsJson
    needs_more_than: float | None  # It was killed at this much of what it has lacked.
    growing: list[str]
    too_tight: TooTightJson | None
    elapsed: float | None
    elapsed_at_most: float | None
    cpu_seconds: float | None
    queue: QueueJson
    held_because: str | None
    result: str | None
    died: str | None
    not_enforced: str | None
    allocation: AllocationJson | None
    verdict: str
    suggested: dict[str, str] | None
    time_limit: Number
    time_verdict: str
    time_suggested: str | None
    cpu_use: float | None
    cpu_verdict: str
    pool: str | None
    held_for: float | None
    run: float
    history: list[Night]


class Row(NamedTuple):
    fields: RowFields  # The JSON has them in this form.
    job: RecordedJob
    advice: Advice


class Runs:
    def __init__(self, records: list[Record], last: int | None = None) -> None:
        """`records` come oldest first."""
        self.advice = advise(records, Wishes(last=last))
        self.records = records = records[-last:] if last else records
        nights: dict[Case, dict[int, list[RecordedJob]]] = defaultdict(lambda: defaultdict(list))
        for index, record in enumerate(records):
            for job in record['jobs']:
                nights[case_of(job)][index].append(job)
        history = {
            case: [_night(records[index], jobs) for index, jobs in own.items()]
            for case, own in nights.items()
        }
        advice = {one.case: one for one in self.advice}
        judged = [
            (_on_memory(job, advice[case_of(job)]), job, case_of(job), record['run']['started'])
            for index, record in enumerate(records)
            for job in record['jobs']
            if index == max(nights[case_of(job)])
        ]
        judged.sort(key=lambda entry: (verdicts.VERDICTS.index(entry[0][0]), -entry[0][1]))
        self.rows = [
            Row(
                _fields(job, verdict, advice[case], run, history[case]),
                job,
                advice[case],
            )
            for (verdict, _), job, case, run in judged
        ]
        self.latest = _together(records)


def _on_memory(job: RecordedJob, advice: Advice) -> tuple[str, float]:
    """One job may look fine or wasteful, where all runs of its case show something else."""
    verdict, weight = verdicts.on_memory(job)
    if verdict in ('fits', 'far too big') and advice.collapse:
        verdict = 'sizes itself'
    elif verdict in ('fits', 'far too big') and MEMORY in advice.growing:
        verdict = 'growing'
    return verdict, weight


def _together(records: list[Record]) -> Record:
    """Join the last run with those that ran beside it, since they may share nodes and pools."""
    last = records[-1]
    beside = [r for r in records if r['run']['updated'] > last['run']['started'] or r is last]
    started = min(record['run']['started'] for record in beside)
    updated = max(record['run']['updated'] for record in beside)
    return {
        'run': {**last['run'], 'started': started, 'updated': updated},
        'pools': list({pool['name']: pool for r in beside for pool in r['pools']}.values()),
        'nodes': [node for record in beside for node in record['nodes']],
        'jobs': [job for record in beside for job in record['jobs']],
    }


def _night(record: Record, jobs: list[RecordedJob]) -> Night:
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


def _fields(
    job: RecordedJob, verdict: str, advice: Advice, run: float, history: list[Night]
) -> RowFields:
    news, times, suggested = advice.news_for(job), job['times'], job['own_suggestion']
    if suggested is None:
        sizes = (('size', news.get(MEMORY)), ('max', news.get(HARD_MEMORY)))
        suggested = {key: verdicts.spell_memory(change.amount) for key, change in sizes if change}
    held, left_hold = times['held'], times['submitted'] or times['released']
    on_time, is_slowing = verdicts.on_time(job), TIME in advice.growing
    return RowFields(
        test=job['test'],
        partition=job['partition'],
        environ=job['environ'],
        phase=job['phase'],
        attempt=job['attempt'],
        id=job['id'],
        nodes=job['nodes'],
        memory=job['memory'],
        peak=job['peak'],
        peak_doubts=job['peak_doubts'],
        needs_more_than=verdicts.amount_at_kill(job) or None if job['outcome']['died'] else None,
        growing=list(map(str, advice.growing)),
        too_tight=job['too_tight'],
        elapsed=job['elapsed'],
        elapsed_at_most=job['elapsed_at_most'],
        cpu_seconds=job['cpu_seconds'],
        queue=job['queue'],
        held_because=job['held_because'],
        result=job['outcome']['result'],
        died=job['outcome']['died'],
        not_enforced=job['not_enforced'],
        allocation=job['allocation'],
        verdict=verdict,
        suggested=suggested or None,
        time_limit=number(verdicts.time_limit(job)),
        time_verdict='growing' if is_slowing and on_time in ('fits', 'far too long') else on_time,
        time_suggested=news[TIME].value if TIME in news else None,
        cpu_use=verdicts.cpu_use(job),
        cpu_verdict=verdicts.on_cpus(job),
        pool=job['quota']['pool'] if job['quota'] else None,
        held_for=round(max(0, left_hold - held), 1) if held and left_hold else None,
        run=run,
        history=history,
    )
