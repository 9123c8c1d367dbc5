"""A run that submits jobs has a monitor, and perhaps a quota and a record. They meet here."""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import reframe
from reframe.core.exceptions import ConfigError, RunSessionTimeout, SpawnedProcessError
from reframe.core.logging import getlogger
from reframe.core.runtime import runtime
from reframe.frontend.executors.policies import SerialExecutionPolicy
from reframe.utility.osext import change_dir

from ..history.cases import Cases
from ..history.record import place_of
from ..history.what_if import WhatIf
from ..history.writer import Recorder
from ..model.advice import ADVISED_KEYS, Excuse, TooTight
from ..model.codes import Level
from ..model.findings import Finding
from ..model.job import Enforcement, Rejection
from ..model.resolution import Resolution
from ..monitor.following import Monitor
from ..monitor.kills import explain_end
from ..monitor.poller import MOMENT
from ..monitor.run import JobRun, Submission
from ..policy.pools import Quotas
from ..quota.claims import Claims, Notify
from ..quota.folder import FolderError
from ..quota.shared_claims import SharedClaims
from . import clusters, endings, holding, logs, patches, verdicts
from .alternatives import Alternatives, may_have_arrived
from .backends import scheduler_of
from .jobs import Script, TestJob
from .refusals import refusal
from .session import CaseKey, Session, case_key

_WAIT_FOR_FIGURES = 10  # The log and the summary wait so many seconds for the scheduler's figures.


