"""Run a test again at its own request, if we are proved to have got its job killed.

The first attempt goes through its hooks and checks as usual, but ReFrame does not learn the result.
We keep that, end the task, and give ReFrame the same case again. So the tests that depend on it
simply wait, and --maxfail, the report and the exit status count only one result.

If the second attempt does not show that the first had too little, or does not end, we put the
first attempt back into the task, and ReFrame reports that as if there had been no other.
"""

import functools
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from reframe.core import exceptions
from reframe.core.exceptions import TaskExit

from ..history.second_attempt import doubt
from ..model.advice import AdviceInForce, TooTight
from ..model.resources import MEMORY, Resource
from ..model.secrets import masked
from . import patches, verdicts
from .jobs import TestJob
from .patches import Original
from .run import Run
from .session import case_key

PREFIX = '[  RERUN   ]'
# The stage folder of the attempt that does not count gets one of these endings.
FIRST, SECOND = '_first_attempt', '_second_attempt'
_WAIT_FOR_FIGURES = 20  # We wait so many seconds for the scheduler's account of a second attempt.


@dataclass
class _FirstAttempt:
    task: dict[str, Any]  # These were the attributes of ReFrame's task.
    jobs: list[TestJob]
    killed: TestJob
    lacked: Resource
    error: BaseException | None  # It is None if the test has passed on what the job had done.
    kept_in: str = ''

    @property
    def advice(self) -> AdviceInForce | None:
        """Give the advice that is to blame. With None, the job was killed below its max."""
        advice = self.killed.resolution.advice
        is_innocent = advice and self.killed.was_killed_below_max and not advice.lowers(MEMORY)
        return None if is_innocent else advice


