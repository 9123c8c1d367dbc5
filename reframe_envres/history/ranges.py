"""Find how far an override could resize a job. We do so by trying, so advice is never refused."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from ..model import as_json
from ..model.codes import Level
from ..model.job import MAX, PER_CPU, SIZE, TIME_LIMIT, Key
from ..model.layers import Binding, Layer
from ..model.resolution import Resolution
from ..model.resources import MEMORY, TIME, NodeSize, Resource
from ..model.selectors import TestName
from ..model.units import KIB, MIB, describe_duration, divide_up
from ..resolve.forecast import describe_violation
from ..schedulers import scheduler_named
from ..schedulers.cluster import Cluster
from .record import RangeJson
from .what_if import RESIZED, WhatIf, amount_of, shape_of

NO_REQUEST = 'it has no memory request'
ALL_OF_A_NODE = "it asks for all of a node's memory"

_BEATEN = 'a limit, a template or a higher layer would keep an override from setting it'
_LEAST = {MEMORY: 64 * MIB, TIME: 60}
_MOST = {MEMORY: 64 * KIB**4, TIME: 360 * 86400}
_PROBE = 16 * KIB * MIB  # This is so large that no rounding hides how often it counts.


class AllowedRange(NamedTuple):
    """Advice may give a job these amounts of one resource, in bytes per node or in seconds."""

    own: float | None  # The job gets this much with no advice.
    key: Key | None = None  # An override of this key sets the amount. With None, none can.
    obstacle: str = ''  # This stands in the way of any override, or else of one above `most`.
    times: int = 1  # The override's value counts this many times on a node.
    least: int = 0
    most: int | None = None
    rival: str = ''  # This other rule overrides the same resource.
    with_max: bool = False  # The job has to reserve its max, so an override sets that too.

    @property
    def is_per_cpu(self) -> bool:
        return self.key == PER_CPU or self.times > 1

    def as_json(self, scale: float = 1) -> RangeJson:
        return {
            'key': self.key and '.'.join(self.key),
            'own': as_json.number(self.own and self.own * scale),
            'times': as_json.finite(self.times * scale),
            'least': as_json.finite(self.least * scale),
            'most': self.most and as_json.finite(self.most * scale),
            'obstacle': self.obstacle,
            'rival': self.rival,
            'with_max': self.with_max,
        }


Ranges = Mapping[Resource, AllowedRange]


def ranges_as_json(ranges: Ranges, crowding: float) -> dict[str, RangeJson]:
    """The job has had `crowding` times its fewest CPUs on a node, and memory per CPU with them."""
    return {
        str(resource): allowed.as_json(crowding if resource is MEMORY and allowed.is_per_cpu else 1)
        for resource, allowed in ranges.items()
    }


class _Found(NamedTuple):
    ranges: Ranges
    are_independent: bool  # The job may have the most memory and the most time together.


class KnownRanges:
    """These are the ranges that one run has found. Each takes several resolutions to find."""

    def __init__(self) -> None:
        self.by_request: dict[object, _Found] = {}
        self.last_ends: dict[object, int] = {}  # Other jobs' ranges tend to end at these too.


def _request_of(what_if: WhatIf, actual: Resolution) -> object:
    """Give a job's rules and its request, except the amounts that advice would replace."""
    job, naming = what_if.job, scheduler_named(what_if.job.scheduler).syntax.naming_options

    def blanked(binding: Binding) -> Binding:
        if binding.layer >= Layer.OVERRIDES:
            return binding
        keys = (key for name, key in (SIZE, PER_CPU, TIME_LIMIT) if name == binding.resource)
        blanks = {key: '' for key in keys if binding.values.get(key)}
        return binding._replace(values={**binding.values, **blanks})

    rest = job._replace(
        scope=job.scope._replace(test=TestName(), tags=frozenset()),
        stagedir='',
        bindings=tuple(map(blanked, job.bindings)),
        time_limit=bool(job.time_limit),
        launcher=job.launcher._replace(executable='', variables=frozenset()),
        # The commands matter only if they hold a directive.
        commands=job.commands if any('#' in command for command in job.commands) else (),
    )
    amounts = (x for x in actual.allocation.requested if x.resource in (MEMORY, TIME))
    replaced = [source for asked in amounts for source in asked.sources]
    lines = (line for d in actual.directives if d.name not in naming for line in d.sources)
    others = tuple(line.text for line in lines if line not in replaced)
    findings = frozenset((found.code, found.subject) for found in actual.findings)
    share = actual.charge and actual.charge.share
    return repr(rest), others, findings, actual.memory.takes_all, what_if.settings, share


