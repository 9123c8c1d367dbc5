"""Tell from a Slurm job's state and output whether it was killed for its memory or its time."""

import math
import re

from ...model.resolution import Resolution
from ...model.resources import MEMORY, TIME, Resource
from ...model.units import describe_size
from ..status import Ending, KillSign

_KILLED = re.compile(
    r'(?P<memory>error: (?:Exceeded job memory limit|\S+ ?\S* exceeded (?:virtual )?memory limit'
    r'|Detected \d+ oom[-_]kill event|\S+ tasks? \S+ Out Of Memory))'
    r'|(?P<time>\*\*\* JOB \d+ ON \S+ CANCELLED AT \S+ DUE TO TIME LIMIT)'
)
_STEP_KILLED = re.compile(r'(?:StepId=|Step )\d+\.\d+ exceeded memory limit \(\d+ > (\d{1,20})\)')
_WHOLE_JOB_KILLED = re.compile(
    r'Job \d+ exceeded memory|\d\.batch\b.*(?:exceeded|OOM|out-of-memory)'
)
_SRUN_WITH_MEMORY = re.compile(r'\bsrun\b.* --mem(?:-per-[cg]pu)?[= ]')


def find_kill(ending: Ending, resolution: Resolution) -> KillSign | None:
    for state, resource in (('OUT_OF_MEMORY', MEMORY), ('TIMEOUT', TIME)):
        if state in ending.state:
            return KillSign(resource, is_certain=True)
    # The squeue backend knows no final state, and OverMemoryKill leaves just FAILED.
    claims = [found.lastgroup for found in _KILLED.finditer(ending.text)]
    if not claims:
        return None
    resource = Resource(claims[-1])
    step_limit = _step_limit(ending.text, resolution) if resource is MEMORY else ''
    return KillSign(resource, step_limit=step_limit)


def _step_limit(output: str, resolution: Resolution) -> str:
    """Describe the limit, if a step of the job was killed at a memory limit of its own."""
    if _WHOLE_JOB_KILLED.search(output):
        return ''
    has_own = any(map(_SRUN_WITH_MEMORY.search, resolution.job.commands))
    if not (limits := [int(limit) for limit in _STEP_KILLED.findall(output)]):
        return "a limit of its own or at the job's" if has_own else ''
    # A step with no option of its own gets the job's memory, or its CPUs' share of that.
    is_per_node = any(directive.name == '--mem' for directive in resolution.directives)
    is_own = (has_own or is_per_node) and max(limits) < (resolution.memory.size or math.inf)
    return f'its own limit of {describe_size(max(limits))}' if is_own else ''


def read_verdict(text: str, job_id: str, resource: Resource, ending: Ending) -> bool | None:
    """Tell whether the states of a job's parts and steps confirm the kill in its output."""
    rows = re.findall(r'^(\d+)(\.\S+)?\|([A-Z_]+)', text, re.MULTILINE)
    steps = {state for _, step, state in rows if step}
    jobs = {state for _, step, state in rows if not step}
    if ending.exit_code is not None:  # Then ReFrame has its state from the accounts too.
        jobs.update(ending.state.split(','))
    ids = '|'.join({job_id, *(own for own, _, _ in rows)})
    if resource is TIME:
        is_its_own = re.search(rf'JOB ({ids}) ON .* TIME LIMIT', ending.text)
        return 'TIMEOUT' in jobs or (None if is_its_own and not jobs else False)
    if 'OUT_OF_MEMORY' in jobs | steps:
        return True
    # The states only tell that the job was killed. The message tells why, and names the job.
    named = rf'(?:StepId=|Step |[Jj]ob |step )({ids})\b'
    if not re.search(rf'{named}\S* exceeded .*memory|oom[-_]kill event.* {named}', ending.text):
        is_cancelled = re.search(rf'\*\*\* (JOB|STEP) ({ids})\b.* CANCELLED', ending.text)
        if not (is_cancelled and 'Exceeded job memory limit' in ending.text):
            return False
    if (jobs | steps) & {'FAILED', 'CANCELLED'}:
        return True
    return False if steps == {'COMPLETED'} else None
