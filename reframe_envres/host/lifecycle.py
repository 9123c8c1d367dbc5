"""The wrappers that follow a job from its submission to its test's end."""

import functools
import time
from collections.abc import Callable
from typing import Any

from reframe.core.exceptions import BuildError, JobError, PerformanceError, SanityError
from reframe.utility.osext import change_dir

from ..diagnostics import Severity
from . import deaths, flights, holding, reporting, session, watching
from .flights import Flight

Original = Callable[..., Any]

_POLLS = ('compile_complete', 'run_complete')
_WAITS = ('compile_wait', 'run_wait')
# What a job's death can look like to ReFrame, or to a hook that reads its output.
_SYMPTOMS = (BuildError, JobError, OSError, PerformanceError, SanityError)
_TASK_ENDS = ('success', 'failure', 'skip', 'abort', 'xfailure', 'xsuccess')


def submit(original: Original, job: Any) -> Any:
    flight = flights.of_job(job)
    if not flight or flight.submitted_at:
        return original(job)
    flight.submit = functools.partial(original, job)
    if session.current.recorder:
        session.current.recorder.add(flight)
    return None if holding.must_wait(flight) else _launch(flight)


def _launch(flight: Flight) -> object:
    submit, flight.submit = flight.submit, None
    assert submit
    with change_dir(flight.case.job.workdir):
        result = submit()
    flight.submitted_at = time.time()
    watching.start(flight)
    return result


def run_stage(
    original: Original, task: Any, stage: Original, *arguments: Any, **keywords: Any
) -> Any:
    """Inside a stage, what we raise fails that test and no other."""
    own = flights.of_test(task.check)
    if not own:
        return original(task, stage, *arguments, **keywords)
    flight, name = own[-1], stage.__name__
    # A test's local build has no flight, and a build-only test has no run.
    ends_it = flight.case.job is (task.check.build_job if 'compile' in name else task.check.job)

    @functools.wraps(stage)
    def followed(*arguments: Any, **keywords: Any) -> Any:
        if ends_it and flight.is_held:  # `holding` lets this stage run once the job is admitted
            _launch(flight)
            return False
        try:
            result = stage(*arguments, **keywords)
        except _SYMPTOMS as error:
            if ends_it and name in _POLLS + _WAITS:
                _end(flight)
            if ends_it and flight.death:
                raise reporting.death_error(flight.death, flight.case.who) from error
            raise
        if ends_it and (name in _WAITS or (name in _POLLS and result)) and not flight.ended_at:
            _end(flight)
            _judge(flight)
        if name in _POLLS:
            watching.report_problem(flight)
        return result

    return original(task, followed, *arguments, **keywords)


def notify(original: Original, task: Any, event: str) -> Any:
    if event.removeprefix('on_task_') in _TASK_ENDS:
        for flight in flights.of_test(task.check):
            _end(flight)
            flight.result = task.result
            flights.forget(flight)
        if session.current.recorder:
            session.current.recorder.report_problem()
    return original(task, event)


def _end(flight: Flight) -> None:
    if not flight.ended_at:
        flight.ended_at, flight.submit = time.time(), None
        holding.release(flight)
        watching.stop(flight)
        flight.death = deaths.examine(flight) if flight.submitted_at else None


def _judge(flight: Flight) -> None:
    death, case = flight.death, flight.case
    if death and death.severity is Severity.ERROR:
        raise reporting.death_error(death, case.who)
    if death:
        reporting.warn([death], case.who, case.scope.partition)
