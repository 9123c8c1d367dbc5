"""Find out whether a job was killed for its memory or its time, and say so."""

import glob
import os
from contextlib import suppress
from typing import Any

from reframe.core.exceptions import ReframeError

from ..model.diagnostics import Diagnostic, Severity
from ..model.quantities import describe_duration, describe_size
from ..model.resolution import Enforcer, MemoryLimits
from ..record.follower import job_ref
from ..schedulers import scheduler_named
from ..schedulers.clients import Ending
from .jobs import TestJob
from .session import Session

_TAIL_BYTES = 64 * 1024


class OutOfMemoryError(ReframeError):  # type: ignore[misc]
    pass


class OutOfTimeError(ReframeError):  # type: ignore[misc]
    pass


def as_error(kill: Diagnostic, label: str) -> Exception:
    error = OutOfMemoryError if kill.code == 'out-of-memory' else OutOfTimeError
    return error(kill.about(label).removesuffix('.'))  # ReFrame may add ': <the symptom>'


def examine(session: Session, ended: TestJob) -> None:
    """A kill needs the scheduler's word. A job's output only tells us to ask for it."""
    job, scheduler = ended.job, scheduler_named(ended.spec.scheduler)
    if ended.watch and ended.watch.stopped_at:
        cause: str | None = 'memory'
    elif not (cause := scheduler.kill_reason(job.state or '', job.exitcode)):
        output, errors = _tail(job, job.stdout), _tail(job, job.stderr)
        claimed = scheduler.claimed_kill(output, errors)
        if not (claimed and session.follower and ended.resolution.allocation.watchable):
            return
        client = session.follower.client(scheduler.name)
        ending = Ending(job.state or '', job.exitcode, f'{output}\n{errors}')
        is_confirmed = client.confirms_kill(job_ref(ended), claimed, ending) if client else False
        if is_confirmed is None:
            ended.doubts.append(_unconfirmed(session, ended, claimed))
            if _blame(ended, claimed):  # to give a test its own request needs no proof
                _note_for_retry(session, ended, claimed)
        cause = claimed if is_confirmed else None
    if cause:
        ended.kill = _describe(session, ended, cause)
        _note_for_retry(session, ended, cause)


def _note_for_retry(session: Session, ended: TestJob, cause: str) -> None:
    if session.retries:
        key = (ended.test.unique_name, ended.spec.scope)
        session.kill_reasons.setdefault(key, []).append(cause)


def _blame(ended: TestJob, cause: str) -> str:
    return ended.trials.blame(cause) if ended.trials else ''


def _unconfirmed(session: Session, ended: TestJob, cause: str) -> Diagnostic:
    found = session.policy.diagnostic(
        f'out-of-{cause}',
        type(ended.test).__name__,
        f'the output of job {ended.id} says that it ran out of {cause}, but the scheduler does not '
        f'confirm that, so its sanity check decides.{_blame(ended, cause)}',
    )
    return found if found.severity is Severity.IGNORE else found._replace(severity=Severity.WARNING)


def _describe(session: Session, ended: TestJob, cause: str) -> Diagnostic:
    memory, usual = ended.memory, Severity.ERROR
    if used := ended.watch and ended.watch.stopped_at:
        what = (
            f'the watchdog stopped job {ended.id} at {describe_size(used)} of memory per node, '
            f'above its hard limit of {describe_size(memory.hard or 0)}.'
        )
    elif cause == 'memory':
        what = f'the scheduler killed job {ended.id}, which ran out of memory at {_limit(memory)}.'
        # Some tests provoke this, to check that the scheduler enforces their request.
        usual = Severity.ERROR if memory.by_policy else Severity.WARNING
    else:
        time = ended.resolution.allocation.time
        limit = (
            f'its time limit of {describe_duration(time)}'
            if time is not None
            else "the scheduler's default time limit"
        )
        what = f'job {ended.id} ran out of time, and was killed at {limit}.'
    fix = f"Ask for more {cause}, or set the policy's grow_on_retry and use --max-retries."
    if blame := _blame(ended, cause):
        what += blame
        fix = 'Raise or remove that rule. With --max-retries, a retry gets what its test asks for.'
    subject = type(ended.test).__name__
    return session.policy.diagnostic(f'out-of-{cause}', subject, f'{what} {fix}', usual)


def _limit(memory: MemoryLimits) -> str:
    if memory.size is None:
        return "the scheduler's default limit"
    if memory.most and memory.enforced_by is not Enforcer.WATCHDOG:
        return f'its limit of {describe_size(memory.size)} or more per node'
    if memory.hard in (None, memory.size):
        return f'its limit of {describe_size(memory.size)} per node'
    size, hard = describe_size(memory.size), describe_size(memory.hard or 0)
    if memory.enforced_by is Enforcer.WATCHDOG:
        return f'its reservation of {size} per node, in spite of memory_oversubscription'
    return f'its reservation of {size} or its hard limit of {hard} per node'


def _tail(job: Any, name: str) -> str:
    """Also of each task of an array."""
    path, tails = os.path.join(job.workdir, name), []
    parts = glob.glob(f'{glob.escape(path)}_*') if getattr(job, 'is_array', False) else []
    for part in (path, *parts):
        with suppress(OSError), open(part, 'rb') as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL_BYTES))
            tails.append(file.read().decode(errors='replace'))
    return '\n'.join(tails)
