"""Submit a held job as ReFrame would have, and keep the wait out of its timings."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

from ..quota.admission import SlotLimit
from ..quota.claims import Claims
from . import patches
from .jobs import TestJob

NAP = 0.25  # We look this often, in seconds, whether a held job may go.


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
    if is_local(test, job.resolution.job.scope.phase):
        return None
    return SlotLimit(f'max_jobs of {partition.fullname}', partition.max_jobs)


def is_local(test: Any, phase: str) -> bool:
    return bool(test.local or (phase == 'build' and test.build_locally))


def discount_wait(task: Any, job: TestJob) -> None:
    """Take the time for which a job was held out of ReFrame's time_run or time_compile."""
    if job.run and job.run.hold and job.run.submitted_at and not job.is_discounted:
        job.is_discounted = True
        start = 'compile_start' if job.run.job.scope.phase == 'build' else 'run_start'
        patches.read(task, patches.TIMESTAMPS)[start] += job.run.hold.seconds


@contextmanager
def light_sleep(claims: Claims) -> Iterator[None]:
    """ReFrame sleeps for up to ten seconds between polls, and a held job may be due sooner."""

    def sleep(seconds: float) -> None:
        end, had_turn = time.monotonic() + seconds, claims.due_jobs()
        while (left := end - time.monotonic()) > 0:
            time.sleep(min(left, NAP) if claims.is_waiting else left)
            claims.look()
            if claims.due_jobs() - had_turn:
                return

    usual = patches.original(patches.POLICY_CLOCK)
    patches.replace(patches.POLICY_CLOCK, SimpleNamespace(**{**vars(usual), 'sleep': sleep}))
    try:
        yield
    finally:
        patches.replace(patches.POLICY_CLOCK, usual)
