"""A link has what all the questions to one scheduler share."""

from collections.abc import Sequence
from typing import NamedTuple

from ..clock import Clock
from ..policy.rules import Policy
from ..schedulers.base import Scheduler
from ..schedulers.commands import Commands
from ..schedulers.control import JobControl
from ..schedulers.live import LiveClusters
from .pacing import batches
from .pending import PendingLines
from .run import JobRun

MOST_LISTED = 2000  # One query is about this many jobs at most, as a command line holds their ids.


class Link(NamedTuple):
    scheduler: Scheduler
    control: JobControl
    commands: Commands
    clusters: LiveClusters
    policy: Policy
    clock: Clock
    lines: PendingLines

    def refresh(self, runs: Sequence[JobRun]) -> None:
        """List these jobs, give each its news, and tell the user the plain reasons for a wait."""
        for batch in batches(runs, MOST_LISTED):
            asked_at = self.clock.now()
            statuses = self.control.statuses([run.ref for run in batch])
            for run in batch:
                run.note_listing(statuses.get(run.id or ''), asked_at)
                # The other reasons are told together with what a reading of the cluster shows.
                if (reason := run.reason) and not reason.calls_for_a_reading:
                    self.lines.tell_reason(run, reason)
