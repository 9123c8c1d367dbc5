"""Hold a request to the policy's limits, and let a retry grow up to them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from ..model.allocation import (
    CPUS,
    GPUS,
    HARD_MEMORY,
    MEMORY,
    NODES,
    TIME,
    Measurement,
    RequestedAmount,
)
from ..model.findings import Findings, Level, joined
from ..model.job import TIME_LIMIT, Job, Request
from ..model.layers import Layer, Line
from ..model.units import describe_duration, describe_size
from ..policy.rules import Action, Limit, Settings
from ..schedulers.sizer import Sizer

_NOUNS = {
    MEMORY: '{} of memory per node',
    HARD_MEMORY: 'a hard limit of {} of memory per node',
    TIME: '{} of time',
    GPUS: '{} GPU(s) per node',
    CPUS: '{} CPU(s) per node',
    NODES: '{} node(s)',
}
_EVERYTHING = {
    MEMORY: "all of a node's memory",
    HARD_MEMORY: 'no hard limit on memory',
    TIME: 'unlimited time',
}
# The keys of grow_on_retry.
_GROWS_WITH = {MEMORY: 'memory', HARD_MEMORY: 'memory', TIME: 'time'}


def _quantity(kind: str, amount: float) -> str:
    if kind == TIME:
        return describe_duration(amount)
    return describe_size(amount) if kind in (MEMORY, HARD_MEMORY) else str(amount)


def _describe(demand: RequestedAmount) -> str:
    kind, amount = demand.kind, demand.amount
    what = _EVERYTHING[kind] if amount == math.inf else _NOUNS[kind].format(_quantity(kind, amount))
    return f'{what}, from {joined(dict.fromkeys(demand.sources))}'


@dataclass
class Limiter:
    job: Job
    settings: Settings
    findings: Findings
    sizer: Sizer
    _fitted: set[str] = field(default_factory=set)
    _refused: set[str] = field(default_factory=set)

    def _limit(self, kind: str) -> Limit | None:
        return self.settings.limits.get(MEMORY if kind == HARD_MEMORY else kind)

    def apply(self, measure: Callable[[], Measurement]) -> Measurement:
        """Grow, clamp or refuse a request, and measure what is left."""
        measured = measure()
        if self.job.kill_reasons:
            for demand in sorted(measured.demands, key=lambda demand: demand.amount):
                if demand.kind not in self._fitted:  # which has grown already
                    self._grow(demand)
            measured = measure()
        # Memory can depend on CPUs and GPUs, so it comes last, on a new reading.
        for kind in (GPUS, CPUS, NODES, TIME, HARD_MEMORY, MEMORY):
            while self._hold(measured.largest(kind)):
                measured = measure()
        while any(self._hold(demand) for demand in measured.held if demand.is_own):
            measured = measure()
        for demand in measured.packed:
            self._hold(demand)
        self._check_totals(measured)
        for demand in measured.held:
            self._warn_if_over(demand)
        return measured

    def fit(self, kind: str, amount: float, source: str) -> float:
        """The same for one amount that no directive holds."""
        self._fitted.add(kind)
        amounts = [amount]

        def change(new: int, _: str) -> bool:
            amounts.append(new)
            return True

        self._grow(RequestedAmount(kind, amount, (source,), change))
        self._hold(RequestedAmount(kind, amounts[-1], (source,), change))
        return amounts[-1]

    def has_set_time(self, request: Request, measured: Measurement) -> bool:
        """Whether the job's time limit is the policy's, and not what its test or its user chose."""
        if any((found.code, found.subject) == ('clamped', TIME) for found in self.findings):
            return True
        demand = measured.largest(TIME)
        layers = (
            {s.origin.layer for s in demand.sources if isinstance(s, Line)} if demand else set()
        )
        if not layers and request.job.time_limit != self.job.time_limit:  # no directive holds it
            bound = (b.layer for b in self.job.bindings if b.resource == TIME_LIMIT[0])
            overrides = (b.layer for b in self.settings.overrides if b.resource == TIME_LIMIT[0])
            layers = {max((*bound, *overrides), default=Layer.DEFAULTS)}
        return not layers.isdisjoint((Layer.DEFAULTS, Layer.OVERRIDES))

    def fit_tasks(self) -> Job:
        job = self.job
        if job.fewest_tasks is None or not job.num_tasks:
            return job
        per_node = job.num_tasks_per_node or 1
        return job._replace(num_tasks=self._cap(job.num_tasks, job.fewest_tasks, per_node))

    def _cap(self, tasks: int, fewest: int, per_node: int) -> int:
        """A flexible test takes what there is, so fewer nodes are no fault."""
        limit = self._limit(NODES)
        capped = min(tasks, max(fewest, limit.amount * per_node)) if limit else tasks
        if limit and capped < tasks and capped <= limit.amount * per_node:
            self.findings.add(
                'clamped',
                NODES,
                f'the flexible test could have {tasks // per_node} nodes, and is capped at the '
                f'limit of {limit.amount} ({limit.rule}).',
            )
        return capped

    def _grow(self, demand: RequestedAmount) -> None:
        cause = _GROWS_WITH.get(demand.kind, '')
        factor = self.settings.growth.get(cause, 1) ** min(self.job.kill_reasons.count(cause), 64)
        if factor == 1 or not demand.change or demand.is_all or not 0 < demand.amount < math.inf:
            return
        limit = self._limit(demand.kind)
        amount = min(math.ceil(demand.amount * factor), limit.amount if limit else 2**62)
        if cause == 'memory':
            amount = int(min(amount, self.sizer.most_memory))
        at_limit = (
            f', which is the limit ({limit.rule})' if limit and amount == limit.amount else ''
        )
        grown = f'grown to {_quantity(demand.kind, amount)}{at_limit}'
        if amount <= demand.amount or not demand.change(amount, grown):
            return
        self.findings.add(
            'grown-on-retry',
            cause,
            f'an attempt died for lack of {cause}, so the request for {_describe(demand)}, has '
            f'{grown}.',
        )

    def _hold(self, demand: RequestedAmount | None) -> bool:
        """True if the request was changed."""
        limit = demand and self._limit(demand.kind)
        if not demand or not limit or demand.amount <= limit.amount or demand.kind in self._refused:
            return False
        bound = f'the limit of {_quantity(demand.kind, limit.amount)} ({limit.rule})'
        subject = MEMORY if demand.kind == HARD_MEMORY else demand.kind
        # A build has no shape of its own to keep.
        may_clamp = demand.kind in _GROWS_WITH or self.job.scope.phase == 'build'
        if (
            limit.action is Action.CLAMP
            and may_clamp
            and demand.change
            and demand.change(limit.amount, f'clamped to {bound}')
        ):
            self.findings.add(
                'clamped', subject, f'it asks for {_describe(demand)}; that is lowered to {bound}.'
            )
            return True
        if demand.will_do_with is not None and demand.will_do_with <= limit.amount:
            return False
        self._refused.add(demand.kind)
        self._refuse(
            subject, f'it asks for {_describe(demand)}; that is over {bound}.', limit, may_clamp
        )
        return False

    def _warn_if_over(self, demand: RequestedAmount) -> None:
        limit = self._limit(demand.kind)
        if not limit or demand.amount <= limit.amount or demand.kind in self._refused:
            return
        self._refused.add(demand.kind)
        self.findings.warn(
            'over-limit',
            demand.kind,
            f'it will hold {_describe(demand)}; that is over the limit of '
            f'{_quantity(demand.kind, limit.amount)} ({limit.rule}). It goes ahead, as it did not '
            'ask for that itself.',
        )

    def _check_totals(self, measured: Measurement) -> None:
        """With no layout given, no node is provably over, but the whole job may be."""
        nodes = self._limit(NODES)
        if not nodes or any(found.code == 'over-limit' for found in self.findings):
            return
        asked = measured.asked
        for kind, total in ((CPUS, asked.cpus), (GPUS, asked.gpus), (MEMORY, asked.memory)):
            limit = self._limit(kind)
            if limit and total > limit.amount * nodes.amount:
                what = _NOUNS[kind].format(_quantity(kind, total)).removesuffix(' per node')
                self._refuse(
                    NODES,
                    f'it asks for {what} in all; that is over the limit of {nodes.amount} node(s) '
                    f'({nodes.rule}) with {_quantity(kind, limit.amount)} each ({limit.rule}).',
                    nodes,
                    may_clamp=False,
                )

    def _refuse(self, subject: str, problem: str, limit: Limit, may_clamp: bool) -> None:
        level = self.findings.level_of('over-limit', subject)
        if limit.action is Action.SKIP and level is Level.ERROR:
            self.findings.add('over-limit', subject, problem, Level.SKIP)
            return
        if limit.action is Action.CLAMP:
            fix = 'It cannot be clamped: lower the request, or set over_limit to skip.'
        else:
            actions = 'clamp or skip' if may_clamp else 'skip'
            fix = f'Lower the request, or set over_limit to {actions}.'
        self.findings.add('over-limit', subject, f'{problem} {fix}')
