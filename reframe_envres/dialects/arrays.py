"""Job arrays, which Slurm, PBS and Torque all write like `0-15:4,20%2`."""

import re
from functools import lru_cache

_RANGE = re.compile(r'(\d{1,9})(?:-(\d{1,9})(?::([1-9]\d{0,8}))?)?', re.ASCII)


@lru_cache(maxsize=1024)
def running_at_once(spec: str) -> int:
    indices, _, throttle = spec.partition('%')
    count = sum(
        len(range(int(first), int(last or first) + 1, int(step or 1)))
        for first, last, step in _RANGE.findall(indices)
    )
    at_once = _RANGE.fullmatch(throttle)
    return max(1, min(count, int(at_once[1]) or count) if at_once else count)
