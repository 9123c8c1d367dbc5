"""Hold a job back until its quota admits it, and keep it out of ReFrame's slots meanwhile."""

import math
import time
from collections.abc import Callable
from typing import Any

from reframe.core.logging import getlogger

from ..quota.admission import Claim, Gate
from ..quota.shares import settled
from . import internals
from .session import Session, TestJob


def must_wait(session: Session, job: TestJob) -> bool:
    """Queue a job that ReFrame wants to submit."""
    admission, charge = session.admission, job.resolution.charge
    if not admission or not charge:
        return False
    job.claim = Claim(charge, _gates(session, job))
    admission.request(job.claim)
    if not job.claim.admitted:
        job.held_at = time.time()
        getlogger().info(f'[ WAIT     ] {job.label}: {admission.obstacle(job.claim)}')
    return not job.claim.admitted


def settle(session: Session, job: TestJob) -> None:
    """Once a job runs, it is charged what the scheduler has given it."""
    if job.claim and session.admission and not job.ended_at and (held := job.held):
        charge = settled(job.claim.charge, held)
        if charge != job.claim.charge:
            session.admission.recharge(job.claim, charge)


def release(session: Session, job: TestJob) -> None:
    """Those that this admits are submitted in their own next stage, so never after an abort."""
    if job.claim and session.admission:
        session.admission.release(job.claim)
        if job.held_at:
            waited = (job.submitted_at or time.time()) - job.held_at
            session.waits.setdefault(job.claim.charge.share.name, []).append(waited)


def _gates(session: Session, job: TestJob) -> tuple[Gate, ...]:
    test, quotas = job.test, session.policy.quotas
    partition = test.current_partition
    gates = [] if test.local else [Gate(f'max_jobs of {partition.fullname}', partition.max_jobs)]
    if quotas and (room := quotas.jobs_per_pinned_node):
        names = job.resolution.allocation.pinned_nodes
        gates += [Gate(f'the pinned node {name}', room) for name in names]
    return tuple(gates)


def advance_ready(session: Session, original: Callable[..., int], policy: Any, task: Any) -> int:
    """Wraps the async policy's step that prepares and submits a job."""
    quotas = session.policy.quotas
    if not quotas:
        return original(policy, task)
    slots, name = internals.read(policy, internals.MAX_JOBS), task.check.current_partition.fullname
    max_jobs = slots[name]
    # Admission hands out the slots, or the pool whose tests come first would get them all.
    slots[name] = math.inf if quotas.pools else max_jobs
    try:
        progress = original(policy, task)
    finally:
        slots[name] = max_jobs
    if job := _held_job(session, task):
        job.slot = _vacate(policy, task)
    return progress


def advance_submitted(
    session: Session, original: Callable[..., int], policy: Any, task: Any
) -> int:
    """Wraps the step that asks whether a job has finished."""
    if not session.policy.quotas:
        return original(policy, task)
    if job := _held_job(session, task):
        occupants = internals.read(policy, internals.PARTITION_TASKS)[job.slot]
        has_room = len(occupants) < internals.read(policy, internals.MAX_JOBS)[job.slot]
        if not (job.claim and job.claim.admitted and has_room):
            return 0
        occupants.add(task)
    progress = original(policy, task)
    if task.state not in ('compiling', 'running'):
        _vacate(policy, task)  # ReFrame forgets to, when a post-run hook fails
    return progress


def _held_job(session: Session, task: Any) -> TestJob | None:
    return next((job for job in session.jobs_of(task.check) if job.submit), None)


def _vacate(policy: Any, task: Any) -> str:
    """Take a task out of the jobs that ReFrame counts and polls, and tell where it was."""
    for name, occupants in internals.read(policy, internals.PARTITION_TASKS).items():
        if task in occupants:
            occupants.remove(task)
            return str(name)
    return ''
