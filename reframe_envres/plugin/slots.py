"""Keep a held job out of the slots of ReFrame's asynchronous policy."""

import math
from collections.abc import Callable
from typing import Any

from . import patches
from .backends import scope_of
from .holding import is_local
from .jobs import TestJob
from .run import Run


def advance_ready(run: Run, original: Callable[..., int], policy: Any, task: Any) -> int:
    """Wrap the asynchronous policy's step that prepares and submits a job."""
    claims, progress = run.claims, original(policy, task)
    if claims and not progress:  # The partition has no free slot.
        test, partition = task.check, task.check.current_partition
        phase = 'build' if task.state == 'ready_compile' else 'run'
        if is_local(test, phase):
            return 0
        share = claims.quotas.share_for(scope_of(test, partition, test.current_environ, phase))
        if claims.has_room_for_another(share):
            claims.note_kept_by_slots(partition.fullname, partition.max_jobs, id(task))
        elif claims.is_owed_a_turn(share):
            slots, name = patches.read(policy, patches.MAX_JOBS), partition.fullname
            usual, slots[name] = slots[name], math.inf
            try:
                progress = original(policy, task)
            finally:
                slots[name] = usual
    if job := _held_job(run, task):
        job.slot = _vacate(policy, task)
    return progress


def advance_submitted(run: Run, original: Callable[..., int], policy: Any, task: Any) -> int:
    """Wrap the asynchronous policy's step that asks whether a job has finished."""
    if claims := run.claims:
        claims.look()
    if (job := _held_job(run, task)) and job.run:
        occupants = patches.read(policy, patches.PARTITION_TASKS)[job.slot]
        slots = patches.read(policy, patches.MAX_JOBS)[job.slot]
        if len(occupants) >= slots:
            has_claim = not run.alternatives.is_waiting(job)
            if claims and has_claim and claims.lacks_only_a_slot(job.run):
                claims.note_kept_by_slots(job.run.job.scope.partition, slots, id(task))
            return 0
        if not run.is_due(job):
            return 0
        occupants.add(task)
    progress = original(policy, task)
    # ReFrame forgets to free the slot when a post-run hook fails or skips its test.
    if _held_job(run, task) or task.state not in ('compiling', 'running'):
        _vacate(policy, task)
    return progress


def _held_job(run: Run, task: Any) -> TestJob | None:
    return next((job for job in run.jobs_of(task.check) if job.is_held), None)


def _vacate(policy: Any, task: Any) -> str:
    """Take a task out of the jobs that ReFrame counts and polls, and tell where it was."""
    for name, occupants in patches.read(policy, patches.PARTITION_TASKS).items():
        if task in occupants:
            occupants.remove(task)
            return str(name)
    return ''
