"""Find out whether a job was killed for its memory or its time, and say so."""

import glob
import os
from contextlib import suppress
from typing import Any

from reframe.core.exceptions import ReframeError

from ..model.diagnostics import Diagnostic, Severity
from ..model.quantities import describe_duration, describe_size
from ..model.resolution import Enforcer, MemoryLimits
from ..schedulers import scheduler_named
from .session import Session, TestJob

_TAIL_BYTES = 64 * 1024


class OutOfMemoryError(ReframeError):  # type: ignore[misc]
    pass


class OutOfTimeError(ReframeError):  # type: ignore[misc]
    pass


def as_error(kill: Diagnostic, label: str) -> Exception:
    error = OutOfMemoryError if kill.code == 'out-of-memory' else OutOfTimeError
    return error(kill.about(label).removesuffix('.'))  # ReFrame may add ': <the symptom>'


def examine(session: Session, ended: TestJob) -> Diagnostic | None:
    job, memory, scheduler = (
        ended.job,
        ended.resolution.memory,
        scheduler_named(ended.spec.scheduler),
    )
    used = ended.watch and ended.watch.stopped_at
    cause = 'memory' if used else scheduler.kill_reason(job.state or '', job.exitcode, _tail(job))
    if not cause:
        return None
    if session.retries:
        session.kill_reasons.setdefault((ended.test.unique_name, ended.spec.scope), []).append(
            cause
        )

    code, usual = f'out-of-{cause}', Severity.ERROR
    if used:
        what = (
            f'the watchdog stopped job {job.jobid} at {describe_size(used)} of memory per node, '
            f'above its hard limit of {describe_size(memory.hard or 0)}.'
        )
    elif cause == 'memory':
        what = f'the scheduler killed job {job.jobid}, which ran out of memory at {_limit(memory)}.'
        # Some tests provoke this, to check that the scheduler enforces their request.
        usual = Severity.ERROR if memory.by_policy else Severity.WARNING
    else:
        time = ended.resolution.allocation.time
        limit = (
            f'its time limit of {describe_duration(time)}'
            if time
            else "the scheduler's default time limit"
        )
        what = f'job {job.jobid} ran out of time, and was killed at {limit}.'
    fix = f"Ask for more {cause}, or set the policy's grow_on_retry and use --max-retries."
    return session.policy.diagnostic(code, type(ended.test).__name__, f'{what} {fix}', usual)


def _limit(memory: MemoryLimits) -> str:
    if memory.size is None:
        return "the scheduler's default limit"
    if memory.hard in (None, memory.size):
        return f'its limit of {describe_size(memory.size)} per node'
    size, hard = describe_size(memory.size), describe_size(memory.hard or 0)
    if memory.enforced_by is Enforcer.WATCHDOG:
        return f'its reservation of {size} per node, in spite of memory_oversubscription'
    return f'its reservation of {size} or its hard limit of {hard} per node'


def _tail(job: Any) -> str:
    """Of stdout too, as a job may join the two, and of each task of an array."""
    tails = []
    for name in (job.stderr, job.stdout):
        path = os.path.join(job.workdir, name)
        parts = glob.glob(f'{glob.escape(path)}_*') if getattr(job, 'is_array', False) else []
        for part in (path, *parts):
            with suppress(OSError), open(part, 'rb') as file:
                file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL_BYTES))
                tails.append(file.read().decode(errors='replace'))
    return '\n'.join(tails)
