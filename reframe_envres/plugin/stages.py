"""ReFrame's stages reach a `Run` through these wrappers."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from reframe.core.exceptions import BuildError, JobError, PerformanceError, SanityError

from . import holding, patches, slots, slurm, verdicts
from .patches import Feature, Original
from .reruns import Reruns
from .run import Run
from .session import Session

# A killed job can look like one of these to ReFrame, or to a hook that reads its output.
_SYMPTOMS = (BuildError, JobError, OSError, PerformanceError, SanityError)
# The wrappers stay after a run, because ReFrame writes its reports then.
_UNDO: list[tuple[patches.Patch, Original]] = []
_TEST_ENDS = ('success', 'failure', 'skip', 'abort', 'xfailure', 'xsuccess')


class _Stage(NamedTuple):
    """What one of a test's stages has to do with its jobs."""

    is_of_build: bool = False
    polls: bool = False  # It asks whether the job has ended, and returns the answer.
    waits: bool = False  # It returns once the job has ended.
    concludes: bool = False  # The test has had its say on the job after it.
    concludes_without_sanity: bool = False  # It is the last such stage under --skip-sanity-check.


_STAGES = {
    'compile': _Stage(is_of_build=True),
    'compile_complete': _Stage(is_of_build=True, polls=True),
    'compile_wait': _Stage(is_of_build=True, waits=True, concludes=True),
    'run_complete': _Stage(polls=True),
    'run_wait': _Stage(waits=True, concludes_without_sanity=True),
    'sanity': _Stage(concludes=True),
}


@contextmanager
def following(session: Session, runner: Any, cases: Sequence[Any]) -> Iterator[None]:
    """Follow the jobs that ReFrame submits within the block."""
    run = Run(session, runner, cases)
    reruns, session.take = Reruns(run, runner.policy), run.take
    # Of two wrappers of one function, the later is called first.
    wrappers: list[tuple[Iterable[patches.Patch], Callable[..., Any]]] = [
        ([patches.SUBMIT], partial(_submit, run)),
        ([patches.RUN_STAGE], reruns.run_stage),
        ([patches.RUN_STAGE], partial(_run_stage, run, reruns)),
        ([patches.POLL_LOCAL], partial(_poll_local, run)),
        ([patches.ABORT], partial(_abort, run, reruns)),
        ([patches.CANCEL_IF_BLOCKED], partial(slurm.cancel_if_blocked, run)),
        ([patches.SLURM_FINISHED, patches.PBS_FINISHED], partial(_finished, run)),
        ([patches.LOG_RESULT], run.logs.log_result),
        ([patches.FILL_REPORT], run.logs.fill_report),
        ([patches.PRINT_FAILURES], run.logs.print_failures),
    ]
    if patches.works(Feature.QUOTAS):
        wrappers += [
            (patches.ADVANCE_READY.values(), partial(slots.advance_ready, run)),
            (patches.ADVANCE_SUBMITTED, partial(slots.advance_submitted, run)),
        ]
    if patches.works(Feature.SECOND_ATTEMPTS):
        wrappers += [
            (patches.ADVANCE_READY.values(), reruns.advance_ready),
            (patches.ADVANCE_SUBMITTED, reruns.advance_submitted),
            ([patches.RUN_CASE], reruns.start_afterwards),
        ]
    while _UNDO:  # A program may run ReFrame more than once.
        patches.replace(*_UNDO.pop())
    for functions, wrapper in wrappers:
        for patch in filter(patches.is_usable, functions):
            _UNDO.append((patch, patches.original(patch)))
            patches.wrap(patch, wrapper)
    # Ours comes first, because one of ReFrame's own listeners may end the run.
    runner.policy.task_listeners.insert(0, _Listener(run, reruns))
    with run.opened():
        yield


def _submit(run: Run, original: Original, reframe_job: Any) -> Any:
    job = run.jobs.get(id(reframe_job))
    if not job or job.run:  # The job is none of ours, or a test submits it a second time.
        return original(reframe_job)
    return run.submit(job, partial(original, reframe_job))


def _poll_local(run: Run, original: Original, *arguments: Any) -> Any:
    """ReFrame waits for any child in its process group, and ours are there until they start."""
    with run.monitor.no_command_starts():
        return original(*arguments)


def _finished(run: Run, original: Original, backend: Any, reframe_job: Any) -> bool:
    """ReFrame asks its backend this in every one of its waits for a job."""
    is_done = bool(original(backend, reframe_job))
    job = run.jobs.get(id(reframe_job))
    if not job or not job.run:
        return is_done
    is_finished = run.monitor.is_finished(job.run, is_done, job)
    if job.run.is_given_up:
        if not is_done:
            absence = job.run.absence
            has_run = absence and absence.end and absence.end.has_finished
            patches.write(reframe_job, patches.JOB_STATE, 'COMPLETED' if has_run else 'CANCELLED')
        for file in job.output_files:  # The test's hooks and its sanity check may read them.
            with suppress(OSError):
                file.touch(exist_ok=False)
    return is_finished


def _abort(
    run: Run, reruns: Reruns, original: Original, task: Any, *arguments: Any, **keywords: Any
) -> Any:
    """ReFrame waits for the jobs of a test that it aborts, and ignores signals from then on."""
    for job in run.jobs_of(task.check):
        if job.run:
            job.run.note_abort()
    if reruns.abort(task):
        return None
    return original(task, *arguments, **keywords)


def _run_stage(
    run: Run,
    reruns: Reruns,
    original: Original,
    task: Any,
    function: Original,
    *arguments: Any,
    **keywords: Any,
) -> Any:
    """We act inside the stage, so that what we raise fails that test and no other."""
    stage = _STAGES.get(function.__name__, _Stage())
    job = run.jobs.get(id(task.check.build_job if stage.is_of_build else task.check.job))
    if not job or not (job_run := job.run):
        return original(task, function, *arguments, **keywords)

    @functools.wraps(function)
    def followed(*arguments: Any, **keywords: Any) -> Any:
        if job.is_held:  # `holding` lets this stage run once the job's quota has room.
            run.launch(job)
            return False
        holding.discount_wait(task, job)
        try:
            result = function(*arguments, **keywords)
        except Exception as error:
            if (stage.polls or stage.waits) and isinstance(error, _SYMPTOMS):
                run.end(job, job_run)
            if (explained := verdicts.explained(job, error)) is error:
                raise
            # If the job never ran, it is no news what its test makes of the missing output.
            raise explained from (None if job.verdict else error)
        if stage.polls or stage.waits:
            run.look_after(job, job_run, has_ended=stage.waits or bool(result))
        if stage.waits:
            verdicts.skip_if_given_up(job)
        concludes = stage.concludes or (stage.concludes_without_sanity and run.skips_sanity)
        if concludes and not reruns.is_first(job):
            verdicts.conclude(run.session, job)
        return result

    return original(task, followed, *arguments, **keywords)


@dataclass
class _Listener:
    """ReFrame calls `on_task_<event>`, and its events differ from release to release."""

    run: Run
    reruns: Reruns

    def _note_result(self, task: Any) -> None:
        self.run.note_result(task, self.reruns.note_result(task))

    def __getattr__(self, event: str) -> Callable[[Any], None]:
        is_end = event.removeprefix('on_task_') in _TEST_ENDS
        return self._note_result if is_end else lambda task: None
