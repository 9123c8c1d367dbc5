"""Work out from the runs of each case how much memory and time it should ask for."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from ..model.advice import ADVISED_KEYS, NOUNS, Asked, first_change, spell
from ..model.as_json import from_number
from ..model.resources import HARD_MEMORY, MEMORY, TIME, Resource
from ..model.selectors import Case, without_generated
from ..model.units import MIB
from . import trends, verdicts
from .cautions import REASONS
from .record import Caution, Record, RecordedJob, node_memory, system_of
from .rounding import say
from .trends import Blame
from .weighing import Change, Weighing, Wishes

_WITHDRAWN = 'it failed under advice and passed at its own request, and no kill explains that'
_TAKEN_BACK = 'it has failed under advice, so it runs at its own request next'
_OUTGROWN = 'it uses too much for its earlier advice, so it gets its own request back'
_RESERVES_MAX = 'The job has to reserve its max on this cluster, so both are the same.'
_SMALL_PART = 0.1  # A test that logs performance is lowered only if it uses less of its request.


def case_of(job: RecordedJob) -> Case:
    return Case(without_generated(job['test']), job['partition'], job['environ'], job['phase'])


def jobs_by_case(records: Sequence[Record]) -> dict[Case, dict[int, list[RecordedJob]]]:
    """Give each case's jobs, by the index of their record."""
    found: dict[Case, dict[int, list[RecordedJob]]] = defaultdict(lambda: defaultdict(list))
    for index, record in enumerate(records):
        for job in record['jobs']:
            found[case_of(job)][index].append(job)
    return dict(found)


class Withdrawal(NamedTuple):
    """A case's request is not lowered for as long as it stays the same."""

    request: Asked
    why: str
    is_final: bool = True  # Otherwise it ends if the test fails at its own request too.


class Step(NamedTuple):
    before: float  # This is 0 if the job had asked for none.
    after: float


@dataclass
class Advice:
    case: Case
    # For each run of ReFrame, the oldest first, these jobs have the case's present request.
    runs: list[list[RecordedJob]]
    request: Asked  # This is empty if no record tells it.
    latest: RecordedJob  # This is the first attempt in the case's last run.
    changes: dict[Resource, Change] = field(default_factory=dict)
    # These say why there is no advice, where the user would not expect that.
    reasons: dict[Resource, str] = field(default_factory=dict)
    growing: list[Resource] = field(default_factory=list)
    collapse: trends.Collapse | None = None
    withdrawal: Withdrawal | None = None
    too_little: dict[Resource, float] = field(default_factory=dict)  # This advice got it killed.
    grows_elsewhere: Case | None = None

    @cached_property
    def jobs(self) -> list[RecordedJob]:
        return [job for jobs in self.runs for job in jobs]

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
    def growth_as_reason(self) -> str:
        return f'its use of {" and ".join(NOUNS[x] for x in self.growing)} keeps growing'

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
    nights = jobs_by_case(records)
    sizes = node_memory(records)
    first = len(records) - (wishes.last or len(records))
    every = [
        _trends_of(case, nights[case], first, withdrawn.get(case))
        for case in sorted(nights)
        if max(nights[case]) >= first
    ]
    growing = {(one.case.test, one.case.phase): one.case for one in every if one.growing}
    for one in (one for one in every if not one.jobs[-1]['is_exempt']):
        one.grows_elsewhere = None if one.growing else growing.get((one.case.test, one.case.phase))
        _decide_all(one, wishes, sizes)
    return every


def _request_of(job: RecordedJob) -> Asked:
    amounts = (job['own_request'] or {}).items()
    return {key: amount for key, stored in amounts if (amount := from_number(stored))}


def _trends_of(
    case: Case, nights: Mapping[int, list[RecordedJob]], first: int, earlier: Withdrawal | None
) -> Advice:
    """The records before `first` only tell which advice has failed."""
    latest = (job for jobs in reversed(list(nights.values())) for job in reversed(jobs))
    request = next(filter(None, map(_request_of, latest)), {})

    def is_comparable(job: RecordedJob) -> bool:
        """A test that has been edited to ask for something else is a new test."""
        own = _request_of(job)
        return not own or own == request or not first_change(own, request)

    kept = {index: list(filter(is_comparable, jobs)) for index, jobs in nights.items()}
    recent = [jobs for index, jobs in kept.items() if index >= first and jobs]
    advice = Advice(case, recent, request, recent[-1][0])
    if earlier and request and first_change(earlier.request, request):
        earlier = None
    if advice.jobs[-1]['is_exempt']:
        advice.withdrawal = earlier
        return advice

    advice.too_little, blame = trends.failures_of(kept.values(), bool(earlier))
    advice.collapse = trends.find_collapse([job for jobs in kept.values() for job in jobs])
    advice.growing = [x for x in (MEMORY, TIME) if trends.is_growing(recent, x)]
    if earlier and earlier.is_final:
        advice.withdrawal = earlier
    elif blame is Blame.CONFIRMED:
        advice.withdrawal = Withdrawal(request, _WITHDRAWN)
    elif advice.collapse and advice.collapse.is_confirmed:
        advice.withdrawal = Withdrawal(request, _why_no_cut(advice))
    elif blame is Blame.SUSPECTED:
        advice.withdrawal = Withdrawal(request, _TAKEN_BACK, is_final=False)
    return advice


