"""Resolve a job again with other overrides.

This is how we know what an override has done to a job, and what another one would do. We never
work that out in a second way, so the answer cannot disagree with `resolve`.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ..model.findings import Finding, Findings
from ..model.job import MAX, PER_CPU, SIZE, TIME_LIMIT, Job, Key
from ..model.layers import Binding, without
from ..model.resolution import Resolution
from ..model.resources import CPUS, GPUS, HARD_MEMORY, MEMORY, NODES, TIME, Resource
from ..policy.rules import Action, Policy, Settings

# An override can resize these, each through this key.
RESIZED = {MEMORY: SIZE, HARD_MEMORY: MAX, TIME: TIME_LIMIT}


class ResponsibleOverride(NamedTuple):
    """This is an override that decides how much of a resource a job gets."""

    resource: Resource
    keys: frozenset[Key]
    rule: str
    asked: float | None  # The job would get this much without the override.


def amount_of(resolution: Resolution, resource: Resource) -> float | None:
    """Give the job's time limit, or its reservation or its max on one node."""
    if resource is HARD_MEMORY:
        return resolution.memory.max_in_force
    return resolution.allocation.time if resource is TIME else resolution.memory.size


def shape_of(resolution: Resolution) -> tuple[float | None, ...]:
    return tuple(map(resolution.allocation.amount, (NODES, CPUS, GPUS)))


@dataclass
class WhatIf:
    job: Job
    policy: Policy  # This has no advice.
    resolve: Callable[[Job, Policy], Resolution]  # This takes the same path as the job itself.

    @property
    def settings(self) -> Settings:
        return self.policy.settings_for(self.job.scope)

    def _policy_with(self, **changes: Any) -> Policy:
        return self.policy.with_only(replace(self.settings, **changes), self.job.scope.phase)

    def first_attempt(self, overrides: Iterable[Binding], **changes: Any) -> Resolution:
        """Resolve the job as if it had never been killed, with these overrides and settings."""
        policy = self._policy_with(overrides=tuple(overrides), **changes)
        return self.resolve(self.job._replace(kill_reasons=()), policy)

    def responsible(
        self, lacking: Resource, overrides: tuple[Binding, ...]
    ) -> Iterator[ResponsibleOverride]:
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
            for resource in (resource for resource in RESIZED if resource.counts_as is lacking):
                has, asked = amount_of(given, resource), amount_of(other, resource)
                if has and has != asked and shape_of(other) == shape_of(given):
                    yield ResponsibleOverride(resource, keys, rule, asked)
                    break

    def for_retry(self) -> tuple['WhatIf', tuple[Finding, ...]]:
        """Take away the overrides that got the job killed, where its test asks for more."""
        retry, findings = self, Findings(self.policy.levels)
        for lacking in dict.fromkeys(self.job.kill_reasons):
            for override in self.responsible(lacking, self.settings.overrides):
                other, resource = retry._without(override), override.resource
                has, could = (one.resolve(one.job, one.policy) for one in (retry, other))
                # With no request, it gets the default that it has without the policy.
                unasked, gets = (
                    0 if lacking in self.settings.growth else math.inf,
                    amount_of(could, resource),
                )
                if (gets or unasked) > (amount_of(has, resource) or 0) and not could.refuses:
                    retry = other
                    findings.add(
                        'grown-on-retry',
                        str(lacking),
                        f'an attempt was killed for lack of {lacking}, so the override of '
                        f'{override.rule} is lifted, and this one gets '
                        f'{_describe(resource, gets)}.',
                    )
        return retry, tuple(findings)

    def blame(self, lacking: Resource) -> str:
        """Name the overrides that have given too little to a job which was killed."""
        retry = self.for_retry()[0]
        return ''.join(
            f' That is by the override of {override.rule}, without which it would have '
            f'{_describe(override.resource, override.asked)}.'
            for override in retry.responsible(lacking, retry.settings.overrides)
        )

    def _without(self, override: ResponsibleOverride) -> 'WhatIf':
        """Return the job without the override that got it killed.

        That counts as one step of grow_on_retry, and the result is clamped to the policy's limits.
        """
        reasons, settings = list(self.job.kill_reasons), self.settings
        if override.resource.counts_as in reasons:
            reasons.remove(override.resource.counts_as)
        policy = self._policy_with(
            overrides=without(settings.overrides, override.keys),
            over_limit=dict.fromkeys(settings.limits, Action.CLAMP),
        )
        return WhatIf(self.job._replace(kill_reasons=tuple(reasons)), policy, self.resolve)


def _describe(resource: Resource, amount: float | None) -> str:
    return resource.figure(amount) if amount else 'the default'
