"""Round amounts, for advice and for people to read."""

import math

from ..model.resources import TIME, Resource
from ..model.units import KIB, MIB, describe_duration


def rounded(size: float) -> str:
    """The page's script rounds in the same way, so that one amount never has two figures."""
    mib = math.ceil(size / MIB)
    return f'{math.floor(mib * 10 / KIB + 0.5) / 10:.15g} GiB' if mib >= KIB else f'{mib} MiB'


def say(resource: Resource, amount: float) -> str:
    return describe_duration(amount) if resource is TIME else rounded(amount)


def round_memory(size: float) -> int:
    step = 32 * MIB if size < 2 * KIB * MIB else 256 * MIB
    return math.ceil(size / step) * step


def time_for(elapsed: float, headroom: float = 2) -> int:
    """A job's time varies far more than its memory does, so it gets at least twice as much."""
    step = 300 if elapsed < 1800 else 900
    return max(1, math.ceil(max(2, headroom) * elapsed / step)) * step
