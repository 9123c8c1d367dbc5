"""Advice is a rule that `suggest` has written. It holds only for the request that it names."""

import math
from collections.abc import Mapping
from enum import Enum
from typing import NamedTuple

from .resources import CPUS, GPUS, HARD_MEMORY, MEMORY, NODES, TIME, Resource
from .units import KIB, MIB, describe_duration, spell_size

# This is what a job asks for, by the keys of a rule's advice_for. What it leaves open has no key.
# Memory, CPUs and GPUs are for each node.
Asked = Mapping[str, float]

TASKS = 'tasks'
UNBOUNDED = 'all'
# Advice sets each resource through one of these keys.
ADVISED_KEYS = {
    MEMORY: ('memory.size', 'memory.per_cpu'),
    HARD_MEMORY: ('memory.max',),
    TIME: ('time.limit',),
}
NOUNS = {MEMORY: 'memory', HARD_MEMORY: 'hard limit', TIME: 'time'}
_COUNTS = {NODES: NODES.noun, TASKS: TASKS, CPUS: CPUS.noun, GPUS: GPUS.noun}
# These are the keys of advice_for, each with its name in a sentence.
ASKED_KEYS = {str(key): noun for key, noun in NOUNS.items()}
ASKED_KEYS |= {str(key): f'number of {noun}' for key, noun in _COUNTS.items()}


def spell(key: str, amount: float) -> str:
    """Write an amount as a policy states it."""
    if amount == math.inf:
        return UNBOUNDED
    if key in (MEMORY, HARD_MEMORY):
        return spell_size(math.ceil(amount), {'Mi': MIB, 'Gi': KIB * MIB})
    return describe_duration(amount) if key == TIME else str(math.ceil(amount))


def parse(key: str, value: object) -> float:
    if value == UNBOUNDED:
        return math.inf
    return Resource(key).parse(str(value)) if key in ADVISED_KEYS else int(str(value))


def first_change(before: Asked, now: Asked) -> str:
    """Describe how a request has changed, or give nothing if it is the same."""
    for key in ASKED_KEYS:
        if key == TASKS and not (key in before and key in now):  # Record 1 does not have them.
            continue
        old, new = (spell(key, x[key]) if x.get(key) else 'none' for x in (before, now))
        if old != new:
            return f'{ASKED_KEYS[key]} has changed from {old} to {new}'
    return ''


class AdviceRule(NamedTuple):
    name: str
    written_for: Asked | None  # The files of release 0.1 do not name the request.


class AdviceInForce(NamedTuple):
    """This is what advice has made of one job's request."""

    rule: str
    amounts: Mapping[str, float]  # The keys are those of the rule's overrides, like memory.size.
    own: Asked
    advised: Asked

    def changes(self, resource: Resource) -> bool:
        return self.own.get(resource) != self.advised.get(resource)

    def lowers(self, resource: Resource) -> bool:
        """A job that asks for none gets an amount only after the default has killed it."""
        return self.advised.get(resource, math.inf) < self.own.get(resource, 0)

    def __str__(self) -> str:
        def figure(asked: Asked, resource: Resource) -> str:
            return resource.figure(asked[resource]) if resource in asked else 'the default'

        changes = (
            f'{noun} {figure(self.advised, resource)} in place of {figure(self.own, resource)}'
            for resource, noun in NOUNS.items()
            if self.changes(resource)
        )
        return f'the advice of {self.rule} ({", ".join(changes)})'


class TooTight(NamedTuple):
    """This advice has got a job killed, and its test has then passed at its own request."""

    advice: AdviceInForce
    killed_for: Resource | None  # With None, Slurm has refused one of the job's steps.


class Excuse(str, Enum):
    """Why a test's result says nothing about the request of one of its jobs."""

    NOT_SUBMITTED = 'not-submitted'
    NOT_STARTED = 'not-started'
    CANCELLED = 'cancelled'
    RUN_JOB = 'run-job'  # It is a build, and what went wrong concerns the job that ran after it.
