"""List our jobs on one scheduler. A Link has that scheduler's commands, and the run's policy."""

from collections.abc import Sequence
from typing import NamedTuple

from ..clock import Clock
from ..policy.rules import Policy
from ..schedulers.base import Scheduler
from ..schedulers.commands import Commands
from ..schedulers.control import JobControl
from ..schedulers.live import LiveClusters
from ..schedulers.status import JobRef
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
            # Job ids are used again, so a job that is back may be another one.
            back = [run for run in batch if run.absence and run.id in statuses]
            strangers = self.control.search.strangers([*map(named_ref, back)]) if back else set()
            for run in batch:
                is_gone = bool(strangers) and named_ref(run) in strangers
                run.note_listing(None if is_gone else statuses.get(run.id or ''), asked_at)
                # The other reasons are told together with what a reading of the cluster shows.
                if (reason := run.reason) and not reason.calls_for_a_reading:
                    self.lines.tell_reason(run, reason)


def named_ref(run: JobRun) -> JobRef:
    """Give all by which a job can be told from a later one with its id."""
    naming = run.scheduler.syntax.naming_options[:1]
    name = next((d.value or '' for d in run.resolution.directives if d.name in naming), '')
    return run.ref._replace(name=name)
