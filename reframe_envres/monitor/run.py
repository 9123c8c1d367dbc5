"""Follow one job, from its finished script to its end.

ReFrame's thread and the poller's threads both bring news of a job's state. They go through the
methods of JobRun, which hold one lock and replace immutable values, so reading needs no lock.
The job's MemoryMonitor is not under that lock. Only the poller's own thread changes it.
"""

import math
import threading
from enum import Enum, auto
from typing import NamedTuple

from ..clock import Clock
from ..model import grant
from ..model.advice import Excuse, TooTight
from ..model.allocation import Granted
from ..model.findings import Finding
from ..model.forecast import Diagnosis, Reason
from ..model.grant import Change, Difference
from ..model.job import Job
from ..model.resolution import MemoryLimits, Resolution
from ..model.resources import Amounts, Resource
from ..schedulers import scheduler_named
from ..schedulers.status import End, JobRef, KillSign, Status
from .watchdog import MemoryMonitor

MOST_REASONS = 12  # The record keeps this many of a job's reasons: the first ones, and the last.


class State(Enum):
    PREPARED = auto()  # Its script is written.
    HELD = auto()  # It waits for room in its quota, or in a queue that first_fit has found full.
    SUBMITTED = auto()  # The scheduler has it, but we don't know that it waits or that it runs.
    QUEUED = auto()
    RUNNING = auto()
    MISSING = auto()  # The scheduler no longer lists it, and ReFrame has yet to see its end.
    CANCELLING = auto()  # We have asked the scheduler to cancel it, unless it has started.
    GIVEN_UP = auto()  # We have ended the wait for it, and ReFrame has yet to notice.
    UNCONFIRMED = auto()  # ReFrame is done with it, but the scheduler may still have it.
    ENDED = auto()


# In these states a job is with the scheduler, and ReFrame waits for it.
FOLLOWED = frozenset((State.SUBMITTED, State.QUEUED, State.RUNNING, State.MISSING))
_OVER = frozenset((State.UNCONFIRMED, State.ENDED))
_NEXT = {
    State.PREPARED: {State.HELD, State.SUBMITTED, *_OVER},
    State.HELD: {State.HELD, State.PREPARED, State.ENDED},
    State.SUBMITTED: {*FOLLOWED, State.GIVEN_UP, *_OVER},
    State.QUEUED: {*FOLLOWED, State.CANCELLING, State.GIVEN_UP, *_OVER},
    State.RUNNING: {*FOLLOWED, State.GIVEN_UP, *_OVER},
    State.MISSING: {*FOLLOWED, State.GIVEN_UP, State.ENDED},
    State.CANCELLING: {*FOLLOWED, State.GIVEN_UP, *_OVER},
    State.GIVEN_UP: {State.ENDED},
    State.UNCONFIRMED: {State.ENDED},
    State.ENDED: set(),
}


class Hold(NamedTuple):
    """This is a job's wait before its submission. Its reason is the first that it had."""

    at: float  # This is a time of day, for the record.
    since: float
    because: str
    is_for_quota: bool = True
    seconds: float = 0  # This is known once the wait is over.


class Wait(NamedTuple):
    """What the scheduler's listings and ReFrame's polls have shown of a job."""

    since: float = 0  # It was submitted or requeued at this moment.
    status: Status | None = None  # This is from the latest listing, if that had the job.
    listed_at: float = -math.inf  # That listing was asked for at this moment.
    was_listed: bool = False
    has_run: bool = False
    granted: Granted | None = None
    reasons: tuple[tuple[float, Reason], ...] = ()  # Each has the time of day when it first came.
    last_seen_at: float | None = None  # It was still in the queue at this time of day.
    reframe_state: str | None = None
    is_doubted: bool = False  # ReFrame has polled since our listing, and has not seen it running.
    spared_since: float | None = None  # ReFrame first wanted to cancel it for its nodes then.
    # We tried to cancel it for this reason, and the scheduler gave no answer.
    verdict_if_gone: Finding | None = None


class Absence(NamedTuple):
    """This is a job's time in the state MISSING, and ReFrame's polls that have not seen its end."""

    since: float
    polls: int = 0
    first_poll_at: float = 0
    last_poll_at: float = 0
    end: End | None = None


class Stuck(NamedTuple):
    """A reading of the cluster and the scheduler's reason have agreed that a job cannot start."""

    cause: str  # The time starts again when this changes.
    since: float


