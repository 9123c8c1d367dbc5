"""What has become of a job so far."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from ..history.ranges import Resizing
from ..model.allocation import Amounts, Granted
from ..model.findings import Finding
from ..model.forecast import Diagnosis, Reason
from ..model.job import Job
from ..model.resolution import MemoryLimits, Resolution
from .watchdog import Watch

if TYPE_CHECKING:  # a dry run asks no scheduler
    from ..schedulers.clients import End, JobRef, Status


class Stuck(NamedTuple):
    """A reading of the cluster and the scheduler's reason have agreed that a job cannot start."""

    cause: object  # the clock starts again when this changes
    since: float


@dataclass(eq=False)
class Wait:
    """A job's time in the scheduler's queue. Its moments are those of the monotonic clock."""

    since: float = 0  # when it was submitted or requeued
    status: 'Status | None' = None  # from the latest listing, if that had the job
    was_listed: bool = False
    has_run: bool = False
    granted: Granted | None = None
    # For the record, on the wall clock.
    reasons: list[tuple[float, Reason]] = field(default_factory=list)  # each from when it was seen
    last_seen_at: float | None = None  # in the queue

    told: set[object] = field(default_factory=set)  # what the user has been told about it
    examined: 'Status | None' = None
    diagnosis: Diagnosis = field(default_factory=Diagnosis)
    stuck: Stuck | None = None
    spared_since: float | None = None  # when ReFrame first wanted to cancel it for its nodes

    # For a job that the scheduler no longer lists, while ReFrame still waits for it.
    missing_since: float | None = None
    reframe_state: str | None = None
    is_doubted: bool = False  # ReFrame has not seen it running since our last listing
    vain_polls: int = 0  # ReFrame's, since it went missing
    first_vain_poll_at: float = 0
    last_vain_poll_at: float = 0
    end: 'End | None' = None

    is_being_cancelled: bool = False
    verdict_if_gone: Finding | None = None  # the scheduler gave no answer to our cancellation
    verdict: Finding | None = None  # why we have given it up
    is_abandoned: bool = False  # ReFrame is to wait for it no longer

    @property
    def reason(self) -> Reason | None:
        return self.status.reason if self.status and not self.is_abandoned else None

    @property
    def is_running(self) -> bool:
        return bool(self.status and self.status.is_running)

    def give_up(self, verdict: Finding) -> None:
        self.verdict, self.is_abandoned = verdict, True

    def note_vain_poll(self, state: str | None, now: float) -> None:
        """ReFrame has asked whether the job has finished, and by its own figures it has not."""
        self.reframe_state, self.is_doubted = state, 'RUNNING' not in (state or '')
        if self.missing_since is not None:
            self.first_vain_poll_at = self.first_vain_poll_at if self.vain_polls else now
            self.vain_polls, self.last_vain_poll_at = self.vain_polls + 1, now


@dataclass(eq=False)
class FollowedJob:
    test_name: str
    spec: Job
    resolution: Resolution
    folder: str = ''  # where it runs
    attempt: int = 1
    id: str | None = None
    local_nodes: tuple[str, ...] = ()
    watch: 'Watch | None' = None
    held_at: float | None = None
    held_because: str | None = None
    has_max_pending_time: bool = False
    submitted_at: float | None = None
    ended_at: float | None = None
    kill: Finding | None = None  # why it was killed
    result: str | None = None  # of its test
    resizing: 'Resizing | None' = None

    @cached_property
    def wait(self) -> Wait:
        return Wait()

    @property
    def label(self) -> str:
        return self.spec.scope.label(self.test_name)

    @property
    def ref(self) -> 'JobRef':
        from ..schedulers.clients import JobRef

        allocation, phase = self.resolution.allocation, self.spec.scope.phase
        return JobRef(self.id or '', allocation.has_parts, self.folder, phase, allocation.clusters)

    @property
    def held(self) -> Amounts | None:
        """By the scheduler's own figures, once it has run."""
        history = self.watch.history if self.watch else None
        granted = self.wait.granted or (history and history.granted)
        return self.resolution.allocation.settled(granted) if granted else None

    @property
    def memory(self) -> MemoryLimits:
        has_parts = self.resolution.allocation.has_parts
        return self.resolution.memory.settled(None if has_parts else self.held)

    @property
    def crowding(self) -> float:
        """Above 1 if the scheduler has put more of it on a node than it had to."""
        least, given = self.resolution.memory.size, self.memory.size
        return given / least if least and given and given < math.inf else 1
