"""Work out from the runs of each case how much memory and time it should ask for."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..model.advice import ADVISED_KEYS, NOUNS, Asked, first_change, spell
from ..model.as_json import from_number
from ..model.resources import HARD_MEMORY, MEMORY, TIME, Resource
from ..model.selectors import Case, without_generated
from ..model.units import MIB
from . import trends, verdicts
from .record import Record, RecordedJob
from .verdicts import say
from .weighing import Change, Weighing, Wishes

_NEVER_WORKED = 'it failed under advice and passed at its own request, and its use does not say why'
_OUTGROWN = 'it uses too much for its earlier advice, so it gets its own request back'
_NOT_PASSED = ('fail', 'skip', 'xfail', 'xpass')


def case_of(job: RecordedJob) -> Case:
    return Case(without_generated(job['test']), job['partition'], job['environ'], job['phase'])


class Withdrawal(NamedTuple):
    """A case gets no advice for as long as it has this request."""

    request: Asked
    why: str


class Step(NamedTuple):
    before: float  # This is 0 if the job had asked for none.
    after: float


@dataclass
class Advice:
    case: Case
    jobs: list[RecordedJob]  # These have the case's present request. The oldest comes first.
    request: Asked  # This is empty if no record tells it.
    latest: RecordedJob  # This is the first attempt in the case's last run.
    changes: dict[Resource, Change] = field(default_factory=dict)
    # These say why there is no advice, where the user would not expect that.
    reasons: dict[Resource, str] = field(default_factory=dict)
    growing: list[Resource] = field(default_factory=list)
    collapse: trends.Collapse | None = None
    withdrawal: Withdrawal | None = None

    def news_for(self, job: RecordedJob) -> dict[Resource, Change]:
        """Give the changes that this job did not have yet."""
        return {
            resource: change
            for resource, change in self.changes.items()
            if spell(resource, job['advised'].get(change.binding, 0)) != change.value
        }

    def steps_for(self, job: RecordedJob) -> dict[Resource, Step]:
        """Tell how the next request would differ from this job's, if the advice were followed."""
        news, steps = self.news_for(job), {}
        for resource in ADVISED_KEYS:
            change, had = self.changes.get(resource), verdicts.amount_had(job, resource) or 0
            was_advised = bool(trends.advised(job['advised'], resource))
            if change and resource in news:
                is_own = not was_advised and job['attempt'] == 1
                steps[resource] = Step(change.own or 0 if is_own else had, change.amount)
            elif was_advised and not change and resource in self.request:
                steps[resource] = Step(had, self.request[resource])
        return {resource: step for resource, step in steps.items() if step.before != step.after}

    @property
    def nodes(self) -> float:
        job = self.jobs[-1]
        return float(len(job['parts'][0]['nodes']) if job['parts'] else job['request']['nodes'])


def advise(
    records: Sequence[Record],
    wishes: Wishes | None = None,
    withdrawn: Mapping[Case, Withdrawal] | None = None,
) -> list[Advice]:
    """`records` come oldest first. `withdrawn` is what earlier advice has learnt."""
    wishes, withdrawn = wishes or Wishes(), withdrawn or {}
    nights: dict[Case, dict[int, list[RecordedJob]]] = defaultdict(lambda: defaultdict(list))
    node_memory: dict[tuple[str, str], float | None] = {}
    for index, record in enumerate(records):
        node_memory |= {(n['scheduler'], n['name']): n['memory'] for n in record['nodes']}
        for job in record['jobs']:
            nights[case_of(job)][index].append(job)
    first = len(records) - (wishes.last or len(records))
    return [
        _advise_case(case, nights[case], first, wishes, withdrawn.get(case), node_memory)
        for case in sorted(nights)
        if max(nights[case]) >= first
    ]


def _request_of(job: RecordedJob) -> Asked:
    amounts = (job['own_request'] or {}).items()
    return {key: amount for key, stored in amounts if (amount := from_number(stored))}


