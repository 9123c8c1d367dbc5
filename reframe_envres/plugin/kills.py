"""Find out whether a job was killed for its memory or its time, or missed its deadline."""

import glob
import os
from contextlib import suppress
from typing import Any

from ..model.findings import Finding, Findings, Level, joined
from ..model.resolution import Enforcer, MemoryLimits
from ..model.units import describe_duration, describe_size
from ..schedulers import scheduler_named
from ..schedulers.clients import Client, ClusterError, Ending
from . import verdicts
from .jobs import TestJob
from .session import Session

_TAIL_BYTES = 64 * 1024


def examine(session: Session, ended: TestJob) -> None:
    """A kill needs the scheduler's word. A job's output only tells us to ask for it."""
    job, scheduler = ended.job, scheduler_named(ended.spec.scheduler)
    client = session.follower and session.follower.client(scheduler.name)
    if ended.watch and ended.watch.stopped_at:
        cause: str | None = 'memory'
    elif not (cause := scheduler.kill_reason(job.state or '', job.exitcode)):
        output, errors = _tail(job, job.stdout), _tail(job, job.stderr)
        claimed = scheduler.claimed_kill(output, errors)
        if client and not claimed:
            _check_deadline(session, ended, client)
        if not (claimed and client and ended.resolution.allocation.can_query):
            return
        ending = Ending(job.state or '', job.exitcode, f'{output}\n{errors}')
        is_confirmed = client.confirms_kill(ended.ref, claimed, ending)
        step = scheduler.step_limit(ending.output, ended.spec, ended.resolution)
        if step and claimed == 'memory':
            what = f'a step of job {ended.id} ran out of memory at {step}. Give that step more.'
            ended.mishap = _warning(session, ended, 'out-of-memory', what) if is_confirmed else None
            return
        if is_confirmed is None:
            verdicts.tell(session, ended, [_unconfirmed(session, ended, claimed)])
            if _blame(ended, claimed):  # to give a test its own request needs no proof
                _note_for_retry(session, ended, claimed)
        cause = claimed if is_confirmed else None
    if cause:
        ended.kill = _describe(session, ended, cause)
        _note_for_retry(session, ended, cause)


def _deadline_of(job: TestJob) -> str:
    name = scheduler_named(job.spec.scheduler).deadline_option
    return joined(line for d in job.resolution.directives if d.name == name for line in d.sources)


def _check_deadline(session: Session, ended: TestJob, client: Client) -> None:
    """The scheduler removes a job that can no longer end in time, and it leaves no output."""
    deadline, state = _deadline_of(ended), ended.job.state or ''
    has_missed = 'DEADLINE' in state
    # ReFrame's squeue backend knows no final state.
    if deadline and not has_missed and ended.job.exitcode is None:
        with suppress(ClusterError):
            end = client.ends([ended.ref]).get(ended.id or '')
            has_missed = bool(end and end.has_missed_deadline)
    if has_missed:
        source = f', from {deadline}' if deadline else ''
        message = (
            f'the scheduler removed job {ended.id}, as it could no longer end before its deadline'
            f'{source}. Give it a later deadline, or a shorter time limit.'
        )
        ended.mishap = session.policy.finding('deadline-missed', type(ended.test).__name__, message)
        ended.postponed.append(ended.mishap)


def _note_for_retry(session: Session, ended: TestJob, cause: str) -> None:
    if session.retries:
        key = (ended.test.unique_name, ended.spec.scope)
        session.kill_reasons.setdefault(key, []).append(cause)


def _blame(ended: TestJob, cause: str) -> str:
    return ended.trials.blame(cause) if ended.trials else ''


def _unconfirmed(session: Session, ended: TestJob, cause: str) -> Finding:
    message = (
        f'the output of job {ended.id} says that it ran out of {cause}, but the scheduler does not '
        f'confirm that, so its sanity check decides.{_blame(ended, cause)}'
    )
    return _warning(session, ended, f'out-of-{cause}', message)


def _warning(session: Session, ended: TestJob, code: str, message: str) -> Finding:
    findings = Findings(session.policy.levels)
    findings.warn(code, type(ended.test).__name__, message)
    return next(iter(findings))


def _describe(session: Session, ended: TestJob, cause: str) -> Finding:
    """Its test decides about a job that dies at its own request. Some tests provoke that."""
    memory, by_policy = ended.memory, True
    if used := ended.watch and ended.watch.stopped_at:
        what = (
            f'the watchdog stopped job {ended.id} at {describe_size(used)} of memory per node, '
            f'above its hard limit of {describe_size(memory.hard or 0)}.'
        )
    elif cause == 'memory':
        what = f'the scheduler killed job {ended.id}, which ran out of memory at {_limit(memory)}.'
        by_policy = (
            memory.by_policy and session.policy.settings_for(ended.spec.scope).manages_memory
        )
    else:
        time = ended.resolution.allocation.time
        limit = (
            f'its time limit of {describe_duration(time)}'
            if time is not None
            else "the scheduler's default time limit"
        )
        if deadline := _deadline_of(ended):
            limit = f'its deadline, from {deadline}' + ('' if time is None else f', or at {limit}')
        what = f'job {ended.id} ran out of time, and was killed at {limit}.'
        by_policy = ended.resolution.time_by_policy
    fix = f"Ask for more {cause}, or set the policy's grow_on_retry and use --max-retries."
    if blame := _blame(ended, cause):
        what += blame
        fix = 'Raise or remove that rule. With --max-retries, a retry gets what its test asks for.'
    subject, usual = type(ended.test).__name__, Level.ERROR if by_policy else Level.WARNING
    return session.policy.finding(f'out-of-{cause}', subject, f'{what} {fix}', usual)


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
