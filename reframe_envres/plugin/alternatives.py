"""Take a job through the alternatives of first_fit, when the scheduler refuses one of them.

After each refusal the script is written again without that alternative. If none is left and one was
only full, the job waits, and later begins again with those that may have room. Before each wait we
make sure that waiting can help, because a limit of zero is refused in the same words.
"""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from reframe.core.exceptions import SpawnedProcessError
from reframe.core.logging import getlogger

from ..model.job import Choice, Rejection
from ..model.printing import printable
from ..model.resolution import Resolution
from ..model.units import describe_duration
from ..monitor import giving_up
from ..monitor.full_queues import LONGEST_PAUSE, FullQueues
from ..monitor.run import JobRun
from ..resolve.first_fit import describe
from . import clusters, patches
from .jobs import Script, TestJob
from .refusals import raise_if_refused, refusal
from .session import Session

# A job waits for this many seconds if nothing shows that its full queue ever takes such a job.
PATIENCE = 3600
_OTHER_LAYOUT = 'its layout would give other tasks than those that its test has been given.'


class _Refused(NamedTuple):
    resolution: Resolution
    rejection: Rejection


@dataclass
class _Search:
    script: Script
    run: JobRun
    refused: dict[Choice, _Refused] = field(default_factory=dict)
    is_waiting: bool = False
    since: float | None = None  # The job first had to wait at this moment.
    deadline: float = math.inf  # give_up.any ends its wait then.

    @property
    def full(self) -> list[_Refused]:
        return [refused for refused in self.refused.values() if refused.rejection.is_full]

    def note(self, resolution: Resolution, rejection: Rejection) -> None:
        choice = resolution.choice
        self.refused[choice] = _Refused(resolution, rejection._replace(choice=choice))