class Examination(NamedTuple):
    """What our latest reading of the cluster has shown about a job that waits."""

    status: Status | None = None  # The reading was for this listing of the job.
    diagnosis: Diagnosis = Diagnosis()
    stuck: Stuck | None = None


class Cause(NamedTuple):
    """What has ended a job, if it did not just exit."""

    sign: KillSign | None = None
    is_confirmed: bool | None = False  # None means that the scheduler cannot tell.
    has_missed_deadline: bool = False
    stopped_at: int | None = None  # The watchdog has stopped the job for using this much.
    is_cancelled: bool = False  # Somebody else has ended it.
    has_refused_step: bool = False  # A step has asked for more memory than the job has.

    @property
    def killed_for(self) -> Resource | None:
        """Give the resource for whose lack the whole job has surely been killed."""
        is_sure = self.is_confirmed and self.sign and not self.sign.step_limit
        return self.sign.resource if self.sign and is_sure else None


class Submission(NamedTuple):
    """These are the facts about a job that are known only when ReFrame submits it."""

    folder: str = ''
    script: str = ''  # This is the name of the script in that folder.
    attempt: int = 1
    is_process: bool = False  # ReFrame runs the job's script itself, on this machine.
    has_max_pending_time: bool = False
    cancelled_for: tuple[str, ...] = ()  # ReFrame cancels a job that waits for such a reason.
    is_second_attempt: bool = False  # It is measured, also if the policy keeps no record.


