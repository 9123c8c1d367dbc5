"""Keep a held job out of ReFrame's slots and timings, and submit it as ReFrame would have."""

import math
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from ..quota.admission import SlotLimit
from ..quota.claims import Claims
from . import patches
from .backends import scope_of
from .jobs import TestJob
from .session import Session

if TYPE_CHECKING:
    from .run import Run

_NAP = 0.25  # We look this often, in seconds, whether a held job may go.


def keep_environment(job: TestJob) -> None:
    """Remember the environment as the test's own hooks have left it."""
    job.environment = _shared_copy(tuple(os.environ.items()))


@lru_cache(maxsize=8)
def _shared_copy(variables: tuple[tuple[str, str], ...]) -> Mapping[str, str]:
    return dict(variables)


@contextmanager
def own_environment(job: TestJob) -> Iterator[None]:
    if not job.environment:  # It was never held.
        yield
        return
    later = dict(os.environ)
    _set_environment(job.environment)
    try:
        yield
    finally:
        _set_environment(later)


def _set_environment(variables: Mapping[str, str]) -> None:
    for name in os.environ.keys() - variables.keys():
        del os.environ[name]
    os.environ.update(variables.items() - os.environ.items())


def slots_of(job: TestJob) -> SlotLimit | None:
    """Give the max_jobs that ReFrame counts the job against, unless it runs it locally."""
    test, partition = job.test, job.test.current_partition
    if _is_local(test, job.resolution.job.scope.phase):
        return None
    return SlotLimit(f'max_jobs of {partition.fullname}', partition.max_jobs)


def _is_local(test: Any, phase: str) -> bool:
    return bool(test.local or (phase == 'build' and test.build_locally))


def discount_wait(task: Any, job: TestJob) -> None:
    """Take the time for which a job was held out of ReFrame's time_run or time_compile."""
    if job.run and job.run.hold and job.run.submitted_at and not job.is_discounted:
        job.is_discounted = True
        start = 'compile_start' if job.run.job.scope.phase == 'build' else 'run_start'
        patches.read(task, patches.TIMESTAMPS)[start] += job.run.hold.seconds


def wait_for_turn(run: 'Run', job: TestJob) -> None:
    """Under the serial policy, ReFrame has nothing else to do meanwhile."""
    while not run.is_due(job):
        time.sleep(_NAP)
        if run.claims:
            run.claims.look()


@contextmanager
def light_sleep(claims: Claims) -> Iterator[None]:
    """ReFrame sleeps for up to ten seconds between polls, and a held job may be due sooner."""

    def sleep(seconds: float) -> None:
        end, had_turn = time.monotonic() + seconds, claims.due_jobs()
        while (left := end - time.monotonic()) > 0:
            time.sleep(min(left, _NAP) if claims.is_waiting else left)
            claims.look()
            if claims.due_jobs() - had_turn:
                return

    usual = patches.original(patches.POLICY_CLOCK)
    patches.replace(patches.POLICY_CLOCK, SimpleNamespace(**{**vars(usual), 'sleep': sleep}))
    try:
        yield
    finally:
        patches.replace(patches.POLICY_CLOCK, usual)


def advance_ready(session: Session, original: Callable[..., int], policy: Any, task: Any) -> int:
    """Wrap the asynchronous policy's step that prepares and submits a job."""
    claims, progress = session.run and session.run.claims, original(policy, task)
    if claims and not progress:  # The partition has no free slot.
        test, partition = task.check, task.check.current_partition
        phase = 'build' if task.state == 'ready_compile' else 'run'
        if _is_local(test, phase):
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
    if job := _held_job(session, task):
        job.slot = _vacate(policy, task)
    return progress


def advance_submitted(
    session: Session, original: Callable[..., int], policy: Any, task: Any
) -> int:
    """Wrap the asynchronous policy's step that asks whether a job has finished."""
    assert session.run
    if claims := session.run.claims:
        claims.look()
    if (job := _held_job(session, task)) and (run := job.run):
        occupants = patches.read(policy, patches.PARTITION_TASKS)[job.slot]
        slots = patches.read(policy, patches.MAX_JOBS)[job.slot]
        if len(occupants) >= slots:
            has_claim = not session.run.alternatives.is_waiting(job)
            if claims and has_claim and claims.lacks_only_a_slot(run):
                claims.note_kept_by_slots(run.job.scope.partition, slots, id(task))
            return 0
        if not session.run.is_due(job):
            return 0
        occupants.add(task)
    progress = original(policy, task)
    # ReFrame forgets to free the slot when a post-run hook fails or skips its test.
    if _held_job(session, task) or task.state not in ('compiling', 'running'):
        _vacate(policy, task)
    return progress


def _held_job(session: Session, task: Any) -> TestJob | None:
    assert session.run
    return next((job for job in session.run.jobs_of(task.check) if job.is_held), None)


def _vacate(policy: Any, task: Any) -> str:
    """Take a task out of the jobs that ReFrame counts and polls, and tell where it was."""
    for name, occupants in patches.read(policy, patches.PARTITION_TASKS).items():
        if task in occupants:
            occupants.remove(task)
            return str(name)
    return ''
