"""Run a test again at its own request, if it has failed under advice.

The second attempt takes the place of the first, before ReFrame learns of the failure. So the tests
that depend on it simply wait, and --maxfail, the report and the exit status count only one result.
"""

import functools
import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from reframe.core import exceptions
from reframe.core.exceptions import JobError, JobNotStartedError, SkipTestError, TaskExit
from reframe.core.runtime import runtime

from ..model.advice import AdviceInForce, TooTight
from ..model.resources import MEMORY
from ..model.secrets import masked
from . import patches
from .jobs import TestJob
from .patches import Original
from .session import CaseKey, Session, case_key
from .verdicts import ENDS_THE_RUN

PREFIX = '[  RERUN   ]'
KEPT_AS = '_first_attempt'  # The stage folder of the first attempt gets this ending.


class _FirstAttempt(NamedTuple):
    phase: str  # The job of this phase is the one that had too little.
    too_tight: TooTight | None


class Reruns:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._due: list[Any] = []  # These tasks of ReFrame's have to start again.
        self._first_attempts: dict[CaseKey, _FirstAttempt] = {}

    def is_wanted(self, test: Any, jobs: Sequence[TestJob]) -> bool:
        """Tell whether a test that has just failed might pass without what we did to its jobs."""
        if not jobs or case_key(test) in self._session.run_again:
            return False
        return jobs[-1].was_killed_below_max or any(
            advice.may_be_at_fault(job.killed_for)
            for job in jobs
            if (advice := job.resolution.advice)
        )

    def plan(self, task: Any, jobs: Sequence[TestJob], error: BaseException) -> None:
        session, test = self._session, task.check
        # A build that has ended well is blamed only if the run had no advice.
        advised = [job for job in jobs if job.resolution.advice]
        job = advised[-1] if advised else jobs[-1]
        advice = job.resolution.advice
        if advice and jobs[-1].was_killed_below_max and not advice.changes(MEMORY):
            job, advice = jobs[-1], None  # The scheduler has killed it at the test's own size.
        too_tight = TooTight(advice, job.killed_for) if advice else None
        self._first_attempts[case_key(test)] = _FirstAttempt(job.phase, too_tight)
        session.run_again.add(case_key(test))
        for one in jobs:  # A retry must not grow the test's own request for this kill.
            session.kill_reasons.pop((test.unique_name, one.resolution.job.scope), None)
        session.say([f'{PREFIX} {line}' for line in _describe(job, advice, error)])
        if folder := _keep_stage_folder(test, jobs):
            session.say([f'{PREFIX} The files of its first attempt are in {folder!r}.'])
        patches.write(task, patches.CURRENT_STAGE, 'startup')
        self._due.append(task)

    def start_due(self, policy: Any) -> None:
        """Give ReFrame's execution policy each case afresh, in place of its failed task."""
        while self._due:
            task = self._due.pop()
            patches.read(policy.stats, patches.ALL_TASKS)[-1].remove(task)
            # The case stays the same object, because other cases find their dependency through it.
            patches.write(task.testcase, patches.CASE_TEST, task.testcase.clone().check)
            patches.write(task.testcase, patches.CASE_IS_READY, False)
            policy.runcase(task.testcase)

    def note_result(self, job: TestJob, result: str) -> TooTight | None:
        """Give the advice that was too tight for this job, if its test has passed without it."""
        key = case_key(job.test)
        first = self._first_attempts.get(key)
        if not first or first.phase != job.phase:
            return None
        del self._first_attempts[key]
        if result != 'pass' or not first.too_tight:
            return None
        message = (
            f'{job.label} has passed at its own request, so {first.too_tight.advice} was too '
            'tight for it. Run reframe-envres suggest on a record of this run, or remove that rule.'
        )
        self._session.warn('advice-too-tight', job.resolution.job.scope.test.class_name, message)
        return first.too_tight


def _describe(job: TestJob, advice: AdviceInForce | None, error: BaseException) -> list[str]:
    what = 'was skipped' if isinstance(error, SkipTestError) else 'has failed'
    why = masked(str(exceptions.what(type(error), error, error.__traceback__)))
    cause = f'under {advice}' if advice else 'below its max'
    how = 'at its own request' if advice else 'and reserves its max'
    return [f'{job.label} {what} {cause}. It runs again {how}.', *why.strip().splitlines()[:1]]


def _keep_stage_folder(test: Any, jobs: Sequence[TestJob]) -> str:
    """ReFrame empties the folder for the second attempt, unless it was told not to restage."""
    if not runtime().get_option('general/0/clean_stagedir'):
        # On PBS, ReFrame would take the old output for the end of the new job.
        for file in (file for job in jobs if job.run for file in job.output_files):
            with suppress(OSError):
                file.unlink()
        return ''
    kept = f'{test.stagedir}{KEPT_AS}'
    shutil.rmtree(kept, ignore_errors=True)
    with suppress(OSError):
        os.rename(test.stagedir, kept)
        return kept
    return ''


def run_stage(
    session: Session, original: Original, task: Any, function: Original, *given: Any, **named: Any
) -> Any:
    """Keep a failure from ReFrame if the test is to run again, and only end the task."""
    run, failures = session.run, list[BaseException]()
    assert run

    @functools.wraps(function)
    def guarded(*arguments: Any, **keywords: Any) -> Any:
        try:
            return function(*arguments, **keywords)
        except (Exception, SystemExit) as error:
            jobs = run.jobs_of(task.check)
            if isinstance(error, ENDS_THE_RUN) or not run.reruns.is_wanted(task.check, jobs):
                raise
            for job in jobs:  # ReFrame does this too, for a test that fails while its job runs.
                if job.run and not job.run.ended_at and job.run.submitted_at:
                    with suppress(JobError, JobNotStartedError):
                        job.reframe_job.wait()
            failures.append(error)
            return None

    result = original(task, guarded, *given, **named)
    for error in failures:
        jobs = run.jobs_of(task.check)
        run.end_test(task.check, 'skip' if isinstance(error, SkipTestError) else 'fail')
        run.reruns.plan(task, jobs, error)
        raise TaskExit from error
    return result


def start_afterwards(
    session: Session, original: Callable[..., Any], policy: Any, *arguments: Any
) -> Any:
    """Wrap a step of an execution policy after which it can take a case again."""
    assert session.run
    try:
        return original(policy, *arguments)
    finally:  # If the run is being stopped, ReFrame aborts the case with the others.
        session.run.reruns.start_due(policy)
