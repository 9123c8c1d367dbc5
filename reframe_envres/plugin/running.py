"""The wrappers that follow a job from its submission to its test's end."""

import functools
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import reframe
from reframe.core.exceptions import (
    BuildError,
    JobError,
    PerformanceError,
    SanityError,
    SpawnedProcessError,
)
from reframe.core.logging import getlogger
from reframe.core.runtime import runtime
from reframe.utility.osext import change_dir

from ..history.writer import Recorder
from ..monitor.poller import Follower
from ..schedulers import scheduler_named
from . import clusters, holding, kills, patches, verdicts, waits
from .jobs import TestJob
from .refusals import ResourceRequestError
from .session import Session

Original = Callable[..., Any]

_POLLS = ('compile_complete', 'run_complete')
_WAITS = ('compile_wait', 'run_wait')
# What a killed job can look like to ReFrame, or to a hook that reads its output.
_SYMPTOMS = (BuildError, JobError, OSError, PerformanceError, SanityError)
_TEST_ENDS = ('success', 'failure', 'skip', 'abort', 'xfailure', 'xsuccess')


@contextmanager
def following(session: Session, runner: Any) -> Iterator[None]:
    """Around a run that submits jobs."""
    policy = session.policy
    if not session.follower:
        patches.wrap(patches.SUBMIT, partial(_submit, session))
        patches.wrap(patches.RUN_STAGE, partial(_run_stage, session))
        patches.wrap(patches.POLL_LOCAL, partial(_poll_local, session))
        patches.wrap(patches.CANCEL_IF_BLOCKED, partial(waits.cancel_if_blocked, session))
        patches.wrap(patches.ABORT, partial(waits.abort, session))
        for name in patches.FINISHED:
            patches.wrap(name, partial(waits.finished, session))
        for name in patches.ADVANCE_READY:
            patches.wrap(name, partial(holding.advance_ready, session))
        for name in patches.ADVANCE_SUBMITTED:
            patches.wrap(name, partial(holding.advance_submitted, session))
    runner.policy.task_listeners.insert(0, _Listener(session))  # ReFrame's own may end the run
    # The logger of no test, as the follower speaks from a thread of its own.
    session.follower = Follower(policy, session.clusters, getlogger().info)
    session.retries, session.skips_sanity = (
        bool(runner.max_retries),
        runner.policy.skip_sanity_check,
    )
    session.is_serial = not hasattr(runner.policy, patches.MAX_JOBS.name)
    session.claims = None
    is_interrupted = True
    with closing(session.follower), ExitStack() as stack:
        if policy.quotas:
            from .claims import Claims  # most runs have no quota

            session.claims = Claims(policy.quotas, session.follower, session.warn)
            stack.callback(session.claims.close)
            stack.enter_context(holding.light_sleep(session.claims))
        session.recorder = (
            Recorder(policy, session.follower, reframe.VERSION) if policy.record else None
        )
        _report_unwritten_record(session)
        try:
            yield
            is_interrupted = False
        finally:
            _sum_up(session, is_interrupted)


def _sum_up(session: Session, is_interrupted: bool) -> None:
    if session.claims:
        session.say(session.claims.summary())
    if session.recorder and session.recorder.close(is_interrupted):
        file = session.recorder.file
        taken = '' if file.path == file.wanted else f' ({file.wanted.name} is of another run)'
        getlogger().info(f'Record of reframe-envres saved in {str(file.path)!r}{taken}')
    _report_unwritten_record(session)


def _report_unwritten_record(session: Session) -> None:
    if session.recorder and (problem := session.recorder.problem):
        fix = 'The tests go on. Free some space, or change record.path in the policy.'
        message = f'cannot write {session.recorder.file.wanted}: {problem}. {fix}'
        session.warn('record-not-written', 'record', message)


def _poll_local(session: Session, original: Original, *arguments: Any) -> Any:
    """It waits for any child in its process group, which ours are until they have started."""
    assert session.follower
    with session.follower.starting_commands:
        return original(*arguments)


def _submit(session: Session, original: Original, submitted: Any) -> Any:
    job = session.jobs.get(id(submitted))
    if not job or job.submitted_at:
        return original(submitted)
    job.submit, job.attempt = partial(original, submitted), runtime().current_run + 1
    job.folder = os.path.abspath(job.job.workdir)
    job.has_max_pending_time = bool(job.job.max_pending_time)
    if session.recorder:
        session.recorder.add(job)
    if claims := session.claims:
        claims.request(job)
    while not _launch(session, job) and claims and session.is_serial:
        holding.wait_for_turn(claims, job)
    return None


