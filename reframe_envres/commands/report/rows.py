"""Give one job's figures and verdicts. The text, the JSON and the page all show these."""

from typing import NamedTuple, TypedDict

from ...history import verdicts
from ...history.advice import Advice, Step
from ...history.record import (
    AllocationJson,
    DifferenceJson,
    DoubtsJson,
    NotPassedJson,
    QueueJson,
    RecordedJob,
    TooTightJson,
)
from ...history.verdicts import Verdict
from ...model.advice import spell
from ...model.as_json import MemoryJson, Number, from_number, number
from ...model.resources import HARD_MEMORY, MEMORY, TIME, Resource
from ..advice_text import why_it_got_more
from . import groups
from .groups import Group
from .nights import Night


class RowFields(TypedDict):
    """One job, as the report's JSON has it."""

    test: str
    partition: str
    environ: str
    phase: str
    attempt: int
    group: str
    groups: list[str]  # It is counted in each of these. The first is its group.
    id: str | None
    nodes: list[str]
    memory: MemoryJson
    hard_limit: float | None  # The job was stopped here, or would have been.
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
    code: str | None
    died: str | None
    killed_by: str | None
    not_enforced: str | None
    max_ignored_because: str | None
    allocation: AllocationJson | None
    differences: list[DifferenceJson]
    failure: NotPassedJson | None
    has_passed_later: bool
    lost: str | None
    verdict: Verdict
    suggested: dict[str, str] | None
    no_advice: dict[Resource, str]  # Its verdict calls for advice on these, and this is why not.
    no_advice_because: str | None  # This is the first of those reasons.
    time_limit: Number
    time_verdict: Verdict
    time_suggested: str | None
    cpu_use: float | None
    cpu_verdict: Verdict
    pool: str | None
    held_for: float | None
    run: float
    history: list[Night]


class Fate(NamedTuple):
    """What has become of a case in this night."""

    ending: NotPassedJson | None = None  # It has not passed, and this job or attempt is the cause.
    has_passed_later: bool = False
    has_run_again: bool = False  # A later run of the night has the case too.
    lost: str = ''  # This sentence says how it has shrunk, or that it is missing.


class Row(NamedTuple):
    fields: RowFields
    job: RecordedJob
    groups: list[Group]  # It is counted in these, and shown in the first.
    advice: Advice
    steps: dict[Resource, Step]  # The advice would change the job's request so.
    fate: Fate

    @property
    def group(self) -> Group:
        return self.groups[0]

    @property
    def case(self) -> RecordedJob:
        return self.job

    @property
    def run(self) -> float:
        return self.fields['run']


def row_of(
    job: RecordedJob,
    advice: Advice,
    of_result: Group | None,
    fate: Fate,
    run: float,
    history: list[Night],
) -> Row:
    ending = fate.ending
    news, steps, times = advice.news_for(job), advice.steps_for(job), job['times']
    on_memory, on_time = (groups.verdict_on(x, job, advice, steps) for x in (MEMORY, TIME))
    on_cpus, growing = verdicts.on_cpus(job), [Verdict.GROWING] if advice.growing else []
    shown = groups.as_shown(on_memory, job['peak_doubts'])
    changed, shrunk = (
        groups.CHANGED if verdicts.shortfalls(job) else None,
        groups.SHRUNK if fate.lost else None,
    )
    group, *_ = every = groups.of_job(
        shown, [on_time, on_cpus, *growing], of_result, changed, shrunk
    )
    sizes = (('size', news.get(MEMORY)), ('max', news.get(HARD_MEMORY)))
    suggested = {key: spell(MEMORY, change.amount) for key, change in sizes if change}
    held, left_hold = times['held'], times['submitted'] or times['released']
    no_advice = _why_no_advice(job, advice, group, {MEMORY: on_memory, TIME: on_time})
    fields = RowFields(
        test=job['test'],
        partition=job['partition'],
        environ=job['environ'],
        phase=job['phase'],
        attempt=job['attempt'],
        group=group.key,
        groups=[x.key for x in every],
        id=job['id'],
        nodes=job['nodes'],
        memory=job['memory'],
        hard_limit=verdicts.hard_limit(job),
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
        code=ending['code'] if ending else None,
        died=job['outcome']['died'],
        killed_by=job['outcome']['killed_by'],
        not_enforced=job['not_enforced'],
        max_ignored_because=job['max_ignored_because'],
        allocation=job['allocation'],
        differences=job['differences'],
        failure=ending,
        has_passed_later=fate.has_passed_later,
        lost=fate.lost or None,
        verdict=on_memory,
        suggested=suggested or None,
        no_advice=no_advice,
        no_advice_because=next(iter(no_advice.values()), None),
        time_limit=number(verdicts.time_limit(job)),
        time_verdict=on_time,
        time_suggested=news[TIME].value if TIME in news else None,
        cpu_use=verdicts.cpu_use(job),
        cpu_verdict=on_cpus,
        pool=job['quota']['pool'] if job['quota'] else None,
        held_for=round(max(0, left_hold - held), 1) if held and left_hold else None,
        run=run,
        history=history,
    )
    return Row(fields, job, every, advice, steps, fate)


def _why_no_advice(
    job: RecordedJob, advice: Advice, group: Group, judged: dict[Resource, Verdict]
) -> dict[Resource, str]:
    """Give a reason wherever a verdict calls for another request, and there is no advice."""
    has_news = {resource.counts_as for resource in advice.news_for(job)}
    wanted = [
        resource
        for resource, verdict in judged.items()
        if verdict in group.verdicts or (group is groups.GROWING and resource in advice.growing)
        if group.wants_advice and resource not in has_news
    ]
    if job['is_exempt']:
        return dict.fromkeys(wanted, 'a rule has resize: false')
    reasons = {key.counts_as: why for key, why in reversed(advice.reasons.items())}
    return {resource: reasons.get(resource) or _why_enough(job, resource) for resource in wanted}


def _why_enough(job: RecordedJob, resource: Resource) -> str:
    if resource is MEMORY and was_killed_below_its_max(job):
        return 'no run shows that it needs more than its max'
    return why_it_got_more(job, resource) or 'its runs, taken together, call for no change'


def was_killed_below_its_max(job: RecordedJob) -> bool:
    """The watchdog may have had its doubts by then, and they have not mattered."""
    memory, outcome = job['memory'], job['outcome']
    is_watched = memory['enforced_by'] == 'watchdog' or bool(job['not_enforced'])
    is_killed = (outcome['died'], outcome['killed_by']) == ('out-of-memory', 'scheduler')
    size, most = verdicts.reserved(memory), from_number(memory['max'])
    return is_killed and is_watched and 0 < (size or 0) < (most or 0)