class Alternatives:
    """Only ReFrame's thread calls the methods. They leave a job without first_fit alone."""

    def __init__(self, session: Session) -> None:
        self._session, self._clock = session, session.clock
        self._queues = FullQueues(session.clock)
        self._searches: dict[TestJob, _Search] = {}

    def submit(self, job: TestJob, submit: Callable[[], object]) -> Rejection | None:
        """Give the scheduler's refusal of the job's alternative. Any other failure is raised."""
        if not job.resolution.choice:
            submit()
            return None
        if known := self._queues.rejection_for(job.resolution):
            return known
        try:
            _submit_unless_full(job, submit)
        except SpawnedProcessError as error:
            if not (rejection := _rejection_in(error, job)):
                raise
            if rejection.is_full:
                self._queues.note_rejection(job.resolution, rejection)
            return rejection
        self._queues.note_submission(job.resolution)
        return None

    def pass_over(self, job: TestJob, rejection: Rejection) -> bool:
        """Give the job another alternative. Return False if it has to wait, or fail its test."""
        assert job.script and job.run
        search = self._searches.setdefault(job, _Search(job.script, job.run))
        search.note(job.resolution, rejection)
        getlogger().verbose(f'first_fit: {job.label}: {_reasons(search.refused.values())}')
        while not self._write_next(job, search):
            if not search.full:
                reasons = _reasons(search.refused.values())
                message = f'no alternative of first_fit can run it. {reasons}'
                raise refusal('cannot-run', job.label, message)
            if not self._close_hopeless(search):
                self._wait(job, search)
                return False
        return True

    def _write_next(self, job: TestJob, search: _Search) -> bool:
        """Write the script again, and tell whether it has an alternative that is still open."""
        unsuited: list[Rejection] = []
        while True:
            search.script.write_without(
                [*(x.rejection for x in search.refused.values()), *unsuited]
            )
            search.run.note_new_script(job.resolution)
            choice = job.resolution.choice
            if choice in search.refused:
                return False
            if search.script.keeps_layout_with(choice):
                return True
            if not search.full:
                self._session.say([f'first_fit: {job.label}: {_kept_layout(job, search)}'])
                return True
            unsuited.append(Rejection(_OTHER_LAYOUT, choice=choice))

    def _close_hopeless(self, search: _Search) -> bool:
        """Count as closed each full alternative that will not get room. Tell if there was one."""
        now, full = self._clock.now(), search.full
        waited = 0 if search.since is None else now - search.since
        for resolution, rejection in full:
            oldest = now - max(LONGEST_PAUSE, waited / 2)
            forecast = clusters.forecast_for_a_wait(self._session, resolution, oldest)
            may_clear = forecast.can_fill or self._queues.has_taken(resolution, rejection)
            if forecast.closed:
                why = f'Waiting does not help, because {forecast.closed}.'
            elif waited >= PATIENCE and not may_clear:
                why = f'That has lasted {describe_duration(PATIENCE)}, and we cannot see the limit.'
            else:
                continue
            search.note(resolution, Rejection(f'{rejection.text} {why}'))
            self._queues.forget(resolution)
        return search.full != full

    def _wait(self, job: TestJob, search: _Search) -> None:
        run, now, policy = search.run, self._clock.now(), self._session.policy
        reasons, shape = _reasons(search.refused.values()), job.resolution.job.shape
        kept = ' with the tasks that its layout has given it' if shape and shape.attributes else ''
        because = f'no alternative of first_fit has room for it{kept}. {reasons}'.removesuffix('.')
        if search.since is None:
            search.since = now
            self._session.say([f'[ WAIT     ] {run.label}: {because}.'])
        if allowed := giving_up.time_allowed(policy, run, giving_up.ANY):
            length = giving_up.describe_time(allowed, giving_up.ANY)
            message = f'it has waited for {length}, and is not submitted, because {because}.'
            found = policy.finding('waited-too-long', run.job.scope.test.class_name, message)
            if found.refuses:
                search.deadline = search.since + allowed.seconds
            if now >= search.deadline:
                raise_if_refused([found], job.label)
        search.is_waiting = True
        run.note_hold(because, is_for_quota=False)

    def is_waiting(self, job: TestJob) -> bool:
        return job in self._searches and self._searches[job].is_waiting

    def is_due(self, job: TestJob) -> bool:
        search = self._searches[job]
        has_a_chance = any(self._queues.is_worth_a_try(x.resolution) for x in search.full)
        return has_a_chance or self._clock.now() >= search.deadline

    def resume(self, job: TestJob) -> None:
        """End the job's wait, and give it the first alternative that may have room now."""
        search = self._searches[job]
        search.is_waiting = False
        for resolution, _ in search.full:
            if not self._queues.rejection_for(resolution):
                del search.refused[resolution.choice]
        self._write_next(job, search)
        self._queues.note_try(job.resolution)

    def end(self, job: TestJob) -> None:
        self._searches.pop(job, None)
        if job.resolution.choice and job.run and job.run.id:
            self._queues.note_end(job.resolution)


def _submit_unless_full(job: TestJob, submit: Callable[[], object]) -> None:
    """Under resubmit_on_errors, ReFrame would hold up the whole run until a full queue has room."""
    backend = job.reframe_job.scheduler
    patterns = patches.read(backend, patches.RESUBMIT_ON)
    try:
        with patches.shadowed(backend, patches.RESUBMIT_ON, []):
            submit()
    except SpawnedProcessError as error:
        rejection = _rejection_in(error, job)
        is_to_repeat = patterns and re.search('|'.join(patterns), error.stderr or '')
        if not is_to_repeat or (rejection and rejection.is_full):
            raise
        submit()


def _rejection_in(error: SpawnedProcessError, job: TestJob) -> Rejection | None:
    reader = job.run and job.run.scheduler.clusters
    if not reader or may_have_arrived(error):
        return None
    return reader.rejection(error.stdout or '', error.stderr or '')


def may_have_arrived(error: SpawnedProcessError) -> bool:
    """A request that has timed out may have reached the scheduler all the same."""
    return 'timed out' in str(error).lower()


def _reasons(refusals: Iterable[_Refused]) -> str:
    reasons = (f'With {describe(x.choice)}, {x.text}' for _, x in refusals)
    return printable(' '.join(reasons))


def _kept_layout(job: TestJob, search: _Search) -> str:
    return (
        f'it gets {describe(job.resolution.choice)}, but keeps the tasks that its layout has '
        f'given it for the nodes of an earlier alternative. {_reasons(search.refused.values())}'
    )
