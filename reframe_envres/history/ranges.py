"""How far an override could resize a job, found by trying, so that advice is never refused."""

import math
from collections.abc import Callable, MutableMapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from ..model import as_json
from ..model.as_json import Json
from ..model.findings import Fault, Level
from ..model.job import ALWAYS_OFFERED, PER_CPU, SIZE, TIME_LIMIT, Key
from ..model.layers import Binding, Layer
from ..model.resolution import Resolution
from ..model.units import KIB, MIB, describe_duration, divide_up, parse_duration, parse_size
from ..policy.rules import Settings
from ..schedulers import scheduler_named
from .what_if import MEMORY, QUANTITIES, TIME, Quantity, WhatIf, shape_of

NO_REQUEST = 'it has no memory request'
ALL_OF_A_NODE = "it asks for all of a node's memory"

_BEATEN = 'a limit, a template or a higher layer would keep an override from setting it'
_LEAST = {'memory': 64 * MIB, 'time': 60}
_MOST = {'memory': 64 * KIB**4, 'time': 360 * 86400}
_PROBE = 16 * KIB * MIB  # large enough that no rounding hides how often it counts


class AllowedRange(NamedTuple):
    """Of one quantity, in bytes per node or in seconds."""

    own: float | None  # what the job gets with no advice
    key: Key | None = None  # the binding that sets it, or None
    obstacle: str = ''  # to any override, or else to one above `most`
    times: int = 1  # that the binding counts on a node
    least: int = 0
    most: int | None = None
    rival: str = ''  # a rule that overrides it too

    @property
    def is_per_cpu(self) -> bool:
        return self.key == PER_CPU or self.times > 1

    def as_json(self, scale: float = 1) -> Json:
        amounts = {name: getattr(self, name) for name in ('own', 'times', 'least', 'most')}
        return {
            'key': self.key and '.'.join(self.key),
            **{name: as_json.number(x and x * scale) for name, x in amounts.items()},
            'obstacle': self.obstacle,
            'rival': self.rival,
        }


class Resizing(NamedTuple):
    memory: AllowedRange
    max: AllowedRange
    time: AllowedRange

    def as_json(self, crowding: float) -> Json:
        """`crowding` is how many times the fewest CPUs the job has had on a node."""
        memory = self.memory.as_json(crowding if self.memory.is_per_cpu else 1)
        return {'memory': memory, 'max': self.max.as_json(), 'time': self.time.as_json()}


def advised(settings: Settings) -> dict[str, int]:
    """The advice that is in force, by binding."""
    amounts = {}
    for binding in (binding for binding in settings.overrides if binding.is_advice):
        for key in ALWAYS_OFFERED:
            if binding.resource == key[0] and key[1] in binding.values:
                with suppress(Fault):
                    read = parse_duration if key == TIME_LIMIT else parse_size
                    amounts['.'.join(key)] = read(str(binding.values[key[1]]))
    return amounts


def _override(key: Key, amount: int) -> Binding:
    text = describe_duration(amount) if key == TIME_LIMIT else f'{amount // MIB}Mi'
    return Binding(key[0], {key[1]: text}, Layer.OVERRIDES, rule='the advice')


