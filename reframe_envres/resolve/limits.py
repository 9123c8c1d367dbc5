"""Hold a request to the policy's limits, and let a retry grow up to them."""

import math
from collections.abc import Iterable

from ..model.allocation import Allocation, RequestedAmount
from ..model.codes import Level
from ..model.findings import Findings, joined
from ..model.job import TIME_LIMIT, Job, Request
from ..model.layers import Layer, Line, Source
from ..model.relative import ComputedAmount
from ..model.resources import CPUS, GPUS, HARD_MEMORY, MEMORY, NODES, TIME, Amounts, Limit, Resource
from ..policy.rules import Action, Settings
from ..schedulers.header import Header
from .context import Context

_EVERYTHING = {
    MEMORY: "all of a node's memory",
    HARD_MEMORY: 'no hard limit on memory',
    TIME: 'unlimited time',
}


def cap_flexible_test(job: Job, settings: Settings, findings: Findings) -> Job:
    """A flexible test takes the nodes that there are, so it is no fault to give it fewer."""
    limit = settings.limits.get(NODES)
    if job.fewest_tasks is None or not job.num_tasks or not limit:
        return job
    per_node = job.num_tasks_per_node or 1
    tasks = min(job.num_tasks, max(job.fewest_tasks, limit.amount * per_node))
    if tasks < job.num_tasks and tasks <= limit.amount * per_node:
        findings.add(
            'clamped',
            NODES.limit_key,
            f'the flexible test could have {job.num_tasks // per_node} nodes, and is capped at the '
            f'limit of {limit.amount} ({limit.set_by}).',
        )
    return job._replace(num_tasks=tasks)