class JobRun:
    """This is one job's state, which moves only along `_NEXT`.

    ReFrame's thread moves it up to the submission, and again once it is done with the job. In
    between, the scheduler's listings move it. A listing may arrive late, so one that is older than
    the latest changes nothing. CANCELLING keeps ReFrame waiting while we don't know whether our
    cancellation or the job's start came first.

    Moments are those of `clock.now`. The names that end in `_at` here are times of day.
    """

    def __init__(
        self, test_name: str, resolution: Resolution, submission: Submission, clock: Clock
    ) -> None:
        self.test_name, self.resolution, self.submission = test_name, resolution, submission
        self.scheduler = scheduler_named(resolution.job.scheduler)
        self._clock, self._lock = clock, threading.RLock()
        self.state = State.PREPARED
        self.hold: Hold | None = None
        self.id: str | None = None
        self.local_nodes: tuple[str, ...] = ()
        self.memory_monitor: MemoryMonitor | None = None
        self.submitted_at: float | None = None
        self.wait, self.examination = Wait(), Examination()
        self.absence: Absence | None = None
        self.is_given_up = self.is_aborted = False
        self.verdict: Finding | None = None  # This says why we gave up, if its test is to know.
        self.cause: Cause | None = None  # This is None until its end has been looked into.
        self.ended_at: float | None = None  # ReFrame was done with it then.
        self.result: str | None = None  # This is its test's result.
        self.too_tight: TooTight | None = None  # The job has run in the place of one with advice.
        self.excuse: Excuse | None = None
        self.is_known_to_be_gone = False  # A listing has lacked it since ReFrame saw its end.

    @property
    def job(self) -> Job:
        return self.resolution.job

    @property
    def label(self) -> str:
        return self.job.scope.label(self.test_name)

    @property
    def ref(self) -> JobRef:
        allocation, scope = self.resolution.allocation, self.job.scope
        user_option = self.scheduler.syntax.user_option
        users = (d.text for d in self.resolution.directives if d.name == user_option)
        return JobRef(
            id=self.id or '',
            has_parts=allocation.has_parts,
            folder=self.submission.folder,
            phase=scope.phase,
            clusters=allocation.clusters,
            route=' '.join((scope.partition, *users)),
        )

    @property
    def reason(self) -> Reason | None:
        """Give the scheduler's reason, if the job waits in the queue."""
        status = self.wait.status
        return status.reason if status and self.state in (State.QUEUED, State.CANCELLING) else None

    @property
    def granted(self) -> Granted | None:
        """Give what the scheduler says that it has given to the job, once that has started."""
        granted = self.wait.granted
        if granted and granted.gpus == 0 and self.resolution.allocation.hides_gpus:
            return granted._replace(gpus=None)
        return granted

    @property
    def differences(self) -> list[Difference]:
        granted = self.granted
        return grant.differences(self.resolution.allocation, granted) if granted else []

    @property
    def shortfalls(self) -> list[Difference]:
        return [found for found in self.differences if found.change is Change.LESS]

    @property
    def real_size(self) -> Amounts | None:
        """Give what the job counts as in its quota, once it has run."""
        granted = self.granted
        is_whole = granted and not granted.is_of_one_task
        return self.resolution.allocation.settled(granted) if granted and is_whole else None

    @property
    def memory_by_header(self) -> MemoryLimits:
        """Give its limits for the nodes that it has got, if no filter has changed its memory."""
        has_parts = self.resolution.allocation.has_parts
        return self.resolution.memory.settled(None if has_parts else self.real_size)

    @property
    def memory(self) -> MemoryLimits:
        asked, granted = self.resolution.memory, self.granted
        factor = grant.memory_factor(self.resolution.allocation, granted) if granted else 1
        # Where the scheduler had a choice, more is within what the header says.
        is_changed = asked.size and (factor < 1 or (factor > 1 and not asked.most))
        return asked.scaled(factor) if is_changed else self.memory_by_header

    @property
    def time_limit(self) -> float | None:
        granted = self.granted
        return grant.time_limit(
            self.resolution.allocation.time, granted.seconds if granted else None
        )

    def _move(self, state: State) -> None:
        assert state in _NEXT[self.state], f'{self.label} cannot go from {self.state} to {state}'
        self.state = state

    # ReFrame's thread calls the following methods.

    def note_hold(self, because: str, is_for_quota: bool = True) -> None:
        with self._lock:
            self._move(State.HELD)
            clock = self._clock
            self.hold = self.hold or Hold(clock.wall(), clock.now(), because, is_for_quota)

    def note_admission(self) -> None:
        """The job's quota has room for it, and it is about to be submitted."""
        with self._lock:
            if self.state is State.HELD:
                self._move(State.PREPARED)
                self._end_hold()

    def _end_hold(self) -> None:
        assert self.hold
        self.hold = self.hold._replace(seconds=self._clock.now() - self.hold.since)

    def note_new_script(self, resolution: Resolution) -> None:
        """A flexible test has counted its nodes again, or a job has another alternative."""
        with self._lock:
            assert self.state in (State.PREPARED, State.HELD)
            self.resolution = resolution

    def note_submission(
        self, job_id: str, local_nodes: tuple[str, ...], memory_monitor: MemoryMonitor | None
    ) -> None:
        with self._lock:
            self._move(State.SUBMITTED)
            self.id, self.local_nodes, self.memory_monitor = job_id, local_nodes, memory_monitor
            self.submitted_at, self.wait = self._clock.wall(), Wait(since=self._clock.now())

    def note_vain_poll(self, state: str | None) -> None:
        """ReFrame has asked whether the job has finished, and by its own figures it has not."""
        with self._lock:
            is_doubted, now = 'RUNNING' not in (state or ''), self._clock.now()
            self.wait = self.wait._replace(reframe_state=state, is_doubted=is_doubted)
            if absence := self.absence:
                first = absence.first_poll_at if absence.polls else now
                self.absence = absence._replace(
                    polls=absence.polls + 1, first_poll_at=first, last_poll_at=now
                )

    def note_spared(self) -> float:
        """ReFrame wants to cancel the job for its nodes. Give the seconds since it first did."""
        with self._lock:
            since = self.wait.spared_since or self._clock.now()
            self.wait = self.wait._replace(spared_since=since)
            return self._clock.now() - since

    def note_whether_gone(self) -> None:
        with self._lock:
            self.is_known_to_be_gone = self.state is State.MISSING

    def note_abort(self) -> None:
        with self._lock:
            self.is_aborted = True

    def note_reframe_is_done(self, has_surely_ended: bool) -> None:
        with self._lock:
            if self.state is State.HELD:
                self._end_hold()
            is_sure = has_surely_ended or self.state in (State.HELD, State.MISSING, State.GIVEN_UP)
            self._move(State.ENDED if is_sure else State.UNCONFIRMED)
            self.ended_at = self._clock.wall()

    def note_result(
        self, result: str, too_tight: TooTight | None = None, excuse: Excuse | None = None
    ) -> None:
        with self._lock:
            self.too_tight, self.excuse, self.result = too_tight, excuse, result

    # Any thread may call the following methods. News that comes too late changes nothing.

    def note_listing(self, status: Status | None, asked_at: float) -> None:
        """Take what a listing says of the job. None means that it did not have the job."""
        with self._lock:
            if self.state is State.UNCONFIRMED and not status:
                self._move(State.ENDED)
            if asked_at < self.wait.listed_at or self.state not in (*FOLLOWED, State.CANCELLING):
                return
            wait = self._wait_with(status) if status else self.wait
            self.wait = wait._replace(status=status, listed_at=asked_at, is_doubted=False)
            self.absence = None if status else self.absence or Absence(self._clock.now())
            if status and (not status.reason or status.reason.is_hold):
                self.examination = self.examination._replace(stuck=None)
            if self.state is not State.CANCELLING:
                self._move(self._state_by_listing())

    def _state_by_listing(self) -> State:
        if not (status := self.wait.status):
            return State.MISSING if self.absence else State.SUBMITTED
        if status.reason:
            return State.QUEUED
        return State.RUNNING if status.is_running else State.SUBMITTED

    def _wait_with(self, status: Status) -> Wait:
        wait, reason = self.wait, status.reason
        has_run = wait.has_run or status.has_run or status.is_running
        is_requeued = reason and has_run and not self.reason
        wait = wait._replace(
            since=self._clock.now() if is_requeued else wait.since,
            was_listed=True,
            has_run=has_run,
            granted=self._kept_grant(status.granted),
            verdict_if_gone=wait.verdict_if_gone if self.state is State.CANCELLING else None,
        )
        if not reason:
            return wait
        now, reasons = self._clock.wall(), wait.reasons
        if not reasons or reasons[-1][1].kind != reason.kind:
            reasons = (*reasons[: MOST_REASONS - 1], (now, reason))
        return wait._replace(reasons=reasons, last_seen_at=now)

    def _kept_grant(self, listed: Granted | None) -> Granted | None:
        """A job may give nodes back, and a listing lacks a component that has ended."""
        is_whole = listed and listed.components == self.resolution.allocation.components
        is_new_start = self.state is State.QUEUED or not self.wait.granted
        return listed if is_whole and is_new_start else self.wait.granted

    def note_grant(self, granted: Granted) -> None:
        """The job has ended before any listing had shown it running."""
        with self._lock:
            self.wait = self.wait._replace(granted=self._kept_grant(granted))

    def note_examination(self, status: Status, diagnosis: Diagnosis) -> None:
        """Take what a reading of the cluster shows about the job, as it was listed in `status`."""
        with self._lock:
            stuck = self.examination.stuck
            if stuck and stuck.cause != diagnosis.cause:
                stuck = None
            if diagnosis.is_confirmed and self.reason and not self.reason.is_hold:
                stuck = stuck or Stuck(diagnosis.cause, self._clock.now())
            self.examination = Examination(status, diagnosis, stuck)

    def note_end_by_scheduler(self, end: End) -> None:
        with self._lock:
            if self.absence:
                self.absence = self.absence._replace(end=end)

    def note_cause(self, cause: Cause) -> None:
        with self._lock:
            self.cause = self.cause or cause

    def confirm_end(self) -> None:
        with self._lock:
            if self.state is State.UNCONFIRMED:
                self._move(State.ENDED)

    def begin_cancelling(self, verdict: Finding) -> bool:
        """Return False if the job no longer waits, and so must not be cancelled."""
        with self._lock:
            if self.state is not State.QUEUED:
                return False
            self._move(State.CANCELLING)
            self.wait = self.wait._replace(verdict_if_gone=verdict)
            return True

    def end_cancelling(self, is_cancelled: bool | None) -> None:
        """Take the scheduler's answer. None means that it gave none."""
        with self._lock:
            if self.state is not State.CANCELLING:
                return
            if is_cancelled:
                self._give_up(self.wait.verdict_if_gone)
                return
            # Nothing is tried again until a new listing shows the job waiting.
            verdict = self.wait.verdict_if_gone if is_cancelled is None else None
            status = self.wait.status if is_cancelled is None else None
            self.wait = self.wait._replace(status=status, verdict_if_gone=verdict)
            self._move(self._state_by_listing())

    def give_up(self, verdict: Finding | None) -> None:
        """End ReFrame's wait for the job. With no verdict, its test is judged as usual."""
        with self._lock:
            if self.state in FOLLOWED:
                self._give_up(verdict)

    def _give_up(self, verdict: Finding | None) -> None:
        self._move(State.GIVEN_UP)
        self.is_given_up, self.verdict = True, verdict
