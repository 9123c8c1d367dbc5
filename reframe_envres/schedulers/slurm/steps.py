"""Read how much memory the steps in a job's script ask for. Slurm refuses one that has more."""

import math
import re
from contextlib import suppress

from ...model.allocation import Allocation
from ...model.findings import Fault
from ...model.resources import CPUS, GPUS
from ...model.units import MIB, parse_size

_STEP = re.compile(r'\bsrun\b.*')
_MEMORY = re.compile(r"""(?<![\w-])--mem(-per-[cg]pu)?(?:=|\s+)["']?([^\s"';&|)]+)""")
_IN_THE_BACKGROUND = re.compile(r'(?<![&>|])&(?![&>])')
_TIMES = {'-per-cpu': CPUS, '-per-gpu': GPUS}


def memory_of_steps(script: str, allocation: Allocation) -> float:
    most: float = 0
    script = script.replace('\\\n', ' ')
    if _STEP.search(script) and _MEMORY.search(_STEP.sub('', script)):
        return math.inf  # A variable or a wrapper may hand that option to srun.
    for step in _STEP.findall(script):
        for unit, text in _MEMORY.findall(step):
            size = math.inf  # The shell works it out.
            with suppress(Fault):
                size = parse_size(text, MIB)
            if size and _IN_THE_BACKGROUND.search(step):  # We cannot count the steps beside it.
                return math.inf
            most = max(most, size * max(1, allocation.holds(_TIMES[unit]) if unit else 1))
    return most