def _launch(session: Session, job: TestJob) -> bool:
    """False if it has to wait, or to wait again."""
    claims = session.claims
    with holding.own_environment(job), change_dir(job.folder):
        if claims and job.recount and claims.is_due(job) and (job.held_at or job.is_short):
            job.recount()
            claims.renew(job)
        if claims and not claims.begin(job):
            holding.keep_environment(job)
            claims.hold(job)
            return False
        _hand_over(session, job)
    return True


def _hand_over(session: Session, job: TestJob) -> None:
    submit, job.submit = job.submit, None
    assert submit and session.follower
    session.follower.prepare(job)
    job.may_be_submitted = True
    job.held_for = time.monotonic() - job.held_since if job.held_at else 0
    try:
        submit()
    except SpawnedProcessError as error:
        # A request that has timed out may have reached the scheduler all the same.
        job.may_be_submitted = 'timed out' in str(error).lower()
        if explanation := clusters.explain_refusal(session, job):
            said = ' '.join(str(error.stderr or error).split())
            message = f'cannot-run: {job.label}: {explanation} The scheduler says: {said}'
            raise ResourceRequestError(message) from None
        raise
    job.id, job.submitted_at = str(job.job.jobid), time.time()
    if session.claims:
        session.claims.submitted(job)
    if scheduler_named(job.spec.scheduler).is_local:
        job.local_nodes = tuple(job.job.nodelist or ())
    session.follower.start(job)


def _run_stage(
    session: Session,
    original: Original,
    task: Any,
    stage: Original,
    *arguments: Any,
    **keywords: Any,
) -> Any:
    """Inside a stage, what we raise fails that test and no other."""
    own, name = session.jobs_of(task.check), stage.__name__
    # A test's local build is none of ours, and a build-only test has no run.
    if not own or own[-1].job is not (
        task.check.build_job if 'compile' in name else task.check.job
    ):
        return original(task, stage, *arguments, **keywords)
    job = own[-1]

    @functools.wraps(stage)
    def followed(*arguments: Any, **keywords: Any) -> Any:
        if job.submit:  # `holding` lets this stage run once the job is admitted
            _launch(session, job)
            return False
        holding.discount_wait(task, job)
        is_about_job = name in _POLLS + _WAITS
        try:
            result = stage(*arguments, **keywords)
        except Exception as error:
            if is_about_job and isinstance(error, _SYMPTOMS):
                _end(session, job)
                _survey(session, job)
            if (explained := verdicts.explained(job, error)) is error:
                raise
            # Of a job that never ran, what its test makes of the missing output is no news.
            raise explained from (None if job.wait.verdict else error)
        if is_about_job:
            _look_after(session, job, has_ended=name in _WAITS or bool(result))
        if name == 'run_wait':
            verdicts.skip_if_given_up(job)
        if name in ('compile_wait', 'run_wait' if session.skips_sanity else 'sanity'):
            verdicts.conclude(session, job)
        return result

    return original(task, followed, *arguments, **keywords)


def _look_after(session: Session, job: TestJob, has_ended: bool) -> None:
    if session.claims:
        session.claims.settle(job)
    if has_ended and not job.ended_at:
        _end(session, job)
        _survey(session, job)
    if job.watch:
        if job.watch.is_running is None and 'RUNNING' in (job.job.state or ''):
            job.watch.is_running = True  # our own listing may fail, or miss another server
        if (lapse := job.watch.lapse) and not job.has_told_lapse:
            job.has_told_lapse = True
            verdicts.tell(session, job, [session.policy.finding(lapse[0], 'memory', lapse[1])])


def _end(session: Session, job: TestJob) -> None:
    if not job.ended_at:
        assert session.follower
        job.ended_at, job.submit = time.time(), None
        if session.claims:
            session.claims.end(job)
        session.follower.stop(job)
        if job.submitted_at and not job.wait.verdict:
            kills.examine(session, job)


def _survey(session: Session, job: TestJob) -> None:
    """For `suggest`. Not after an abort, which shouldn't wait for the cluster to be read."""
    if session.recorder and job.submitted_at and not job.resizing:
        try:
            job.resizing = clusters.resizing_of(session, job)
        except Exception as error:  # a site's own backend may mind being tried; its job has run
            getlogger().debug(f'reframe-envres cannot try other sizes for {job.label}: {error!r}')


@dataclass
class _Listener:
    """ReFrame calls `on_task_<event>`, and its events differ from release to release."""

    session: Session

    def __getattr__(self, event: str) -> Callable[[Any], None]:
        return self._test_ended if event.removeprefix('on_task_') in _TEST_ENDS else lambda _: None

    def _test_ended(self, task: Any) -> None:
        for job in self.session.jobs_of(task.check):
            _end(self.session, job)
            job.result, job.trials = task.result, None
            del self.session.jobs[id(job.job)]
        _report_unwritten_record(self.session)
