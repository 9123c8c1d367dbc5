"""The wrappers that decide when ReFrame stops waiting for a job in a scheduler's queue."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..model.findings import Level
from ..schedulers import scheduler_named
from . import patches
from .jobs import TestJob
from .session import Session

Original = Callable[..., Any]

_NODES_NOT_AVAILABLE = 'ReqNodeNotAvail'
_TIME_TO_LOOK = 60  # seconds


def finished(session: Session, original: Original, backend: Any, asked: Any) -> bool:
    """Wraps the backend's method that ReFrame asks in every one of its waits for a job."""
    is_done, job = bool(original(backend, asked)), session.jobs.get(id(asked))
    if not job or not job.submitted_at:
        return is_done
    wait = job.wait
    if job.ended_at and not wait.is_abandoned:
        return is_done
    if wait.is_being_cancelled:  # it is not yet known whether it has started
        return False
    is_gone = wait.missing_since is not None
    if wait.verdict_if_gone and (is_done or is_gone) and not _output_files(job)[0].exists():
        wait.give_up(wait.verdict_if_gone)
    if job.is_aborted and not is_done and (is_gone or job.resolution.allocation.clusters):
        _leave_behind(session, job)
    if not wait.is_abandoned:
        if not is_done:
            wait.note_vain_poll(asked.state, time.monotonic())
        return is_done
    if not is_done:
        has_finished = wait.end and wait.end.has_finished
        patches.write(asked, patches.JOB_STATE, 'COMPLETED' if has_finished else 'CANCELLED')
    for file in _output_files(job):  # its hooks and its sanity check may read them
        with suppress(OSError):
            file.touch(exist_ok=False)
    return True


def _output_files(job: TestJob) -> list[Path]:
    return [Path(job.folder, name) for name in (job.job.stdout, job.job.stderr)]


def _leave_behind(session: Session, job: TestJob) -> None:
    """ReFrame's own cancellation does not reach a job on another cluster."""
    wait = job.wait
    cluster = wait.status.cluster if wait.status else ','.join(job.resolution.allocation.clusters)
    if wait.missing_since is None and not wait.is_abandoned and session.follower:
        session.follower.waiting.say(
            f'{job.label}: job {job.id} is on another cluster, where ReFrame may not have '
            f'cancelled it. To be sure, run scancel -M {cluster} {job.id}'
        )
    wait.is_abandoned = True


def abort(session: Session, original: Original, task: Any, *arguments: Any, **keywords: Any) -> Any:
    """ReFrame waits for the jobs of a test that it aborts, and ignores signals from then on."""
    for job in session.jobs_of(task.check):
        job.is_aborted = True
    return original(task, *arguments, **keywords)


def cancel_if_blocked(
    session: Session, original: Original, backend: Any, *arguments: Any, **keywords: Any
) -> None:
    """ReFrame cancels a job whose nodes Slurm calls unavailable, also if they are only busy."""
    blocked: list[Any] = []
    takes_many = hasattr(backend, 'cancel_many')  # older releases cancel one by one
    name, collect = ('cancel_many', blocked.extend) if takes_many else ('cancel', blocked.append)
    with patches.shadowed(backend, name, collect):
        original(backend, *arguments, **keywords)
    doomed = list(_not_spared(session, blocked))
    if takes_many and doomed:
        backend.cancel_many(doomed)
    for job in () if takes_many else doomed:
        backend.cancel(job)


def _not_spared(session: Session, blocked: Iterable[Any]) -> Iterable[Any]:
    for asked in blocked:
        job, error = session.jobs.get(id(asked)), patches.read(asked, patches.JOB_ERROR)
        reason = str(error).partition(_NODES_NOT_AVAILABLE)
        if not job or not reason[1]:
            yield asked
        elif _may_be_just_busy(job, reason[2]):
            patches.write(asked, patches.JOB_ERROR, None)
        else:
            yield asked
            _skip_if_asked(session, job, ''.join(reason[1:]))


def _may_be_just_busy(job: TestJob, reason: str) -> bool:
    """The reason's words don't tell, so the job waits until we have read the cluster.

    Where we cannot find out, ReFrame does what it does without us.
    """
    wait, now = job.wait, time.monotonic()
    wait.spared_since = wait.spared_since or now
    if 'maintenance' in reason:
        return False
    return wait.diagnosis.has_nodes if wait.examined else now < wait.spared_since + _TIME_TO_LOOK


def _skip_if_asked(session: Session, job: TestJob, reason: str) -> None:
    found = session.policy.finding(
        'nodes-unavailable',
        scheduler_named(job.spec.scheduler).cluster_kind,
        f'ReFrame has cancelled job {job.id}, as nodes that it needs are down, drained or '
        f'reserved ({reason}).',
    )
    if found.level is Level.SKIP:
        patches.write(job.job, patches.JOB_ERROR, None)
        job.wait.verdict = found
