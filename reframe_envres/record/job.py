"""What has become of a job so far."""

import math
import threading
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from ..model.allocation import Amounts, Granted
from ..model.cluster import Reason
from ..model.diagnostics import Diagnostic
from ..model.job import JobSpec
from ..model.resolution import MemoryLimits, Resolution

if TYPE_CHECKING:  # a dry run asks no scheduler
    from ..resolve.resizing import Resizing
    from ..schedulers.clients import Status
    from .watch import Watch


@dataclass(eq=False)
class Wait:
    """A job's time in the scheduler's queue."""

    since: float = 0
    status: 'Status | None' = None  # the latest
    has_run: bool = False
    was_held: bool = False
    reasons: list[tuple[float, Reason]] = field(default_factory=list)  # each from when it was seen
    last_seen_at: float | None = None  # in the queue
    granted: Granted | None = None
    told: set[tuple[str, str]] = field(default_factory=set)  # reasons
    judged: 'Status | None' = None
    suspected_at: float | None = None  # by one witness
    is_doubted: bool = False
    doubts: list[Diagnostic] = field(default_factory=list)  # yet to be told
    verdict: Diagnostic | None = None  # why we have cancelled it
    cancelling: threading.Lock = field(default_factory=threading.Lock)

    @property
    def reason(self) -> Reason | None:
        return self.status.reason if self.status and not self.verdict else None

    @property
    def is_over(self) -> bool:
        return bool(self.verdict or (self.status and not self.status.reason))


@dataclass(eq=False)
class FollowedJob:
    test_name: str
    spec: JobSpec
    resolution: Resolution
    folder: str = ''  # where it runs
    attempt: int = 1
    id: str | None = None
    local_nodes: tuple[str, ...] = ()
    watch: 'Watch | None' = None
    held_at: float | None = None
    held_because: str | None = None
    submitted_at: float | None = None
    ended_at: float | None = None
    kill: Diagnostic | None = None  # why it was killed
    result: str | None = None  # of its test
    resizing: 'Resizing | None' = None

    @cached_property
    def wait(self) -> Wait:
        return Wait()

    @property
    def label(self) -> str:
        return self.spec.scope.label(self.test_name)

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
