"""Compare what a job's header asks for with what the scheduler has given it.

"Less" goes by the header alone, and not by what we foresee that the scheduler adds to it.
"""

import math
from collections.abc import Collection, Iterator
from enum import Enum
from typing import NamedTuple

from .allocation import Allocation, Granted
from .forecast import Forecast
from .resources import CPUS, GPUS, MEMORY, NODES, TIME, Resource
from .units import MIB, describe_duration

EXCLUSIVE, PARTITION, QOS = 'exclusive', 'partition', 'qos'
_MINUTE = 60  # Slurm rounds a time limit up to this.


class Change(str, Enum):
    LESS = 'less'
    MORE = 'more'
    MOVED = 'moved'


class Difference(NamedTuple):
    """Amounts are those of the whole job, or of one task of an array. math.inf is no time limit."""

    subject: str
    change: Change
    asked: float | str  # For exclusive use these two are 1 and 0, and for a move they are names.
    got: float | str

    def __str__(self) -> str:
        """This follows a word for the job."""
        if isinstance(self.asked, str) or isinstance(self.got, str):
            place = 'with the QOS' if self.subject == QOS else 'in'
            return f'ran {place} {self.got!r}, and its header leads to {self.asked!r}'
        if self.subject == EXCLUSIVE and self.asked:
            return 'asked for exclusive use of its nodes, and did not get it'
        if self.subject == EXCLUSIVE:
            return 'got exclusive use of its nodes, and had not asked for it'
        resource = Resource(self.subject)
        if resource is TIME:
            asked, got = (_time_limit(x) for x in (self.asked, self.got))
            return f'asked for {asked}, and got {got}'
        asked = resource.describe(self.asked) if self.asked else f'no {resource.noun}'
        in_all = ' in all' if resource is MEMORY else ''
        got = resource.figure(self.got) if self.got else 'none'
        return f'asked for {asked}{in_all}, and got {got}'


def _time_limit(seconds: float) -> str:
    return (
        'no time limit' if seconds == math.inf else f'a time limit of {describe_duration(seconds)}'
    )


class Destinations(NamedTuple):
    """A header leads to one of these partitions and QOS. Each is empty if we cannot tell."""

    partitions: Collection[str] = ()
    qos: Collection[str] = ()


def differences(allocation: Allocation, granted: Granted) -> list[Difference]:
    found = [*_in_amounts(allocation, granted), *_in_time(allocation, granted)]
    if granted.is_exclusive not in (None, allocation.is_exclusive):
        change = Change.LESS if allocation.is_exclusive else Change.MORE
        found.append(
            Difference(
                EXCLUSIVE, change, int(allocation.is_exclusive), int(granted.is_exclusive or 0)
            )
        )
    return found


def _in_amounts(allocation: Allocation, granted: Granted) -> Iterator[Difference]:
    copies = allocation.most.jobs or 1
    for resource in (NODES, CPUS, GPUS, MEMORY):
        asked, got = getattr(allocation.stated, resource), getattr(granted, resource)
        stated = allocation.largest(resource)
        if stated and stated.is_all:  # Only the cluster tells how much that is.
            asked = allocation.least.memory / copies if allocation.forecast.bounds else 0
        is_stated = resource in (NODES, GPUS) or (stated and 0 < asked < math.inf)
        if got is None or not is_stated:
            continue
        if resource is MEMORY and abs(got - asked) < MIB:  # Each scheduler rounds in its own way.
            continue
        # All CPUs and GPUs come with exclusive use, which is a difference of its own.
        is_of_whole_nodes = granted.is_exclusive and resource in (CPUS, GPUS)
        most = max(asked, getattr(allocation.most, resource) / copies)
        if got < asked and not (resource is NODES and allocation.may_share_hosts):
            yield Difference(str(resource), Change.LESS, asked, got)
        elif got > most and not is_of_whole_nodes:
            yield Difference(str(resource), Change.MORE, asked, got)


def _in_time(allocation: Allocation, granted: Granted) -> Iterator[Difference]:
    asked, got = allocation.largest(TIME), granted.seconds
    if not asked or got is None:
        return
    if got < (least := min(asked.amount, asked.will_do_with or math.inf)):
        yield Difference(str(TIME), Change.LESS, least, got)
    elif got >= asked.amount + _MINUTE and asked.amount < math.inf:
        yield Difference(str(TIME), Change.MORE, asked.amount, got)


def is_foreseen(found: Difference, granted: Granted, forecast: Forecast) -> bool:
    """Whole cores, MaxMemPerCPU and an exclusive partition give every job more, with no filter."""
    if found.change is not Change.MORE or found.subject == TIME or not forecast.bounds:
        return False
    if found.subject == EXCLUSIVE:
        return (granted.cpus or math.inf) <= sum(x.most.cpus for x in forecast.bounds)
    return bool(float(found.got) <= sum(getattr(x.most, found.subject) for x in forecast.bounds))


def moves(destinations: Destinations, granted: Granted) -> Iterator[Difference]:
    for subject, asked, got in (
        (PARTITION, destinations.partitions, granted.partition),
        (QOS, destinations.qos, granted.qos),
    ):
        if asked and got and got not in asked:
            yield Difference(subject, Change.MOVED, ','.join(sorted(asked)), got)


def time_limit(asked: float | None, got: float | None) -> float | None:
    """Give the limit that a job has had. A limit that was only rounded up stays as it was asked."""
    if not got or (asked is not None and asked <= got < asked + _MINUTE):
        return asked
    return got if asked is not None or got < math.inf else None


def memory_factor(allocation: Allocation, granted: Granted) -> float:
    """Tell how many times its request the job has got on a node. That is 1 if nothing differs."""
    changed = next((x for x in _in_amounts(allocation, granted) if x.subject == MEMORY), None)
    if not granted.memory or not changed:
        return 1
    stated = allocation.stated
    nodes = stated.nodes if allocation.may_share_hosts else granted.nodes
    return (granted.memory / nodes) / (float(changed.asked) / stated.nodes)