@dataclass
class RangeFinder:
    trials: WhatIf
    actual: Resolution
    refusal: Callable[[Resolution], str]  # the scheduler's
    bounds: MutableMapping[object, int]  # the last ones found, as like jobs have the same

    def resizing(self) -> Resizing:
        others = tuple(b for b in self.trials.settings.overrides if not b.is_advice)
        own = self.trials.first_attempt(others)
        rivals = {
            culprit.quantity: culprit.rule
            for cause in ('memory', 'time')
            for culprit in self.trials.culprits(cause, others)
        }
        return Resizing(
            *(self._leeway(q, own)._replace(rival=rivals.get(q, '')) for q in QUANTITIES)
        )

    def _leeway(self, quantity: Quantity, unadvised: Resolution) -> AllowedRange:
        own, has = quantity.of(unadvised), quantity.of(self.actual)
        timed = scheduler_named(self.trials.job.scheduler).timed_options
        if quantity is not TIME and not own:
            return AllowedRange(own, obstacle=NO_REQUEST if quantity is MEMORY else '')
        if quantity is MEMORY and unadvised.memory.takes_all:
            return AllowedRange(own, obstacle=ALL_OF_A_NODE)
        for directive in unadvised.directives if quantity is TIME else ():
            if directive.name in timed:
                return AllowedRange(own, obstacle=f'{directive.name} depends on its time limit')
        start = int(has) if has and has < math.inf else _LEAST[quantity.cause]
        keys = self._memory_keys(unadvised) if quantity is MEMORY else [(quantity.key, 1)]
        obstacles = []
        for key, times in keys:
            leeway = AllowedRange(own, key, times=times)
            amounts = (start // 2, start, 2 * start)
            gets = (quantity.of(self._tried(leeway, amount)) for amount in amounts)
            has_effect = any(a != b for a, b in pairwise(gets))
            if not (obstacle := self._obstacle(quantity, leeway, start) if has_effect else _BEATEN):
                return self._bounded(quantity, leeway, start)
            obstacles.append(obstacle)
        return AllowedRange(own, obstacle=obstacles[0])

    def _memory_keys(self, unadvised: Resolution) -> list[tuple[Key, int]]:
        """First one that keeps the job's spelling, which its steps and its site may depend on."""
        names, found = {directive.name for directive in unadvised.directives}, []
        for key in (SIZE, PER_CPU):
            overrides = (*self.trials.settings.overrides, _override(key, _PROBE))
            tried = self.trials.first_attempt(overrides, limits={})
            is_respelt = not names <= {directive.name for directive in tried.directives}
            size = min(tried.memory.size or 0, _MOST['memory'] * KIB)
            found.append((is_respelt, key, max(1, round(size / _PROBE))))
        return [(key, times) for _, key, times in sorted(found, key=lambda entry: entry[0])]

    def _tried(self, leeway: AllowedRange, amount: int) -> Resolution:
        assert leeway.key
        step = 1 if leeway.key == TIME_LIMIT else MIB
        override = _override(leeway.key, divide_up(amount or 1, leeway.times * step) * step)
        return self.trials.first_attempt((*self.trials.settings.overrides, override))

    def _obstacle(self, quantity: Quantity, leeway: AllowedRange, amount: int) -> str:
        """Why an override of this amount would not simply take effect."""
        tried = self._tried(leeway, amount)
        known = {found[:2] for found in self.actual.findings}
        for found in tried.findings:
            is_new = found.level is Level.WARNING and found[:2] not in known
            if found.refuses or is_new:
                return f'{found.code}: {found.message}'
        # Whole cores may double memory that is written per CPU.
        is_set = amount <= (quantity.of(tried) or 0) <= 2 * amount
        if not is_set or shape_of(tried) != shape_of(self.actual):
            return _BEATEN
        return self.refusal(tried)

    def _bounded(self, quantity: Quantity, leeway: AllowedRange, start: int) -> AllowedRange:
        step = 1 if quantity is TIME else MIB * leeway.times

        def obstacle(steps: int) -> str:
            return self._obstacle(quantity, leeway, steps * step)

        def furthest(end: int, direction: int) -> int:
            """From `start` towards `end`, in steps. What is refused lies all at the far side."""
            good, bad = divide_up(start, step), divide_up(end, step) + direction
            place = self.trials.job.scope.partition, quantity.key, step, direction
            last = self.bounds.get(place, bad - direction)
            guesses = [last + direction, last]
            while (bad - good) * direction > 1:
                middle = guesses.pop() if guesses else (good + bad) // 2
                if min(good, bad) < middle < max(good, bad):
                    good, bad = (good, middle) if obstacle(middle) else (middle, bad)
            self.bounds[place] = good
            return good

        least, most = furthest(_LEAST[quantity.cause], -1), furthest(_MOST[quantity.cause], +1)
        if most * step >= _MOST[quantity.cause]:
            return leeway._replace(least=least * step)
        return leeway._replace(least=least * step, most=most * step, obstacle=obstacle(most + 1))
