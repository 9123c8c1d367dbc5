"""Tell from a Slurm job's state and output whether it was killed for its memory or its time."""

import math
import re
from contextlib import suppress
from typing import NamedTuple

from ...model.findings import Fault
from ...model.resolution import Resolution
from ...model.resources import MEMORY, TIME, Resource
from ...model.units import describe_size, parse_size
from ..status import Ending, JobRef, KillSign
from .kernel_peak import STEP_NAME
from .settings import Settings, kernel_may_enforce, kills_on_samples
from .values import read_tres

STEP_FIELDS = 'JobID,State,AllocTRES,TRESUsageInTot,JobName'

_KILLED = re.compile(
    r'(?P<memory>error: (?:Exceeded job memory limit|\S+ ?\S* exceeded (?:virtual )?memory limit'
    r'|Detected \d+ oom[-_]kill event|\S+ tasks? \S+ Out Of Memory))'
    r'|(?P<time>\*\*\* JOB \d+ ON \S+ CANCELLED AT \S+ DUE TO TIME LIMIT)'
)
_STEP_KILLED = re.compile(r'(?:StepId=|Step )\d+\.\d+ exceeded memory limit \(\d+ > (\d{1,20})\)')
_WHOLE_JOB_KILLED = re.compile(
    r'Job \d+ exceeded memory|\d\.batch\b.*(?:exceeded|OOM|out-of-memory)'
)
_KILLED_JOB = re.compile(r'(\d+)(?:\.\w+)? exceeded .*memory|oom[-_]kill event.* StepId=(\d+)')
_HELD = re.compile(r'exceeded memory limit \((\d{1,20}) > \d+\)')
_REFUSED_STEP = re.compile(r'Unable to create step for job (\d+): Memory required by task')
_ENDED_FROM_OUTSIDE = ('CANCELLED', 'NODE_FAIL', 'BOOT_FAIL', 'PREEMPTED')
_SRUN_WITH_MEMORY = re.compile(r'\bsrun\b.* --mem(?:-per-[cg]pu)?[= ]')
_REDIRECTED_ERRORS = re.compile(r'2>|&>|>&|\|&|--(?:error|output)\b| -[eo] ')


def find_kill(ending: Ending, resolution: Resolution) -> KillSign | None:
    sign, states = _sign_in(ending, resolution), ending.state.split(',')
    if not sign or len(states) < 2:
        return sign
    # ReFrame has a state for each task of an array. One with a killed step is just FAILED.
    with_message = {own or other for own, other in _KILLED_JOB.findall(ending.text)}
    unexplained = states.count('FAILED') - max(0, len(with_message) - states.count('OUT_OF_MEMORY'))
    return sign._replace(has_other_failure=unexplained > 0)


def _sign_in(ending: Ending, resolution: Resolution) -> KillSign | None:
    for state, resource in (('OUT_OF_MEMORY', MEMORY), ('TIMEOUT', TIME)):
        if state in ending.state:
            return KillSign(resource, is_certain=True)
    # The squeue backend knows no final state, and OverMemoryKill leaves just FAILED.
    claims = [found.lastgroup for found in _KILLED.finditer(ending.text)]
    if not claims:
        return None
    resource = Resource(claims[-1])
    if resource is TIME:
        return KillSign(TIME)
    sign = KillSign(MEMORY, used=max(map(int, _HELD.findall(ending.text)), default=0))
    if _WHOLE_JOB_KILLED.search(ending.text):
        return sign
    if limits := [int(limit) for limit in _STEP_KILLED.findall(ending.text)]:
        size = resolution.memory.size or math.inf
        return sign._replace(step_limit=_own_limit(max(limits), size, resolution))
    if _has_step_with_memory(resolution):
        either = "a limit of its own or at the job's"
        return sign._replace(step_limit=either, may_be_jobs_limit=True)
    return sign


def was_cancelled(job_id: str, ending: Ending) -> bool:
    """OverMemoryKill leaves the same traces as scancel, and a message of its own beside them."""
    if _WHOLE_JOB_KILLED.search(ending.text):
        return False
    # The squeue backend knows no final state. Newer releases name the signal of scancel.
    by_user = rf'\*\*\* JOB {re.escape(job_id)} ON \S+ CANCELLED AT \S+ (\*|DUE to SIGNAL)'
    return any(x in ending.state for x in _ENDED_FROM_OUTSIDE) or bool(
        re.search(by_user, ending.text)
    )


def has_refused_step(job: JobRef, ending: Ending) -> bool:
    """Each task of an array has an id of its own, which we don't know."""
    refused = _REFUSED_STEP.findall(ending.text)
    return bool(refused) if job.has_parts else job.id in refused


def _has_step_with_memory(resolution: Resolution) -> bool:
    return any(map(_SRUN_WITH_MEMORY.search, resolution.job.commands))


def _own_limit(of_step: float, of_job: float, resolution: Resolution) -> str:
    """A step with no option of its own gets the job's memory, or its CPUs' share of that."""
    is_per_node = any(directive.name == '--mem' for directive in resolution.directives)
    is_own = (is_per_node or _has_step_with_memory(resolution)) and of_step < of_job
    return f'its own limit of {describe_size(of_step)}' if is_own else ''


def may_be_hidden(settings: Settings, ending: Ending, resolution: Resolution) -> bool:
    """Slurm tells of a step's kill only where the errors of its srun go, which may be any file.

    The kernel kills one process, and the job may go on to pass. So there we always have to look.
    """
    if kernel_may_enforce(settings):
        return True
    is_redirected = any(map(_REDIRECTED_ERRORS.search, resolution.job.commands))
    return kills_on_samples(settings) and (is_redirected or bool(ending.exit_code))


class _Row(NamedTuple):
    """This is a job or a step in the accounts. Its sizes are for each node, and 0 is unknown."""

    state: str
    limit: float
    used: float


def read_killed_step(text: str, settings: Settings, resolution: Resolution) -> KillSign | None:
    """`text` has the STEP_FIELDS of one job."""
    jobs: dict[str, _Row] = {}
    limits = []
    for cells in (line.split('|', 4) for line in text.splitlines()):
        if len(cells) < 5 or cells[4] in (STEP_NAME, 'extern'):
            continue
        (part, _, step), row = cells[0].partition('.'), _row_of(*cells[1:4])
        is_over = row.state.startswith(('CANCELLED', 'FAILED')) and 0 < row.limit < row.used
        if not step:
            jobs[part] = row
        elif row.state == 'OUT_OF_MEMORY' or (is_over and kills_on_samples(settings)):
            has_limits = row.limit and step != 'batch' and part in jobs
            limits.append(_own_limit(row.limit, jobs[part].limit, resolution) if has_limits else '')
    # The empty text comes first, and stands for a step that had all of the job's memory.
    return KillSign(MEMORY, is_certain=True, step_limit=min(limits)) if limits else None


def _row_of(state: str, given: str, usage: str) -> _Row:
    with suppress(Fault):
        tres, used = read_tres(given), re.search(r'(?<![\w/])mem=([^,]+)', usage)
        nodes = tres.get('node') or 1
        total = parse_size(used[1], bare_unit=1) if used else 0
        return _Row(state, tres.get('mem', 0) / nodes, total / nodes)
    return _Row(state, 0, 0)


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