class Run:
    def __init__(self, session: Session, runner: Any, cases: Sequence[Any]) -> None:
        self.session, self._cases = session, cases
        self.jobs: dict[int, TestJob] = {}  # The keys are the ids of ReFrame's job objects.
        self._retries = bool(runner.max_retries)
        self.skips_sanity: bool = runner.policy.skip_sanity_check
        self._is_serial = isinstance(runner.policy, SerialExecutionPolicy)
        # We take the logger of no test now, because the monitor speaks from its own threads.
        self._logger = getlogger()
        self.monitor = Monitor(session.policy, session.clusters, session.clock, self._logger.info)
        self.monitor.grants.can_fail_tests |= bool(session.strict_logger)
        typed = {'-S': session.variables, '-J': runner.policy.sched_options}
        self._typed = [option for option, values in typed.items() if values]
        self.second_attempts = Counter[CaseKey]()  # Each case has had so many.
        self.in_second_attempt: set[CaseKey] = set()
        self.logs = logs.Logs()
        self.alternatives = Alternatives(session)
        self.claims: Claims | None = None
        self.recorder: Recorder | None = None

    @contextmanager
    def opened(self) -> Iterator[None]:
        policy, is_interrupted = self.session.policy, True
        with closing(self.monitor), ExitStack() as stack:
            if policy.quotas:
                self.claims = stack.enter_context(closing(self._open_claims(policy.quotas)))
            if self.claims and patches.exists(patches.POLICY_CLOCK):
                stack.enter_context(holding.light_sleep(self.claims))
            if policy.record:
                cases = Cases(map(endings.case_json, self._cases), self.session.counts_every_pass)
                about = runtime().system.name, reframe.VERSION
                self.recorder = Recorder(self.monitor, cases, *about, self._logger.debug)
                if scheduler := self.session.distributed_on:  # A test may have no node left.
                    self.recorder.look_for_outages(scheduler)
            if policy.record and policy.record.adds_to_perflog:
                logs.make_loggable()
            self._report_unwritten_record()
            try:
                yield
                is_interrupted = False
            except RunSessionTimeout:  # This is how --duration ends.
                is_interrupted = False
                raise
            finally:
                self._sum_up(is_interrupted)

    def _open_claims(self, quotas: Quotas) -> Claims:
        notify = Notify(lambda line: getlogger().info(line), self.session.warn)
        try:
            return (SharedClaims if quotas.shared else Claims)(quotas, self.monitor, notify)
        except FolderError as error:
            raise ConfigError(f'quota-folder: {error}') from None

    def _sum_up(self, is_interrupted: bool) -> None:
        self.monitor.grants.wait(MOMENT if is_interrupted else _WAIT_FOR_FIGURES)
        self._tell_shortfalls()
        if self.claims:
            self.session.say(self.claims.summary())
        if self.recorder and self.recorder.close(is_interrupted):
            file = self.recorder.file
            taken = '' if file.path == file.wanted else f' ({file.wanted.name} is of another run)'
            getlogger().info(f'Record of reframe-envres saved in {str(file.path)!r}{taken}')
        self._report_unwritten_record()

    def _tell_shortfalls(self) -> None:
        grants = self.monitor.grants
        for run in grants.take_turn():
            for found in (x for x in grants.findings(run) if self._only_warns(x)):
                self.session.warn(found.code, found.subject, f'{run.label}: {found.message}')

    def _only_warns(self, found: Finding) -> bool:
        return found.level is Level.WARNING and not self.session.strict_logger

    def _report_unwritten_record(self) -> None:
        if self.recorder and (problem := self.recorder.problem):
            fix = 'The tests go on. Free some space, or change record.path in the policy.'
            message = f'cannot write {self.recorder.file.wanted}: {problem}. {fix}'
            self.session.warn('record-not-written', 'record', message)

    def jobs_of(self, test: Any) -> list[TestJob]:
        return [self.jobs[id(job)] for job in (test.build_job, test.job) if id(job) in self.jobs]

    def job_run(self, reframe_job: Any) -> JobRun | None:
        job = self.jobs.get(id(reframe_job))
        return job.run if job else None

    # The following methods are the steps of one job, in their order.

    def take(
        self,
        test: Any,
        reframe_job: Any,
        resolution: Resolution,
        what_if: WhatIf | None,
        script: Script | None,
    ) -> None:
        """The job's script has been written, or has been written again."""
        job = self.jobs.setdefault(id(reframe_job), TestJob(test, reframe_job, resolution, what_if))
        job.resolution, job.what_if, job.script = resolution, what_if, script

    def submit(self, job: TestJob, submit: Callable[[], object]) -> None:
        """ReFrame wants to submit the job. Under the asynchronous policy, it may be left held."""
        reframe_job = job.reframe_job
        submission = Submission(
            folder=os.path.abspath(reframe_job.workdir),
            script=reframe_job.script_filename,
            attempt=self._attempt(case_key(job.test)),
            is_process=reframe_job.scheduler.is_local,
            has_max_pending_time=bool(reframe_job.max_pending_time),
            cancelled_for=tuple(patches.read(reframe_job.scheduler, patches.CANCEL_REASONS) or ()),
            is_second_attempt=case_key(job.test) in self.in_second_attempt,
        )
        job.run = run = JobRun(
            job.test.display_name, job.resolution, submission, self.monitor.clock
        )
        job.submit = submit
        if self.recorder:
            self.recorder.add(run)
        if self.claims:
            self.claims.request(run, holding.slots_of(job))
        while not self.launch(job) and self._is_serial:
            self._wait_for_turn(job)

    def _attempt(self, case: CaseKey) -> int:
        return int(runtime().current_run + 1 + self.second_attempts[case])

    def _wait_for_turn(self, job: TestJob) -> None:
        """Under the serial policy, ReFrame has nothing else to do meanwhile."""
        while not self.is_due(job):
            time.sleep(holding.NAP)
            if self.claims:
                self.claims.look()

    def is_due(self, job: TestJob) -> bool:
        """Tell whether a held job has to go on now."""
        if self.alternatives.is_waiting(job):
            return self.alternatives.is_due(job)
        assert self.claims and job.run
        return self.claims.is_due(job.run)

    def launch(self, job: TestJob) -> bool:
        """Submit the job if its quota and its queue have room. Return False if it has to wait."""
        claims, run = self.claims, job.run
        assert run
        with holding.own_environment(job), change_dir(run.submission.folder):
            if self.alternatives.is_waiting(job):
                self.alternatives.resume(job)
                if claims:
                    claims.request(run, holding.slots_of(job))
            elif claims and job.script and job.may_find_other_nodes and claims.is_due(run):
                job.script.write_again()
                run.note_new_script(job.resolution)
                claims.renew(run)
            while self._has_quota(run):
                if not (rejection := self._hand_over(job, run)):
                    return True
                if not self.alternatives.pass_over(job, rejection):
                    if claims:
                        claims.withdraw(run)
                    break
                if claims:
                    claims.renew(run)
            holding.keep_environment(job)
        return False

    def _has_quota(self, run: JobRun) -> bool:
        try:
            return not self.claims or self.claims.begin(run)
        except FolderError as error:
            raise refusal('quota-folder', run.label, str(error)) from None

    def _hand_over(self, job: TestJob, run: JobRun) -> Rejection | None:
        """Give the scheduler's refusal, if the job has an alternative of first_fit."""
        assert job.submit
        self.monitor.prepare(run)
        job.may_be_submitted = True
        try:
            if rejection := self.alternatives.submit(job, job.submit):
                job.may_be_submitted = False
                return rejection
        except SpawnedProcessError as error:
            job.may_be_submitted = may_have_arrived(error)
            job.was_refused = not job.may_be_submitted
            if explanation := clusters.explain_refusal(self.session, run.resolution):
                said = ' '.join(str(error.stderr or error).split())
                message = f'{explanation} The scheduler says: {said}'
                raise refusal('cannot-run', run.label, message) from None
            raise
        local_nodes = tuple(job.reframe_job.nodelist or ()) if run.job.is_local else ()
        self.monitor.start(run, str(job.reframe_job.jobid), local_nodes)
        if self.claims:
            self.claims.note_submission(run)
        return None

    def look_after(self, job: TestJob, run: JobRun, has_ended: bool) -> None:
        """ReFrame has polled the job, or has waited for it."""
        if self.claims:
            self.claims.settle(run)
        if has_ended:
            self.end(job, run)
        self.monitor.note_state(run, job.state)
        self._tell_shortfalls()
        if (
            trouble := run.memory_monitor and run.memory_monitor.trouble
        ) and not job.has_told_trouble:
            job.has_told_trouble = True
            found = self.session.policy.finding(trouble.code, 'memory', trouble.message)
            verdicts.tell(self.session, job, found)

    def end(self, job: TestJob, run: JobRun, finds_ranges: bool = True) -> None:
        """ReFrame is done with the job, though the job's test goes on."""
        if run.ended_at:
            return
        self.monitor.end(run, job, job.may_be_submitted)
        self.alternatives.end(job)
        if self.claims:
            self.claims.end(run)
        blame = job.what_if.blame if job.what_if else lambda lacking: ''
        job.explanation = found = explain_end(run, self.session.policy, blame)
        if found.lacked and self._retries:
            key = job.test.unique_name, run.job.scope
            self.session.lessons.kill_reasons.setdefault(key, []).append(found.lacked)
        if job.was_killed_below_max:
            sign = f'as it has killed job {run.id}'
            self.session.lessons.enforcing.setdefault(run.job.scope.partition, Enforcement(sign))
        job.postponed += (x for x in self.monitor.grants.findings(run) if not self._only_warns(x))
        if found.doubt:
            verdicts.tell(self.session, job, found.doubt)
        if found.mishap and run.cause and run.cause.has_missed_deadline:
            job.postponed.append(found.mishap)
        if finds_ranges and self.recorder and job.what_if and run.submitted_at:
            self.recorder.find_ranges(run, job.what_if, bool(job.test.is_performance_check()))

    def note_result(self, task: Any, too_tight: Mapping[str, TooTight] = {}) -> None:
        """ReFrame has a test's result, and is about to log it."""
        test = task.check
        jobs = self.jobs_of(test)
        self.end_test(test, task.result, too_tight)
        if self.recorder and task.result != 'abort':  # An aborted retry leaves the earlier result.
            self._record_case(self.recorder, task, jobs)
        self.logs.note_request(test, jobs)
        if task.result in verdicts.FAILURES and any(job.resolution.advice for job in jobs):
            self.session.lessons.not_lowered.add(
                case_key(test)
            )  # A retry is then as it is without us.
        if task.result in verdicts.FAILURES:
            self.logs.note_failure(task.exc_info[1], jobs)
            for failed in filter(None, (job.run for job in jobs)):
                self.monitor.grants.add(failed, may_ask=True)
        record, run = self.session.policy.record, jobs[-1].run if jobs else None
        if record and record.adds_to_perflog and run:
            self.monitor.wait_for_accounting(0 if run.is_aborted else _WAIT_FOR_FIGURES)
            logs.add_figures(test, run)

    def _record_case(self, recorder: Recorder, task: Any, jobs: Sequence[TestJob]) -> None:
        test, partition, environ = task.testcase
        if task.result in ('pass', 'xfail'):
            recorder.cases.note_pass(place_of(endings.case_json(task.testcase)), task.result)
            return
        attempts = [job.run.submission.attempt for job in jobs if job.run]
        attempts = attempts or [self._attempt((test.unique_name, partition.fullname, environ.name))]
        found = endings.not_passed(task, jobs, attempts[-1], self._cases, self._typed)
        recorder.cases.note_not_passed(found)
        if (
            not jobs and test.job and (test.job.num_tasks or 0) <= 0
        ):  # It may have found too few nodes.
            recorder.look_for_outages(scheduler_of(partition.scheduler))

    def end_test(self, test: Any, result: str, too_tight: Mapping[str, TooTight] = {}) -> None:
        """The test has ended, perhaps by an abort, which should not wait for the cluster."""
        jobs = self.jobs_of(test)
        for job in jobs:
            if job.run:
                self.end(job, job.run, finds_ranges=False)
        for job in jobs:
            if run := job.run:
                run.note_result(result, too_tight.get(job.phase), _excuse(job, jobs[-1], result))
            if run and self.recorder:
                self.recorder.forget(run)
            del self.jobs[id(job.reframe_job)]
        self._report_unwritten_record()


def _excuse(job: TestJob, last: TestJob, result: str) -> Excuse | None:
    """A build that has ended is to blame only if the run after it has no cause of its own."""
    if job is last or result == 'pass':
        return job.excuse
    advice = last.resolution.advice
    has_cause = (
        last.excuse or last.explanation.lacked or (advice and any(map(advice.lowers, ADVISED_KEYS)))
    )
    return Excuse.RUN_JOB if has_cause else job.excuse
