"""Weigh the runs of one case, to find how much of one resource it should ask for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..model.advice import spell
from ..model.as_json import from_number
from ..model.resources import HARD_MEMORY, MEMORY, TIME, Resource
from ..model.units import MIB
from . import trends, verdicts
from .record import RangeJson, RecordedJob
from .rounding import round_memory, say, time_for
from .verdicts import CLOSE, HEADROOM

# The shell, the launcher and modules need this much, and a sample may miss them.
LEAST_HEADROOM = 64 * MIB
# After so many runs, memory is lowered also if that leaves this part of the request.
WELL_KNOWN, SMALLEST_CUT = 3, 0.75
FEWEST_BUILDS = 2  # One build may have been quick only because a compiler's cache was warm.
_FULL = 0.995  # The page cache takes a job's peak this close to its limit.


class Wishes(NamedTuple):
    """These are the options of `suggest`."""

    min_runs: int = 1
    margin: float | None = None  # This is in percent.
    only: Resource | None = None
    last: int | None = None


class Change(NamedTuple):
    """Amounts are bytes per node, or seconds."""

    binding: str
    value: str
    amount: float
    own: float | None  # The case gets this with no advice.
    used: float | None  # This is the most that a run was seen to use.
    remarks: tuple[str, ...] = ()


class _Run(NamedTuple):
    """This is one job, as evidence on one resource."""

    night: int  # The copies of a test and its attempts in one run of ReFrame have the same.
    had: float  # This is 0 if it asked for none.
    advised: float  # This is 0 if it ran with no advice.
    used: float
    held: float  # It has used this much without the page cache.
    at_most: float  # It may have used this much.
    has_died: bool
    has_passed: bool
    is_expected: bool  # Its test is content with how it ended.
    too_few_samples: str | None  # This says why the run can't justify a smaller request.
    unproven: str | None  # This says why it can't justify a larger one.
    close_at: float  # From this part of its request on, it needs more.


def _run(night: int, job: RecordedJob, resource: Resource, allowed: RangeJson) -> _Run:
    times, with_max = allowed['times'], allowed['with_max']
    result, died, memory = job['outcome']['result'], job['outcome']['died'], job['memory']
    close_at, its_own = CLOSE, job['resizing'] and job['resizing'][resource]
    used = held = trends.use_of(job, resource)
    if resource is TIME:
        at_most, has_died, unproven = job['elapsed_at_most'], died == 'out-of-time', None
        too_few_samples = None if at_most is not None else 'its time was not measured'
    else:
        held, at_most = verdicts.held(job), job['peak_at_most']
        is_in_the_way = (verdicts.limit_in_the_way(job)[0] == 'max') == (resource is HARD_MEMORY)
        has_died = died == 'out-of-memory' and (is_in_the_way or with_max)
        too_few_samples, unproven = job['peak_doubts']['too_low'], job['peak_doubts']['too_high']
    if resource is MEMORY and not with_max:
        close_at = math.inf if verdicts.has_max(memory) else CLOSE if memory['hard'] else 1
    if not job['own_request']:
        too_few_samples = "its record does not tell the test's own request"
    # Memory per CPU comes to another amount on a node that has more of the job's tasks.
    scale = times / its_own['times'] if its_own and its_own['key'] else 1
    return _Run(
        night=night,
        had=scale * (verdicts.amount_had(job, resource) or 0),
        advised=times * trends.advised(job['advised'], resource),
        used=scale * used,
        held=scale * held,
        at_most=scale * (at_most or 0),
        has_died=has_died,
        has_passed=verdicts.has_passed(job),
        is_expected=result in ('pass', 'xfail'),
        too_few_samples=too_few_samples,
        unproven=unproven,
        close_at=close_at,
    )


def _nights(runs: Sequence[_Run]) -> int:
    return len({run.night for run in runs})


@dataclass
class Weighing:
    """Each run sets a floor, so more runs can only widen the margin."""

    resource: Resource
    nights: Sequence[Sequence[RecordedJob]]  # All have one own request. The oldest comes first.
    allowed: RangeJson
    is_checked: bool  # A run has tried `allowed` against the limits.
    node_memory: float
    wishes: Wishes
    too_little: float  # The test has failed at this value of the override, or 0.
    no_cut: str  # This says why the request must not be lowered, if it must not.

    def __post_init__(self) -> None:
        self.runs = [
            _run(night, job, self.resource, self.allowed)
            for night, jobs in enumerate(self.nights)
            for job in jobs
        ]
        self.own: float = from_number(self.allowed['own']) or 0
        self.most: float = self.allowed['most'] or self.node_memory
        self.used = max(run.used for run in self.runs)
        self.kills = [run for run in self.runs if run.has_died]
        self.has_lacked = bool(self.kills or self.too_little) or self.runs[-1].advised > self.own
        self.advised = self.runs[-1].advised  # The case has last run with this advice, or 0.

    def outcome(self) -> Change | str:
        """Give the change, or else say why there is none. That is empty if the request fits."""
        if any(run.is_expected for run in self.kills):
            return 'its job is killed for it, and its test expects that'
        close = [run for run in self.runs if self.own and run.used >= run.close_at * self.own]
        is_proven = any(
            not run.unproven or run.close_at * self.own <= run.held < run.used for run in close
        )
        has_died = any(run.had >= self.own for run in self.kills)
        if has_died or self.advised > self.own or is_proven:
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
        need = max(self.advised, *(self._floor(run, run.used) for run in self.runs))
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
        is_known = self.resource is MEMORY and _nights(whole) >= WELL_KNOWN
        frees_enough = need <= min(SMALLEST_CUT * self.own, self.own - verdicts.WORTH_FREEING)
        is_worth_it = self._is_oversized(at_most) or (is_known and frees_enough)
        if not is_worth_it and not 0 < need <= self.advised:
            if whole and self._is_oversized(self.used) and self.resource is TIME:
                return 'the scheduler did not tell when it started and ended'
            if whole and self._is_oversized(self.used):
                return f'its tasks may hold up to {self._say(at_most)} on one node'
            return ''
        if reason := self._why_unsure(_nights(whole), at_most):
            return reason
        need = max(need, self._twice(self.too_little * self.allowed['times']))
        if need >= self.own:
            return ''
        if self.allowed['least'] >= self.own:
            return 'a smaller request would be refused, or one of its own steps would'
        return self._change(min(max(need, self.allowed['least']), self.allowed['most'] or math.inf))

    def _why_unsure(self, measured: int, at_most: float) -> str:
        """Say why the runs do not justify a smaller request, though its use is small."""
        passed = [run for run in self.runs if run.has_passed]
        if not passed:
            return 'no run has passed'
        if self.no_cut:
            return self.no_cut
        is_build_time = self.resource is TIME and self.nights[-1][-1]['phase'] == 'build'
        fewest = max(self.wishes.min_runs, FEWEST_BUILDS if is_build_time else 1)
        if not self.advised and not measured:
            return f'the samples do not suffice: {passed[-1].too_few_samples}'
        if (_nights(passed) < self.wishes.min_runs) if self.advised else (measured < fewest):
            return f'it needs {fewest} runs that have passed and were measured well'
        least = max(self._enough_for(at_most), self.allowed['least'], 2 * self.too_little)
        is_far_above = self.resource is MEMORY and measured and 2 * least <= self.advised
        if is_far_above and all(run.advised for run in passed):
            return (
                'it uses far less than its advice, and these records have no run at its own '
                'request. One such run will show whether it sizes itself'
            )
        return ''

    def _is_oversized(self, used: float) -> bool:
        judge = verdicts.is_far_too_long if self.resource is TIME else verdicts.is_far_too_big
        return judge(self.own, used)

    def _floor(self, run: _Run, used: float) -> float:
        if run.has_died and self.resource is TIME:
            return self._twice(run.had if 0 < run.had < math.inf else run.used)
        if run.has_died:
            return max(self._twice(run.had), self._enough_for(used))
        # Advice that has worked stays as it is, or it would change with each night's noise. The
        # page cache fills whatever room a job has, so that is no reason to give it more.
        without_cache = used * run.held / run.used if run.used else used
        # A case that has been killed gets the benefit of the doubt, unless the cache has no end.
        if self.has_lacked and run.used < _FULL * run.had:
            without_cache = used
        if run.advised and self.wishes.margin is None and without_cache < CLOSE * run.advised:
            return run.advised if self.advised else min(run.advised, self._enough_for(used))
        return self._enough_for(used)

    def _twice(self, amount: float) -> float:
        if self.resource is TIME:
            return time_for(amount) if amount else 0
        return round_memory(2 * amount)

    def _enough_for(self, used: float) -> float:
        headroom = HEADROOM if self.wishes.margin is None else 1 + self.wishes.margin / 100
        if self.resource is TIME:
            return time_for(used, headroom)
        return round_memory(max(used * headroom, used + LEAST_HEADROOM))

    def _say(self, amount: float) -> str:
        return say(self.resource, amount)

    def _change(self, amount: float, *remarks: str) -> Change:
        times, step = self.allowed['times'], 1 if self.resource is TIME else MIB
        each = math.ceil(round(amount / times / step, 3)) * step
        if rival := self.allowed['rival']:
            remarks += (f'This has to come after {rival}, which overrides it too.',)
        value, own = spell(self.resource, each), self.own or None
        return Change(
            self.allowed['key'] or '', value, each * times, own, self.used or None, remarks
        )