class Limiter:
    """Applies the limits to one attempt.

    An amount that no parsed option holds goes through `fit_value` before it fills its template.
    Then `fit_header` takes the merged header, and passes over what has been dealt with.
    """

    def __init__(self, context: Context) -> None:
        self._context, self._findings = context, context.findings
        self._fitted: set[Resource] = set()
        self._clamped: set[Resource] = set()
        self._refused: set[Resource] = set()

    def fit_header(self, header: Header, request: Request) -> Allocation:
        """Grow, clamp or refuse each amount in the header, and give the size that is left."""
        context = self._context
        allocation = context.allocation(header, request)
        if context.job.kill_reasons:
            self._grow_header(header, allocation)
            allocation = context.allocation(header, request)
        # Memory can depend on the CPUs and GPUs, so it comes last.
        for resource in (GPUS, CPUS, NODES, TIME, HARD_MEMORY, MEMORY):
            while self._clamp_or_refuse(header, allocation.largest(resource)):
                allocation = context.allocation(header, request)
        while any(self._clamp_or_refuse(header, x) for x in allocation.implied if x.is_own):
            allocation = context.allocation(header, request)
        for asked in allocation.packed:
            self._clamp_or_refuse(header, asked)
        self._check_totals(allocation.stated)
        for asked in allocation.implied:
            self._warn_if_over(asked)
        return allocation

    def fit_value(self, resource: Resource, amount: float, source: Source | str) -> float:
        """Grow, clamp or refuse one amount that no parsed option holds, and give what is left."""
        self._fitted.add(resource)
        asked = RequestedAmount(resource, amount, (source,))
        if grown := self._grown(asked, self._context.computed):
            self._report_growth(asked, grown)
            asked = asked._replace(amount=grown)
        limit = self._exceeded(asked)
        if limit and self._is_to_be_clamped(asked):
            self._report_clamp(asked, limit)
            return limit.amount
        if limit:
            self._refuse_amount(asked, limit)
        return asked.amount

    def has_set_time(self, request: Request, allocation: Allocation) -> bool:
        """Tell whether the job's time limit is the policy's, and not its test's or its user's."""
        context = self._context
        if TIME in self._clamped:
            return True
        asked = allocation.largest(TIME)
        layers = {s.origin.layer for s in asked.sources if isinstance(s, Line)} if asked else set()
        if (
            not layers and request.job.time_limit != context.job.time_limit
        ):  # No directive holds it.
            bindings = (*context.job.bindings, *context.settings.overrides)
            given = (binding.layer for binding in bindings if binding.resource == TIME_LIMIT[0])
            layers = {max(given, default=Layer.DEFAULTS)}
        return not layers.isdisjoint((Layer.DEFAULTS, Layer.OVERRIDES))

    def _limit_on(self, resource: Resource) -> Limit | None:
        return self._context.settings.limits.get(resource.counts_as)

    def _grow_header(self, header: Header, allocation: Allocation) -> None:
        computed = [*self._context.computed, *header.computed]
        for asked in sorted(allocation.requested, key=lambda asked: asked.amount):
            if asked.target and asked.resource not in self._fitted:
                amount = self._grown(asked, computed)
                why = self._describe_growth(asked, amount)
                if amount and self._context.dialect.set(header, asked, amount, why):
                    self._report_growth(asked, amount)

    def _grown(self, asked: RequestedAmount, computed: Iterable[ComputedAmount]) -> int:
        """Give the larger amount that a retry gets, or 0 if it gets no more."""
        lacking = asked.resource.counts_as
        kills = min(self._context.job.kill_reasons.count(lacking), 64)
        factor = self._context.settings.growth.get(lacking, 1) ** kills
        if factor == 1 or asked.is_all or not 0 < asked.amount < math.inf:
            return 0
        limit = self._limit_on(asked.resource)
        ceilings = [found.memory_ceiling for found in computed if lacking is MEMORY]
        amount = int(
            min(math.ceil(asked.amount * factor), limit.amount if limit else 2**62, *ceilings)
        )
        return amount if amount > asked.amount else 0

    def _describe_growth(self, asked: RequestedAmount, amount: int) -> str:
        limit, text = self._limit_on(asked.resource), f'grown to {asked.resource.figure(amount)}'
        is_at_limit = limit and amount == limit.amount
        return f'{text}, which is the limit ({limit.set_by})' if limit and is_at_limit else text

    def _report_growth(self, asked: RequestedAmount, amount: int) -> None:
        lacking = asked.resource.counts_as
        self._findings.add(
            'grown-on-retry',
            str(lacking),
            f'an attempt was killed for lack of {lacking}, so the request for {_describe(asked)}, '
            f'has {self._describe_growth(asked, amount)}.',
            asked.sources,
        )

    def _exceeded(self, asked: RequestedAmount) -> Limit | None:
        """Give the limit that an amount is over, unless the user has been told of that already."""
        limit = self._limit_on(asked.resource)
        is_over = limit and asked.amount > limit.amount and asked.resource not in self._refused
        return limit if is_over else None

    def _can_be_clamped(self, asked: RequestedAmount) -> bool:
        """A test depends on its CPUs, GPUs and nodes. A build has no such shape to keep."""
        is_build = self._context.job.scope.phase == 'build'
        return is_build or asked.resource.counts_as in (MEMORY, TIME)

    def _is_to_be_clamped(self, asked: RequestedAmount) -> bool:
        action = self._context.settings.over_limit[asked.resource.counts_as]
        return action is Action.CLAMP and self._can_be_clamped(asked)

    def _clamp_or_refuse(self, header: Header, asked: RequestedAmount | None) -> bool:
        """Return True if the header has changed."""
        if not asked or not (limit := self._exceeded(asked)):
            return False
        if asked.target and self._is_to_be_clamped(asked):
            why = f'clamped to {_describe_limit(limit)}'
            if self._context.dialect.set(header, asked, limit.amount, why):
                self._report_clamp(asked, limit)
                return True
        if asked.will_do_with is None or asked.will_do_with > limit.amount:
            self._refuse_amount(asked, limit)
        return False

    def _report_clamp(self, asked: RequestedAmount, limit: Limit) -> None:
        self._clamped.add(asked.resource)
        message = f'it asks for {_describe(asked)}; that is lowered to {_describe_limit(limit)}.'
        self._findings.add('clamped', asked.resource.limit_key, message, asked.sources)

    def _refuse_amount(self, asked: RequestedAmount, limit: Limit) -> None:
        self._refused.add(asked.resource)
        problem = f'it asks for {_describe(asked)}; that is over {_describe_limit(limit)}.'
        self._refuse(limit, problem, asked.sources, self._can_be_clamped(asked))

    def _warn_if_over(self, asked: RequestedAmount) -> None:
        if limit := self._exceeded(asked):
            self._refused.add(asked.resource)
            self._findings.warn(
                'over-limit',
                asked.resource.limit_key,
                f'it will hold {_describe(asked)}; that is over {_describe_limit(limit)}. It goes '
                'ahead, because it did not ask for that itself.',
                asked.sources,
            )

    def _check_totals(self, stated: Amounts) -> None:
        """If a job leaves its layout open, no node is sure to be over, but the whole job may be."""
        nodes = self._limit_on(NODES)
        if not nodes or self._refused:
            return
        for resource in (CPUS, GPUS, MEMORY):
            limit, total = self._limit_on(resource), getattr(stated, resource)
            if limit and total > limit.amount * nodes.amount:
                what = resource.describe(total)
                problem = (
                    f'it asks for {what} in all; that is over the limit of '
                    f'{NODES.describe(nodes.amount)} ({nodes.set_by}) with '
                    f'{resource.figure(limit.amount)} each ({limit.set_by}).'
                )
                self._refuse(nodes, problem, (), can_be_clamped=False)

    def _refuse(
        self, limit: Limit, problem: str, sources: Iterable[object], can_be_clamped: bool
    ) -> None:
        subject, action = (
            limit.resource.limit_key,
            self._context.settings.over_limit[limit.resource],
        )
        if action is Action.SKIP and self._findings.level_of('over-limit', subject) is Level.ERROR:
            self._findings.add('over-limit', subject, problem, sources, Level.SKIP)
            return
        if action is Action.CLAMP:
            fix = 'It cannot be clamped: lower the request, or set over_limit to skip.'
        else:
            actions = 'clamp or skip' if can_be_clamped else 'skip'
            fix = f'Lower the request, or set over_limit to {actions}.'
        self._findings.add('over-limit', subject, f'{problem} {fix}', sources)


def _describe(asked: RequestedAmount) -> str:
    resource, amount = asked.resource, asked.amount
    what = resource.describe(amount) + ('' if resource in (TIME, NODES) else ' per node')
    if amount == math.inf:
        what = _EVERYTHING[resource]
    elif resource is HARD_MEMORY:
        what = f'a hard limit of {what}'
    return f'{what}, from {joined(dict.fromkeys(asked.sources))}'


def _describe_limit(limit: Limit) -> str:
    return f'the limit of {limit.resource.figure(limit.amount)} ({limit.set_by})'
