"""Find out what the jobs that have ended were given, and say where that was too little."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from weakref import WeakSet

from ..clock import Clock, Event
from ..model.codes import CAN_BE_LESS
from ..model.findings import Finding
from ..policy.rules import Policy
from ..schedulers.base import Scheduler
from ..schedulers.commands import ClusterError
from ..schedulers.control import JobControl
from .link import MOST_LISTED
from .pacing import Pace, ask, batches
from .run import JobRun

CODE = 'got-less'
INTERVAL = 10  # This is in seconds. Slurm remembers a job for five minutes by default.


class GrantCheck:
    """The poller's listings show what most jobs get, at no further cost.

    A job that starts and ends between two listings takes a query. We make that only where the
    answer is wanted: for a record, for a test that has failed, for a kill, and where the policy
    lets `got-less` fail a test. One query serves all the jobs of some seconds, and each job is
    asked about once. ReFrame's thread calls every method but `ask`.
    """

    def __init__(
        self, policy: Policy, clock: Clock, control_of: Callable[[Scheduler], JobControl | None]
    ) -> None:
        self._policy, self._clock, self._control_of = policy, clock, control_of
        self.can_fail_tests = any(policy.refuses(CODE, subject) for subject in CAN_BE_LESS)
        self._pace, self._is_answered = Pace(clock), clock.event()
        self._open: dict[JobRun, None] = {}
        self._asked: WeakSet[JobRun] = WeakSet()
        self._filters: dict[str, str] = {}  # The keys are schedulers.

    def add(self, run: JobRun, may_ask: bool) -> None:
        if run.shortfalls or (may_ask and self._lacks_grant(run)):
            self._open[run] = None

    def is_awaited(self, run: JobRun) -> bool:
        return run in self._open and self._lacks_grant(run)

    def has_question(self, run: JobRun) -> bool:
        lacks_filter = run.scheduler.name not in self._filters
        return self._lacks_grant(run) or bool(lacks_filter and run.shortfalls)

    def _lacks_grant(self, run: JobRun) -> bool:
        if run.granted or run in self._asked or not run.id or run.submission.is_process:
            return False
        return bool(run.scheduler.control) and run.resolution.allocation.can_query

    def ask(self, runs: Sequence[JobRun]) -> None:
        """What the scheduler does not answer stays unknown."""
        by_scheduler = defaultdict(list)
        for run in filter(self.has_question, runs):
            by_scheduler[run.scheduler.name].append(run)
        for name, own in by_scheduler.items():
            control = self._control_of(own[0].scheduler)
            assert control
            for batch in batches(list(filter(self._lacks_grant, own)), MOST_LISTED):
                with suppress(ClusterError):
                    found = control.grants([run.ref for run in batch])
                    for run in (run for run in batch if run.id in found):
                        run.note_grant(found[run.id or ''])
                self._asked.update(batch)
            if name not in self._filters and any(run.shortfalls for run in own):
                self._filters[name] = control.submit_filter()

    def take_turn(self) -> list[JobRun]:
        """Ask in the background if that is due, and give the jobs that have their answer."""
        if self._open and self._pace.is_due:
            self._ask_about_open()
        answered = [run for run in self._open if not self.has_question(run)]
        for run in answered:
            del self._open[run]
        return answered

    def wait(self, seconds: float | None) -> None:
        """Wait for the grants of all jobs that have ended."""
        if self._pace.asked_at is not None and not self._is_answered.wait(seconds):
            return
        if is_answered := self._ask_about_open():
            is_answered.wait(seconds)

    def _ask_about_open(self) -> Event | None:
        if not (runs := list(filter(self.has_question, self._open))):
            return None
        self._pace.rest(INTERVAL)
        self._is_answered = ask(self._clock, [self._pace], partial(self.ask, runs), INTERVAL)
        return self._is_answered

    def findings(self, run: JobRun) -> Iterator[Finding]:
        title = run.scheduler.title
        cause = f"A submit filter or a hook of {title}'s may have changed it."
        if named := not run.ref.clusters and self._filters.get(run.scheduler.name):
            cause = f'The cluster has a submit filter ({named}), which may have changed it.'
        fix = "Ask the cluster's administrators why, or ask for what the cluster gives."
        for found in run.shortfalls:
            yield self._policy.finding(CODE, found.subject, f'job {run.id} {found}. {cause} {fix}')