def _decide_all(
    advice: Advice, wishes: Wishes, sizes: Mapping[tuple[str, str], float | None]
) -> None:
    # We go by the latest job that has ranges, since limits change.
    latest = next((job for job in reversed(advice.jobs) if job['resizing']), advice.jobs[-1])
    with_max = (latest['resizing'] or latest['assumed_resizing'])[MEMORY]['with_max']
    nodes = ((system_of(job['partition']), name) for job in advice.jobs for name in job['nodes'])
    largest = max(filter(None, map(sizes.get, nodes)), default=0) // MIB * MIB
    for resource in ADVISED_KEYS:
        if wishes.only in (None, resource.counts_as) and not (with_max and resource is HARD_MEMORY):
            most = largest if largest and resource is not TIME else math.inf
            _decide(advice, latest, resource, most, wishes)
    size, hard = advice.changes.get(MEMORY), advice.changes.get(HARD_MEMORY)
    if size and with_max:
        value, (binding,) = spell(HARD_MEMORY, size.amount), ADVISED_KEYS[HARD_MEMORY]
        hard = size._replace(binding=binding, value=value, remarks=(_RESERVES_MAX,))
        advice.changes = {MEMORY: size, HARD_MEMORY: hard} | advice.changes
    elif size and hard and hard.amount < size.amount:
        del advice.changes[HARD_MEMORY]  # The test's own max rises with the size.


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
        return advice.growth_as_reason
    last = next(filter(trends.has_a_say, reversed(advice.jobs)), None)
    return 'its last run did not pass' if last and last['outcome']['result'] != 'pass' else ''


def _caution(advice: Advice, latest: RecordedJob, resource: Resource) -> str:
    """Say why this resource must not be lowered, however little of it the case uses."""
    kinds = set(map(Caution, latest['cautions']))
    if resource is TIME:
        return REASONS[Caution.UNFOLLOWED] if Caution.UNFOLLOWED in kinds else ''
    if other := advice.grows_elsewhere:
        return f"the test's use keeps growing on {other.partition}+{other.environ}"
    peak = max(job['peak_at_most'] or 0 for job in advice.jobs)
    if peak < _SMALL_PART * advice.request.get(MEMORY, 0):
        kinds.discard(Caution.LOGS_PERFORMANCE)
    counted = (job for job in advice.jobs if Caution.UNCOUNTED not in job['cautions'])
    if any(map(verdicts.has_passed, counted)):
        kinds.discard(Caution.UNCOUNTED)
    return next((REASONS[kind] for kind in Caution if kind in kinds), '')


def _decide(
    advice: Advice, latest: RecordedJob, resource: Resource, largest: float, wishes: Wishes
) -> None:
    allowed = (latest['resizing'] or latest['assumed_resizing'])[resource]
    no_cut = _why_no_cut(advice) or _caution(advice, latest, resource)
    kept = _as_it_stands(advice, resource)
    if kept and no_cut and kept.amount < (kept.own or 0):
        kept = None
    outcome: Change | str
    if not advice.request:
        outcome = '' if resource is HARD_MEMORY else "no record tells the test's own request"
    elif kept and not any(map(trends.has_a_say, advice.jobs)):
        outcome = kept
    elif allowed['key']:
        is_checked, too_little = bool(latest['resizing']), advice.too_little.get(resource, 0)
        outcome = Weighing(
            resource, advice.runs, allowed, is_checked, largest, wishes, too_little, no_cut
        ).outcome()
    else:
        outcome = kept or allowed['obstacle']
    if why := _why_no_raise(advice.jobs[-1], resource, outcome):
        outcome = kept or why
    if isinstance(outcome, Change):
        advice.changes[resource] = outcome
    elif outcome or resource in advice.growing:
        advice.reasons[resource] = outcome or no_cut
    elif trends.advised(advice.latest['advised'], resource):
        advice.reasons[resource] = no_cut or _OUTGROWN


def _why_no_raise(job: RecordedJob, resource: Resource, outcome: Change | str) -> str:
    """To ask for more than the cluster has given would change nothing."""
    is_cut = any(found.subject == resource for found in verdicts.shortfalls(job))
    had = verdicts.amount_had(job, resource)
    if not is_cut or not had or (isinstance(outcome, Change) and outcome.amount <= had):
        return ''
    return f'the cluster has cut its request to {say(resource, had)}'


def _as_it_stands(advice: Advice, resource: Resource) -> Change | None:
    """Keep the advice that a case had, where no run speaks against it."""
    job = advice.jobs[-1]
    for binding in ADVISED_KEYS[resource]:
        if amount := job['advised'].get(binding):
            remark = 'This is kept as it was, because the last run has no better evidence.'
            has, own = verdicts.amount_had(job, resource) or amount, advice.request.get(resource)
            return Change(binding, spell(resource, amount), has, own, None, (remark,))
    return None