def _refusal(cluster: Cluster | None, resolution: Resolution) -> str:
    if not cluster or not resolution.allocation.can_query:
        return ''
    job, directives = resolution.job, resolution.directives
    proof, syntax = (
        cluster.forecast(directives, job, NodeSize()).proof,
        scheduler_named(job.scheduler).syntax,
    )
    return f'cannot-run: {describe_violation(proof, directives, syntax)}' if proof else ''


def _overrides(allowed: AllowedRange, amount: int) -> tuple[Binding, ...]:
    """`amount` is the value of the key, which may count several times on a node."""
    key = allowed.key
    assert key
    values = {key[1]: describe_duration(amount) if key == TIME_LIMIT else f'{amount // MIB}Mi'}
    if allowed.with_max:
        values[MAX[1]] = f'{amount // MIB * allowed.times}Mi'
    return (Binding(key[0], values, Layer.OVERRIDES, rule='the advice'),)


@dataclass
class RangeFinder:
    """This finds the ranges of one job. The cluster's limits hold even if no rule names it."""

    what_if: WhatIf
    actual: Resolution
    cluster: Cluster | None
    known: KnownRanges
    _trials: dict[tuple[Key, int], Resolution] = field(default_factory=dict)

    @cached_property
    def unadvised(self) -> Resolution:
        """This is the job's first attempt, at its own request."""
        if self.actual.advice or self.what_if.job.kill_reasons:
            return self.what_if.first_attempt(self.what_if.settings.overrides)
        return self.actual

    def ranges(self) -> Ranges:
        """Jobs that differ only in their memory and their time share their ranges, if they can."""
        unadvised = self.unadvised
        request = _request_of(self.what_if, self.actual), self.cluster
        found = self.known.by_request.get(request)
        if not found or not self._is_covered(found, unadvised):
            found = self.known.by_request[request] = self._search(unadvised)
        return {x: found.ranges[x]._replace(own=amount_of(unadvised, x)) for x in RESIZED}

    def _is_covered(self, found: _Found, unadvised: Resolution) -> bool:
        def holds(resource: Resource, allowed: AllowedRange) -> bool:
            own, has = amount_of(unadvised, resource), amount_of(self.actual, resource)
            if own == allowed.own:
                return True
            is_within = has and allowed.least <= has <= (allowed.most or _MOST[resource.counts_as])
            return bool(found.are_independent and allowed.key and not allowed.rival and is_within)

        return all(holds(*entry) for entry in found.ranges.items())

    def _search(self, unadvised: Resolution) -> _Found:
        if _refusal(self.cluster, self.actual):
            self.cluster = None  # The job has run, so a cluster that would refuse it is misread.
        rivals = {
            override.resource: override.rule
            for lacking in (MEMORY, TIME)
            for override in self.what_if.responsible(lacking, self.what_if.settings.overrides)
        }
        ranges = {x: self._range(x, unadvised)._replace(rival=rivals.get(x, '')) for x in RESIZED}
        return _Found(ranges, self._are_independent(ranges))

    def _are_independent(self, ranges: Ranges) -> bool:
        """A queue for long jobs may allow less memory, and a QOS may limit their product."""
        overrides = tuple(
            override
            for resource in (MEMORY, TIME)
            if (allowed := ranges[resource]).key
            for override in _overrides(allowed, (allowed.most or _MOST[resource]) // allowed.times)
        )
        tried = self.what_if.first_attempt(self.what_if.settings.overrides + overrides)
        return not tried.refuses and not _refusal(self.cluster, tried)

    def _range(self, resource: Resource, unadvised: Resolution) -> AllowedRange:
        own, has = amount_of(unadvised, resource), amount_of(self.actual, resource)
        timed = scheduler_named(self.what_if.job.scheduler).syntax.timed_options
        if resource is not TIME and not own:
            return AllowedRange(own, obstacle=NO_REQUEST if resource is MEMORY else '')
        if resource is MEMORY and unadvised.memory.takes_all:
            return AllowedRange(own, obstacle=ALL_OF_A_NODE)
        with_max = resource is not TIME and unadvised.memory.reserves_max
        if with_max and resource is not MEMORY:
            return AllowedRange(own)
        for directive in unadvised.directives if resource is TIME else ():
            if directive.name in timed:
                return AllowedRange(own, obstacle=f'{directive.name} depends on its time limit')
        start = int(has) if has and has < math.inf else _LEAST[resource.counts_as]
        obstacles = []
        for key, times in (
            self._memory_keys(unadvised) if resource is MEMORY else [(RESIZED[resource], 1)]
        ):
            allowed = AllowedRange(own, key, times=times, with_max=with_max)
            if obstacle := self._obstacle(resource, allowed, start):
                amounts = (start // 2, start, 2 * start)
            else:
                allowed = self._with_ends(resource, allowed, start)
                amounts = (allowed.least, start, allowed.most or _MOST[resource.counts_as])
            has_effect = len({amount_of(self._tried(allowed, x), resource) for x in amounts}) > 1
            if has_effect and not obstacle:
                return allowed
            obstacles.append(obstacle if has_effect else _BEATEN)
        return AllowedRange(own, obstacle=obstacles[0])

    def _memory_keys(self, unadvised: Resolution) -> Iterator[tuple[Key, int]]:
        """Give the keys that may set memory, each with how many times it counts on a node.

        One that keeps the job's own option comes first, as its steps and its site may need that.
        """
        names, others = {directive.name for directive in unadvised.directives}, []
        for key in (SIZE, PER_CPU):
            probe = _overrides(
                AllowedRange(None, key, with_max=unadvised.memory.reserves_max), _PROBE
            )
            overrides = self.what_if.settings.overrides + probe
            tried = self.what_if.first_attempt(overrides, limits={})
            times = max(1, round(min(tried.memory.size or 0, _MOST[MEMORY] * KIB) / _PROBE))
            if names <= {directive.name for directive in tried.directives}:
                yield key, times
            else:
                others.append((key, times))
        yield from others

    def _tried(self, allowed: AllowedRange, amount: int) -> Resolution:
        assert allowed.key
        step = 1 if allowed.key == TIME_LIMIT else MIB
        trial = allowed.key, divide_up(amount or 1, allowed.times * step) * step
        if trial not in self._trials:
            overrides = self.what_if.settings.overrides + _overrides(allowed, trial[1])
            self._trials[trial] = self.what_if.first_attempt(overrides)
        return self._trials[trial]

    def _obstacle(self, resource: Resource, allowed: AllowedRange, amount: int) -> str:
        """Say why an override of this amount would not simply take effect."""
        tried = self._tried(allowed, amount)
        known = {(found.code, found.subject) for found in self.actual.findings}
        for found in tried.findings:
            is_new = found.level is Level.WARNING and (found.code, found.subject) not in known
            if found.refuses or is_new:
                return f'{found.code}: {found.message}'
        # Whole cores may double the memory that is written per CPU.
        is_set = amount <= (amount_of(tried, resource) or 0) <= 2 * amount
        if not is_set or shape_of(tried) != shape_of(self.actual):
            return _BEATEN
        return _refusal(self.cluster, tried)

    def _with_ends(self, resource: Resource, allowed: AllowedRange, start: int) -> AllowedRange:
        step = 1 if resource is TIME else MIB * allowed.times

        def obstacle(steps: int) -> str:
            return self._obstacle(resource, allowed, steps * step)

        def furthest(end: int, direction: int) -> int:
            """Bisect between `start` and `end`. All that is refused lies on the far side."""
            good, bad = divide_up(start, step), divide_up(end, step) + direction
            place = self.what_if.job.scope.partition, resource, step, direction
            last = self.known.last_ends.get(place, bad - direction)
            guesses = [last + direction, last]
            while (bad - good) * direction > 1:
                middle = guesses.pop() if guesses else (good + bad) // 2
                if min(good, bad) < middle < max(good, bad):
                    good, bad = (good, middle) if obstacle(middle) else (middle, bad)
            self.known.last_ends[place] = good
            return good

        highest = _MOST[resource.counts_as]
        least, most = furthest(_LEAST[resource.counts_as], -1), furthest(highest, +1)
        if most * step >= highest:
            return allowed._replace(least=least * step)
        return allowed._replace(least=least * step, most=most * step, obstacle=obstacle(most + 1))