def _advise_case(
    case: Case,
    nights: Mapping[int, list[RecordedJob]],
    first: int,
    wishes: Wishes,
    withdrawal: Withdrawal | None,
    node_memory: Mapping[tuple[str, str], float | None],
) -> Advice:
    """The records before `first` only tell which advice has failed."""
    latest = (job for jobs in reversed(list(nights.values())) for job in reversed(jobs))
    request = next(filter(None, map(_request_of, latest)), {})

    def is_comparable(job: RecordedJob) -> bool:
        """A test that has been edited to ask for something else is a new test."""
        own = _request_of(job)
        return not own or own == request or not first_change(own, request)

    kept = {index: list(filter(is_comparable, jobs)) for index, jobs in nights.items()}
    every = [job for jobs in kept.values() for job in jobs]
    recent = [jobs for index, jobs in kept.items() if index >= first]
    advice = Advice(
        case, [job for jobs in recent for job in jobs], request, next(filter(None, recent[::-1]))[0]
    )
    wanted = [x for x in ADVISED_KEYS if wishes.only in (None, x.counts_as)]
    if advice.jobs[-1]['is_exempt']:
        return advice

    failures, advice.collapse = trends.failures_of(every), trends.find_collapse(every)
    advice.growing = [x for x in (MEMORY, TIME) if trends.is_growing(recent, x)]
    if withdrawal and not first_change(withdrawal.request, request):
        advice.withdrawal = withdrawal
    elif failures.is_unexplained:
        advice.withdrawal = Withdrawal(request, _NEVER_WORKED)
    elif advice.collapse and advice.collapse.is_confirmed:
        advice.withdrawal = Withdrawal(request, _why_no_cut(advice))

    nodes = ((job['scheduler'], name) for job in advice.jobs for name in job['nodes'])
    largest = max(filter(None, map(node_memory.get, nodes)), default=0) // MIB * MIB
    for resource in wanted:
        most = largest if largest and resource is not TIME else math.inf
        _decide(advice, resource, most, wishes, failures.too_little.get(resource, 0))
    _keep_max_above_size(advice)
    return advice


def _why_no_cut(advice: Advice) -> str:
    if advice.withdrawal:
        return advice.withdrawal.why
    if advice.collapse:
        resource, own, advised, _ = advice.collapse
        return (
            f'its use of {resource} fell from {say(resource, own)} to {say(resource, advised)} '
            'under advice, so it probably sizes itself from its allocation'
        )
    if advice.growing:
        return f'its use of {" and ".join(NOUNS[x] for x in advice.growing)} keeps growing'
    # Under advice, each failure would cost a second job.
    return (
        'its last run did not pass' if advice.jobs[-1]['outcome']['result'] in _NOT_PASSED else ''
    )


def _decide(
    advice: Advice, resource: Resource, node_memory: float, wishes: Wishes, too_little: float
) -> None:
    # We go by the latest job that has ranges, since limits change.
    latest = next((job for job in reversed(advice.jobs) if job['resizing']), advice.jobs[-1])
    allowed, no_cut = (
        (latest['resizing'] or latest['assumed_resizing'])[resource],
        _why_no_cut(advice),
    )
    outcome: Change | str
    if not advice.request:
        outcome = '' if resource is HARD_MEMORY else "no record tells the test's own request"
    elif allowed['key']:
        is_checked = bool(latest['resizing'])
        outcome = Weighing(
            resource, advice.jobs, allowed, is_checked, node_memory, wishes, too_little, no_cut
        ).outcome()
    else:
        outcome = (not no_cut and _as_it_stands(advice, resource)) or allowed['obstacle']
    if isinstance(outcome, Change) and (advice.withdrawal or advice.collapse):
        # A raise is withdrawn too, unless the test has been killed at its own request since.
        own = [job for job in advice.jobs if not job['advised']]
        is_needed = bool(own[-1]['outcome']['died']) if own else True
        outcome = outcome if is_needed else no_cut
    if isinstance(outcome, Change):
        advice.changes[resource] = outcome
    elif outcome or resource in advice.growing:
        advice.reasons[resource] = outcome or no_cut
    elif trends.advised(advice.latest['advised'], resource):
        advice.reasons[resource] = no_cut or _OUTGROWN


def _as_it_stands(advice: Advice, resource: Resource) -> Change | None:
    """Keep the advice that a case had, where no run speaks against it."""
    job = advice.jobs[-1]
    for binding in ADVISED_KEYS[resource]:
        if amount := job['advised'].get(binding):
            remark = 'This is kept as it was, because the last run has no better evidence.'
            has, own = verdicts.amount_had(job, resource) or amount, advice.request.get(resource)
            return Change(binding, spell(resource, amount), has, own, None, (remark,))
    return None


def _keep_max_above_size(advice: Advice) -> None:
    size, hard = advice.changes.get(MEMORY), advice.changes.get(HARD_MEMORY)
    if size and hard and hard.amount < size.amount:
        del advice.changes[HARD_MEMORY]  # The test's own max rises with the size.