class Reruns:
    def __init__(self, run: Run, policy: Any) -> None:
        self._session, self._run, self._policy = run.session, run, policy
        self._due: list[Any] = []  # These tasks have been ended, and their cases not yet restarted.
        self._firsts: dict[Any, _FirstAttempt] = {}  # The keys are ReFrame's cases.
        self._queued: list[Any] = []  # These tasks are second attempts.
        skipped = policy.skip_performance_check, policy.skip_sanity_check
        self._last_stage = (
            'performance' if not skipped[0] else 'run_wait' if skipped[1] else 'sanity'
        )

    def is_first(self, job: TestJob) -> bool:
        """Tell whether the job's test is going to get a second attempt."""
        return bool(job.lacked_through_us) and case_key(job.test) not in self._run.in_second_attempt

    def run_stage(
        self, original: Original, task: Any, function: Original, *given: Any, **named: Any
    ) -> Any:
        """Keep the end of an attempt from ReFrame, where it may not be the test's result."""
        ends: list[BaseException | None] = []

        @functools.wraps(function)
        def guarded(*arguments: Any, **keywords: Any) -> Any:
            try:
                result = function(*arguments, **keywords)
            except verdicts.ENDS_THE_RUN:
                raise
            except (Exception, SystemExit) as error:
                if not self._is_replaced(task, error):
                    raise
                return ends.append(error)
            # What a killed build has left is not worth running.
            is_last = function.__name__ == self._last_stage or (
                function.__name__ == 'compile_wait' and self._killed_job(task)
            )
            if is_last and self._is_replaced(task, None):
                ends.append(None)
            return result

        result = original(task, guarded, *given, **named)
        for error in ends:
            if task.testcase in self._firsts:
                self._let_first_stand(task, verdicts.result_of(error))
            else:
                self._end_first(task, error)
            raise TaskExit from error
        return result

    def _killed_job(self, task: Any) -> TestJob | None:
        return next(filter(self.is_first, self._run.jobs_of(task.check)), None)

    def _is_replaced(self, task: Any, error: BaseException | None) -> bool:
        """An attempt has ended, perhaps with an error. Tell whether the other one counts."""
        if not (first := self._firsts.get(task.testcase)):
            return bool(self._killed_job(task))
        if verdicts.result_of(error) in verdicts.FAILURES:
            return False
        if not (why := self._doubt(first, task.check)):
            return False
        if not first.error:
            try:
                verdicts.conclude(self._session, first.killed)
            except Exception as fault:
                first.error = fault
        if first.error:
            first.killed.remark = f'A second attempt does not count, because {why}.'
            label = first.killed.label
            self._say(f'{label}: the first attempt stands, because {why}.')
        else:  # The site has said that a kill fails no test.
            self._forget(task)
        return bool(first.error)

    def _doubt(self, first: _FirstAttempt, test: Any) -> str:
        second = next((x for x in self._run.jobs_of(test) if x.phase == first.killed.phase), None)
        if not second or not second.run or not second.run.ended_at or second.excuse:
            return 'its job has not run to its end'
        assert first.killed.run
        self._run.monitor.wait_for_accounting(_WAIT_FOR_FIGURES)
        return doubt(first.lacked, first.killed.run, second.run)

    def _end_first(self, task: Any, error: BaseException | None) -> None:
        session, test, killed = self._session, task.check, self._killed_job(task)
        assert killed and killed.lacked_through_us
        if killed.phase == 'build':
            error = error or verdicts.kill_as_error(killed)
        jobs = self._run.jobs_of(test)
        first = _FirstAttempt(dict(vars(task)), jobs, killed, killed.lacked_through_us, error)
        self._run.end_test(test, 'fail')
        self._firsts[task.testcase] = first
        session.lessons.not_lowered.add(case_key(test))
        for job in jobs:  # A retry must not grow the test's own request for this kill.
            session.lessons.kill_reasons.pop((test.unique_name, job.resolution.job.scope), None)
        patches.write(task, patches.CURRENT_STAGE, 'startup')
        self._due.append(task)

    def start_due(self) -> None:
        """Give ReFrame's execution policy each case afresh, in place of its ended task."""
        while self._due:
            task = self._due.pop()
            case, first = task.testcase, self._firsts[task.testcase]
            if not (first.killed.has_surely_ended and self._move_stage_folder(first)):
                self._let_first_stand(task, '')
                continue
            self._announce(first)
            self._run.second_attempts[case_key(task.check)] += 1
            self._run.in_second_attempt.add(case_key(task.check))
            *_, (_, tasks) = self._policy.stats.runs()
            place = tasks.index(task)
            # The case stays the same object, because other cases find their dependency through it.
            patches.write(case, patches.CASE_TEST, case.clone().check)
            patches.write(case, patches.CASE_IS_READY, False)
            del tasks[place]
            try:
                self._policy.runcase(case)
            finally:
                tasks.insert(place, tasks.pop())  # The report has the cases in their usual order.
            self._put_ahead(tasks[place])

    def _move_stage_folder(self, first: _FirstAttempt) -> bool:
        """ReFrame makes a new one, and so it does under --dont-restage."""
        first.kept_in = _renamed(first.killed.test.stagedir, FIRST)
        return bool(first.kept_in)

    def _announce(self, first: _FirstAttempt) -> None:
        advice, error = first.advice, first.error or verdicts.kill_as_error(first.killed)
        cause = f'under {advice}' if advice else 'below its max'
        how = 'at its own request' if advice else 'and reserves its max'
        why = masked(str(exceptions.what(type(error), error, error.__traceback__)))
        self._say(
            f'{first.killed.label} has run out of {first.lacked} {cause}. It runs again {how}.',
            *why.strip().splitlines()[:1],
            f'The files of its first attempt are in {first.kept_in!r}.',
        )

    def _say(self, *lines: str) -> None:
        self._session.say(f'{PREFIX} {line}' for line in lines)

    def _put_ahead(self, task: Any) -> None:
        """The asynchronous policy has put the task behind all others. The serial one has run it."""
        current = patches.read(self._policy, patches.CURRENT_TASKS)
        if current is None:
            return
        in_order = [task, *current]
        current.clear()
        for each in in_order:
            current.add(each)
        self._queued.append(task)
        patches.read(self._policy, patches.ADVANCE_STARTUP)(task)

    def advance_submitted(self, original: Callable[..., int], policy: Any, task: Any) -> int:
        """Finish a first attempt at once, before another test takes the slot that it leaves."""
        progress = self.start_afterwards(original, policy, task)
        if task.state == 'completing' and self._killed_job(task):
            advance = patches.read(type(policy), patches.ADVANCE_COMPLETING)
            self.start_afterwards(advance, policy, task)
        return int(progress)

    def advance_ready(self, original: Callable[..., int], policy: Any, task: Any) -> int:
        """A slot goes to the first task that ReFrame visits after it has become free."""
        self._queued = [x for x in self._queued if x.testcase in self._firsts]
        for second in () if task in self._queued else self._queued:
            if step := patches.ADVANCE_READY.get(second.state):
                patches.read(policy, step)(second)
        return original(policy, task)

    def start_afterwards(self, original: Callable[..., Any], policy: Any, *arguments: Any) -> Any:
        """Wrap a step of an execution policy after which it can take a case again."""
        try:
            result = original(policy, *arguments)
        except BaseException:  # The run is being stopped.
            while self._due:
                with suppress(*verdicts.ENDS_THE_RUN):
                    self._let_first_stand(self._due.pop(), '')
            raise
        self.start_due()
        return result

    def abort(self, task: Any) -> bool:
        """The run ends. Return True if the task was a second attempt, and the first now counts."""
        if task.failed or task.testcase not in self._firsts:
            return False
        for job in self._run.jobs_of(task.check):
            with suppress(Exception):
                if job.run and not job.run.ended_at:
                    job.reframe_job.cancel()
                    job.reframe_job.wait()
        self._firsts[task.testcase].killed.remark = 'The run has ended before its second attempt.'
        with suppress(*verdicts.ENDS_THE_RUN):
            self._let_first_stand(task, 'abort')
        return True

    def _forget(self, task: Any) -> _FirstAttempt:
        first = self._firsts.pop(task.testcase)
        self._run.in_second_attempt.discard(case_key(first.killed.test))
        return first

    def _let_first_stand(self, task: Any, result_of_second: str) -> None:
        first = self._forget(task)
        test = first.killed.test
        if first.kept_in:
            self._run.end_test(task.check, result_of_second)
            _renamed(test.stagedir, SECOND)
            with suppress(OSError):
                os.rename(first.kept_in, test.stagedir)
        self._run.jobs.update((id(job.reframe_job), job) for job in first.jobs)
        patches.write(task.testcase, patches.CASE_TEST, test)
        vars(task).update(first.task)
        error = first.error or verdicts.kill_as_error(first.killed)
        report = getattr(task, verdicts.result_of(error))
        report((type(error), error, error.__traceback__))

    def note_result(self, task: Any) -> dict[str, TooTight]:
        """Give the advice that was too tight, by its job's phase, if the test has now passed."""
        first = self._forget(task) if task.testcase in self._firsts else None
        if not first or task.result != 'pass' or not (advice := first.advice):
            return {}
        job = first.killed
        message = (
            f'{job.label} has passed at its own request, so {advice} was too tight for it. '
            'Run reframe-envres suggest on a record of this run, or remove that rule.'
        )
        self._session.warn('advice-too-tight', job.resolution.job.scope.test.class_name, message)
        was_refused = job.run and job.run.cause and job.run.cause.has_refused_step
        return {job.phase: TooTight(advice, None if was_refused else first.lacked)}


def _renamed(folder: str, ending: str) -> str:
    """Give the folder's new name, or nothing if it cannot be moved."""
    shutil.rmtree(folder + ending, ignore_errors=True)
    with suppress(OSError):
        os.rename(folder, folder + ending)
        return folder + ending
    return ''
