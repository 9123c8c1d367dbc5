"""What has become of a job so far."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..model.diagnostics import Diagnostic
from ..model.job import JobSpec
from ..model.resolution import Resolution

if TYPE_CHECKING:  # a dry run asks no scheduler
    from .watch import Watch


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
    submitted_at: float | None = None
    ended_at: float | None = None
    kill: Diagnostic | None = None  # why it was killed
    result: str | None = None  # of its test
