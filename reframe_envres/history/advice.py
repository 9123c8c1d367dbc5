"""Work out from the runs of each case how much memory and time it should ask for."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..model.as_json import from_number
from ..model.resources import HARD_MEMORY, MEMORY, TIME, Resource
from ..model.selectors import Scope, without_generated
from ..model.units import MIB, describe_duration
from . import verdicts
from .record import RangeJson, Record, RecordedJob
from .verdicts import CLOSE, HEADROOM
from .what_if import RESIZED

# The shell, the launcher and modules need this much, and a sample may miss them.
LEAST_HEADROOM = 64 * MIB
_BINDINGS = {
    MEMORY: ('memory.size', 'memory.per_cpu'),
    HARD_MEMORY: ('memory.max',),
    TIME: ('time.limit',),
}


class Case(NamedTuple):
    test: str
    partition: str
    environ: str
    phase: str

    @classmethod
    def of(cls, job: RecordedJob) -> 'Case':
        return cls(without_generated(job['test']), job['partition'], job['environ'], job['phase'])

    def __str__(self) -> str:
        return Scope(self.partition, self.environ, phase=self.phase).label(self.test)


class Change(NamedTuple):
    """Amounts are bytes per node, or seconds."""

    binding: str
    value: str
    amount: float
    own: float | None  # The case gets this with no advice.
    used: float | None  # This is the most that a run was seen to use.
    remarks: tuple[str, ...] = ()


@dataclass
class Advice:
    case: Case
    jobs: list[RecordedJob]  # The oldest comes first.
    changes: dict[Resource, Change] = field(default_factory=dict)
    reasons: dict[Resource, str] = field(
        default_factory=dict
    )  # These say why there is no advice, where the user would not expect that.

    def news_for(self, job: RecordedJob) -> dict[Resource, Change]:
        """Give the changes that this job did not have yet."""
        return {
            resource: change
            for resource, change in self.changes.items()
            if _spell(resource, job['advised'].get(change.binding, 0)) != change.value
        }

    @property
    def nodes(self) -> float:
        job = self.jobs[-1]
        return float(len(job['parts'][0]['nodes']) if job['parts'] else job['request']['nodes'])


class _Run(NamedTuple):
    """This is one job, as evidence on one resource."""

    had: float  # This is 0 if it asked for none.
    advised: float  # This is 0 if it ran with no advice.
    used: float
    at_most: float  # It may have used this much.
    has_died: bool
    has_passed: bool
    is_expected: bool  # Its test is content with how it ended.
    too_few_samples: str | None  # This says why the run can't justify a smaller request.
    unproven: str | None  # This says why it can't justify a larger one.
    close_at: float  # From this part of its request on, it needs more.


def advise(records: Sequence[Record]) -> list[Advice]:
    """`records` come oldest first."""
    cases, node_memory = defaultdict(list), dict[tuple[str, str], float | None]()
    for record in records:
        node_memory |= {(n['scheduler'], n['name']): n['memory'] for n in record['nodes']}
        for job in record['jobs']:
            cases[Case.of(job)].append(job)
    found = [Advice(case, jobs) for case, jobs in sorted(cases.items())]
    for advice in found:
        nodes = ((job['scheduler'], name) for job in advice.jobs for name in job['nodes'])
        largest = max(filter(None, map(node_memory.get, nodes)), default=0) // MIB * MIB
        for resource in RESIZED:
            _decide(advice, resource, largest if largest and resource is not TIME else math.inf)
        _keep_max_above_size(advice)
    return found


def _decide(advice: Advice, resource: Resource, node_memory: float) -> None:
    # We go by the latest job that has ranges, since tests and limits change.
    latest = next((job for job in reversed(advice.jobs) if job['resizing']), advice.jobs[-1])
    allowed = (latest['resizing'] or latest['assumed_resizing'])[resource]
    if allowed['key']:
        runs = [_run(job, resource, latest, allowed['times']) for job in advice.jobs]
        outcome = _Weighing(
            resource, allowed, runs, node_memory, bool(latest['resizing'])
        ).outcome()
    else:
        outcome = _as_it_stands(advice.jobs[-1], resource) or allowed['obstacle']
    if isinstance(outcome, Change):
        advice.changes[resource] = outcome
    elif outcome:
        advice.reasons[resource] = outcome


def _as_it_stands(job: RecordedJob, resource: Resource) -> Change | None:
    """Keep the advice that a case had, where no run speaks against it."""
    for binding in _BINDINGS[resource]:
        if amount := job['advised'].get(binding):
            remark = 'This is kept as it was, since the last run cannot tell better.'
            has = verdicts.amount_had(job, resource) or amount
            return Change(binding, _spell(resource, amount), has, has, None, (remark,))
    return None


def _spell(resource: Resource, amount: float) -> str:
    return describe_duration(amount) if resource is TIME else verdicts.spell_memory(amount)


def _keep_max_above_size(advice: Advice) -> None:
    size, hard = advice.changes.get(MEMORY), advice.changes.get(HARD_MEMORY)
    if size and hard and hard.amount < size.amount:
        del advice.changes[HARD_MEMORY]  # The test's own max rises with the size.


def _shape(job: RecordedJob) -> object:
    return job['request']['nodes'], job['request']['cpus_per_node']


def _run(job: RecordedJob, resource: Resource, latest: RecordedJob, times: float) -> _Run:
    result, died, memory = job['outcome']['result'], job['outcome']['died'], job['memory']
    close_at, its_own = CLOSE, job['resizing'] and job['resizing'][resource]
    if resource is TIME:
        used, at_most, has_died = job['elapsed'], job['elapsed_at_most'], died == 'out-of-time'
        too_few_samples, unproven = (
            None if at_most is not None else 'its time was not measured',
            None,
        )
    else:
        used, at_most = job['peak'], job['peak_at_most']
        is_in_the_way = (verdicts.limit_in_the_way(job)[0] == 'max') == (resource is HARD_MEMORY)
        has_died = died == 'out-of-memory' and is_in_the_way
        too_few_samples, unproven = job['peak_doubts']['too_low'], job['peak_doubts']['too_high']
    if resource is MEMORY:
        close_at = math.inf if verdicts.has_max(memory) else CLOSE if memory['hard'] else 1
    if _shape(job) != _shape(latest):
        too_few_samples = 'it ran with other nodes or CPUs than now'
    # Memory per CPU comes to another amount on a node that has more of the job's tasks.
    scale = times / its_own['times'] if its_own and its_own['key'] else 1
    return _Run(
        had=scale * (verdicts.amount_had(job, resource) or 0),
        advised=times * max(job['advised'].get(key, 0) for key in _BINDINGS[resource]),
        used=scale * (used or 0),
        at_most=scale * (at_most or 0),
        has_died=has_died,
        has_passed=result == 'pass' and not died,
        is_expected=result in ('pass', 'xfail'),
        too_few_samples=too_few_samples,
        unproven=unproven,
        close_at=close_at,
    )


class _Weighing:
    """This weighs the runs of a case. Each sets a floor, so more runs can only widen the margin."""

    def __init__(
        self,
        resource: Resource,
        allowed: RangeJson,
        runs: list[_Run],
        node_memory: float,
        is_checked: bool,
    ) -> None:
        self.resource, self.allowed, self.runs, self.is_checked = (
            resource,
            allowed,
            runs,
            is_checked,
        )
        self.own: float = from_number(allowed['own']) or 0
        self.most: float = allowed['most'] or node_memory
        self.used = max(run.used for run in runs)
        self.advised = max(run.advised for run in runs)
        self.kills = [run for run in runs if run.has_died]

    def outcome(self) -> Change | str:
        """Give the change, or else say why there is none. That is empty if the request fits."""
        if any(run.is_expected for run in self.kills):
            return 'its job is killed for it, and its test is content with that'
        close = [run for run in self.runs if self.own and run.used >= run.close_at * self.own]
        has_died = any(run.had >= self.own for run in self.kills)
        if has_died or self.advised > self.own or any(not run.unproven for run in close):
            return self._more()
        if close:
            return (
                f'its peak of {self._say(self.used)} would call for more, but is no proof: '
                f'{close[-1].unproven}'
            )
        if not self.own:
            return 'it has no time limit'
        return '' if self.resource is HARD_MEMORY else self._less()

    def _more(self) -> Change | str:
        need = max(self._floor(run, run.used) for run in self.runs)
        if need <= self.own:
            return ''
        if not self.is_checked:
            unknown = "its record has no resizing field, and so lacks the policy's limits"
            if not self.kills:  # A job that has been killed has nothing to lose.
                return f'it needs {self._say(need)}, but {unknown}'
            return self._change(min(need, self.most), f'This may be refused, because {unknown}.')
        if need <= self.most:
            return self._change(need)
        bound = self.allowed['obstacle'] or 'its nodes have no more.'
        if self.most <= self.own or self.most < self.used:
            return f'it needs {self._say(need)}, which it cannot get: {bound.rstrip(".")}'
        return self._change(self.most, f'It should have {self._say(need)}, but: {bound}')

    def _less(self) -> Change | str:
        need = max(self._floor(run, run.at_most) for run in self.runs)
        whole = [run for run in self.runs if run.has_passed and not run.too_few_samples]
        for kill in self.kills:
            if not any(run.at_most >= CLOSE * kill.had for run in whole):
                return f'it was killed at {self._say(kill.had)}, and no run shows what it needs'
        at_most = max(run.at_most for run in self.runs)
        if not self._is_oversized(at_most) and not 0 < need <= self.advised:
            if whole and self._is_oversized(self.used) and self.resource is TIME:
                return 'the scheduler did not tell when it started and ended'
            if whole and self._is_oversized(self.used):
                return f'its tasks may hold up to {self._say(at_most)} on one node'
            return ''
        if not whole and not self.advised:
            passed = [run for run in self.runs if run.has_passed]
            return (
                f'the samples do not suffice: {passed[-1].too_few_samples}'
                if passed
                else 'no run has passed'
            )
        if need >= self.own:
            return ''
        if self.allowed['least'] >= self.own:
            return 'no less would be accepted'
        return self._change(min(max(need, self.allowed['least']), self.allowed['most'] or math.inf))

    def _is_oversized(self, used: float) -> bool:
        judge = verdicts.is_far_too_long if self.resource is TIME else verdicts.is_far_too_big
        return judge(self.own, used)

    def _floor(self, run: _Run, used: float) -> float:
        if run.has_died and self.resource is TIME:
            return verdicts.time_for(run.had if 0 < run.had < math.inf else run.used)
        if run.has_died:
            return max(verdicts.round_memory(2 * run.had), self._enough_for(used))
        # Advice that has worked stays as it is, or it would change with each night's noise.
        if used < CLOSE * run.advised:
            return run.advised
        return max(run.advised, self._enough_for(used))

    def _enough_for(self, used: float) -> float:
        if self.resource is TIME:
            return verdicts.time_for(used)
        return verdicts.round_memory(max(used * HEADROOM, used + LEAST_HEADROOM))

    def _say(self, amount: float) -> str:
        return describe_duration(amount) if self.resource is TIME else verdicts.rounded(amount)

    def _change(self, amount: float, *remarks: str) -> Change:
        times, step = self.allowed['times'], 1 if self.resource is TIME else MIB
        each = math.ceil(round(amount / times / step, 3)) * step
        if rival := self.allowed['rival']:
            remarks += (f'This has to come after {rival}, which overrides it too.',)
        value, own = _spell(self.resource, each), self.own or None
        return Change(
            self.allowed['key'] or '', value, each * times, own, self.used or None, remarks
        )
