"""Keep a held job out of ReFrame's slots and timings, and let it go as stock would have."""

import math
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from ..model.allocation import Share
from . import patches
from .backends import scope_of
from .jobs import TestJob
from .session import Session

if TYPE_CHECKING:
    from .claims import Claims

_NAP = 0.25  # seconds


def keep_environment(job: TestJob) -> None:
    """As its own hooks have left it."""
    job.environment = _shared_copy(tuple(os.environ.items()))


@lru_cache(maxsize=8)
def _shared_copy(variables: tuple[tuple[str, str], ...]) -> Mapping[str, str]:
    return dict(variables)


@contextmanager
def own_environment(job: TestJob) -> Iterator[None]:
    if not job.environment:  # it was never held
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


def discount_wait(task: Any, job: TestJob) -> None:
    """From ReFrame's time_run, or time_compile."""
    if job.held_at and job.submitted_at and not job.is_discounted:
        job.is_discounted = True
        start = 'compile_start' if job.spec.scope.phase == 'build' else 'run_start'
        patches.read(task, patches.TIMESTAMPS)[start] += job.held_for


def wait_for_turn(claims: 'Claims', job: TestJob) -> None:
    """The serial policy has nothing else to do."""
    while not claims.is_due(job):
        time.sleep(_NAP)
        claims.look()


@contextmanager
def light_sleep(claims: 'Claims') -> Iterator[None]:
    """ReFrame sleeps for up to ten seconds between polls, and another run may free room sooner."""

    def sleep(seconds: float) -> None:
        end, had_turn = time.monotonic() + seconds, set(filter(claims.is_due, claims.held))
        while (left := end - time.monotonic()) > 0:
            time.sleep(min(left, _NAP) if claims.held else left)
            claims.look()
            if any(claims.is_due(job) and job not in had_turn for job in claims.held):
                return

    usual = patches.original(patches.POLICY_CLOCK)
    patches.replace(patches.POLICY_CLOCK, SimpleNamespace(**{**vars(usual), 'sleep': sleep}))
    try:
        yield
    finally:
        patches.replace(patches.POLICY_CLOCK, usual)


def advance_ready(session: Session, original: Callable[..., int], policy: Any, task: Any) -> int:
    """Wraps the async policy's step that prepares and submits a job."""
    claims, quotas = session.claims, session.policy.quotas
    if not claims or not quotas:
        return original(policy, task)
    progress = original(policy, task)
    if not progress:  # for lack of a slot
        test, partition = task.check, task.check.current_partition
        phase = 'build' if task.state == 'ready_compile' else 'run'
        if test.local or (phase == 'build' and test.build_locally):
            return 0
        share = quotas.share_for(scope_of(test, partition, test.current_environ, phase))
        if _has_room(claims, share):
            claims.kept_by_slots[partition.fullname, partition.max_jobs].add(id(task))
        elif _is_owed_a_turn(claims, share):
            slots, name = patches.read(policy, patches.MAX_JOBS), partition.fullname
            usual, slots[name] = slots[name], math.inf
            try:
                progress = original(policy, task)
            finally:
                slots[name] = usual
    if job := _held_job(session, task):
        job.slot = _vacate(policy, task)
    return progress


def _has_room(claims: 'Claims', share: Share) -> bool:
    """For one more job like those in flight."""
    accounts = claims.admission.accounts
    used = accounts[share].in_flight
    if not used.jobs:
        used = max((account.in_flight for account in accounts.values()), key=lambda a: a.jobs)
    return not used.jobs or not claims.admission.lack(share, used.times(1 / used.jobs))


def _is_owed_a_turn(claims: 'Claims', share: Share) -> bool:
    """With the quota full and no slot free, the pool whose tests come first would keep it all."""
    accounts = claims.admission.accounts
    if not share.deserved or accounts[share].dominant_share >= 1:
        return False
    is_lent = any(account.dominant_share > 1 for account in accounts.values())
    return is_lent and not any(job.claim and job.claim.charge.share is share for job in claims.held)


def advance_submitted(
    session: Session, original: Callable[..., int], policy: Any, task: Any
) -> int:
    """Wraps the step that asks whether a job has finished."""
    if claims := session.claims:
        claims.look()
    if claims and (job := _held_job(session, task)):
        occupants = patches.read(policy, patches.PARTITION_TASKS)[job.slot]
        slots = patches.read(policy, patches.MAX_JOBS)[job.slot]
        if len(occupants) >= slots:
            if job.claim and job.claim.slot_limits and not claims.admission.lack(*job.claim.charge):
                claims.kept_by_slots[job.spec.scope.partition, slots].add(id(task))
            return 0
        if not claims.is_due(job):
            return 0
        occupants.add(task)
    progress = original(policy, task)
    # ReFrame forgets to free the slot when a post-run hook fails or skips its test.
    if _held_job(session, task) or task.state not in ('compiling', 'running'):
        _vacate(policy, task)
    return progress


def _held_job(session: Session, task: Any) -> TestJob | None:
    return next((job for job in session.jobs_of(task.check) if job.submit), None)


def _vacate(policy: Any, task: Any) -> str:
    """Take a task out of the jobs that ReFrame counts and polls, and tell where it was."""
    for name, occupants in patches.read(policy, patches.PARTITION_TASKS).items():
        if task in occupants:
            occupants.remove(task)
            return str(name)
    return ''
