"""What a job would get with other overrides, and which of its own it has died of."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ..model.findings import Finding, Findings
from ..model.job import MAX, PER_CPU, SIZE, TIME_LIMIT, Job, Key
from ..model.layers import Binding
from ..model.resolution import Resolution
from ..model.units import describe_duration, describe_size
from ..policy.rules import Action, Policy, Settings


class Quantity(NamedTuple):
    """One that an override can resize. Memory is per node."""

    key: Key
    cause: str  # of a job's death at it
    of: Callable[[Resolution], float | None]
    describe: Callable[[float], str]


def _max_of(resolution: Resolution) -> float | None:
    memory = resolution.memory
    return memory.hard if memory.max is not None and not memory.max_ignored else None


MEMORY = Quantity(SIZE, 'memory', lambda resolution: resolution.memory.size, describe_size)
HARD_MEMORY = Quantity(MAX, 'memory', _max_of, describe_size)
TIME = Quantity(
    TIME_LIMIT, 'time', lambda resolution: resolution.allocation.time, describe_duration
)
QUANTITIES = (MEMORY, HARD_MEMORY, TIME)


class ResponsibleOverride(NamedTuple):
    """An override that sets a quantity."""

    quantity: Quantity
    keys: frozenset[Key]
    rule: str
    asked: float | None  # without it


def shape_of(resolution: Resolution) -> tuple[float | None, ...]:
    allocation = resolution.allocation
    return allocation.nodes, allocation.cpus_per_node, allocation.gpus_per_node


def without(overrides: Iterable[Binding], keys: Collection[Key]) -> tuple[Binding, ...]:
    rests = (
        (b, {key: value for key, value in b.values.items() if (b.resource, key) not in keys})
        for b in overrides
    )
    return tuple(b._replace(values=rest) for b, rest in rests if rest or not b.values)


@dataclass
class WhatIf:
    """Each takes the same path as the job itself."""

    job: Job
    policy: Policy
    resolve: Callable[[Job, Policy], Resolution]

    @property
    def settings(self) -> Settings:
        return self.policy.settings_for(self.job.scope)

    def _policy_with(self, **changes: Any) -> Policy:
        return self.policy.with_only(replace(self.settings, **changes), self.job.scope.phase)

    def first_attempt(self, overrides: Iterable[Binding], **changes: Any) -> Resolution:
        policy = self._policy_with(overrides=tuple(overrides), **changes)
        return self.resolve(self.job._replace(kill_reasons=()), policy)

    def culprits(self, cause: str, overrides: tuple[Binding, ...]) -> Iterator[ResponsibleOverride]:
        """A site's template may give any key a say in memory or time, so each is tried."""
        rules = {
            frozenset({SIZE, PER_CPU} if key in (SIZE, PER_CPU) else {key}): binding.rule
            for binding in overrides
            for key in ((binding.resource, name) for name in binding.values)
        }
        if not rules:
            return
        given = self.first_attempt(overrides, limits={})
        for keys, rule in rules.items():
            other = self.first_attempt(without(overrides, keys), limits={})
            for quantity in (quantity for quantity in QUANTITIES if quantity.cause == cause):
                has, asked = quantity.of(given), quantity.of(other)
                if has and has != asked and shape_of(other) == shape_of(given):
                    yield ResponsibleOverride(quantity, keys, rule, asked)
                    break

    def for_retry(self) -> tuple['WhatIf', tuple[Finding, ...]]:
        """Less the overrides that have given it too little, where the test asks for more."""
        trials, findings = self, Findings(self.policy.levels)
        for cause in dict.fromkeys(self.job.kill_reasons):
            for culprit in self.culprits(cause, self.settings.overrides):
                other = trials._lifting(culprit)
                has, could = (t.resolve(t.job, t.policy) for t in (trials, other))
                # With no request, it gets the default that it has without the policy.
                unasked = 0 if cause in self.settings.growth else math.inf
                is_more = (culprit.quantity.of(could) or unasked) > (culprit.quantity.of(has) or 0)
                if is_more and not any(found.refuses for found in could.findings):
                    trials = other
                    gets = culprit.quantity.of(could)
                    findings.add(
                        'grown-on-retry',
                        cause,
                        f'an attempt died for lack of {cause}, so the override of {culprit.rule} '
                        'is lifted, and this one gets '
                        f'{culprit.quantity.describe(gets) if gets else "the default"}.',
                    )
        return trials, tuple(findings)

    def blame(self, cause: str) -> str:
        """For the message of a job that has died."""
        trials = self.for_retry()[0]
        return ''.join(
            f' That is by the override of {culprit.rule}, without which it would have '
            f'{culprit.quantity.describe(culprit.asked) if culprit.asked else "the default"}.'
            for culprit in trials.culprits(cause, trials.settings.overrides)
        )

    def _lifting(self, culprit: ResponsibleOverride) -> 'WhatIf':
        """That takes the place of the first growth, and goes no further than the limits."""
        reasons, limits = list(self.job.kill_reasons), self.settings.limits
        if culprit.quantity.cause in reasons:
            reasons.remove(culprit.quantity.cause)
        policy = self._policy_with(
            overrides=without(self.settings.overrides, culprit.keys),
            limits={name: x and x._replace(action=Action.CLAMP) for name, x in limits.items()},
        )
        return WhatIf(self.job._replace(kill_reasons=tuple(reasons)), policy, self.resolve)
