"""Ask the schedulers whether the jobs of a ledger still live, also those of another user."""

import os
import pwd
import socket
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress

from ..clock import Clock
from ..model.job import LOCAL
from ..monitor.link import MOST_LISTED
from ..monitor.pacing import batches
from ..schedulers.commands import ClusterError, NotInstalled
from ..schedulers.control import JobControl
from ..schedulers.status import JobRef, View
from .ledger import JobLocator, Liveness, LookupResult
from .sweeping import Observer


class JobFinder:
    def __init__(self, control: Callable[[str], JobControl | None]) -> None:
        self._control = control
        self.views: dict[str, View] = {}  # A scheduler is here once it has answered.
        self.user = str(os.getuid())
        with suppress(KeyError):
            self.user = pwd.getpwuid(os.getuid()).pw_name
        self.system = self.view(LOCAL).cluster

    def observer(self, clock: Clock) -> Observer:
        host, pid = socket.gethostname(), os.getpid()
        return Observer(self.user, host, pid, self.system, clock.now, self.of_other_runs)

    def view(self, scheduler: str) -> View:
        if scheduler not in self.views:
            control = self._control(scheduler)
            self.views[scheduler] = control.search.view() if control else View()
        return self.views[scheduler]

    def of_other_runs(
        self, jobs: Sequence[JobLocator], known: set[str]
    ) -> list[LookupResult | None]:
        """A job that we aren't allowed to see, or that is on another cluster, counts as hidden."""
        groups = defaultdict(list)
        for index, job in enumerate(jobs):
            groups[job['scheduler'], job['cluster'], job['user']].append(index)
        seen: dict[int, LookupResult | None] = {}
        for (scheduler, cluster, user), indices in groups.items():
            try:
                view = self.view(scheduler)
            except NotInstalled:
                view = View()
            except ClusterError:
                continue
            found: Sequence[LookupResult | None] = [LookupResult(Liveness.HIDDEN)] * len(indices)
            if cluster and cluster == view.cluster and (user == self.user or view.has_other_users):
                found = self.of(scheduler, [jobs[index] for index in indices], known)
            seen |= zip(indices, found, strict=True)
        return list(map(seen.get, range(len(jobs))))

    def of(
        self, scheduler: str, jobs: Sequence[JobLocator], known: set[str]
    ) -> list[LookupResult | None]:
        """Look up jobs of one scheduler. A job with no id is none of those that are `known`."""
        control, refs = self._control(scheduler), [_ref(job) for job in jobs if job['id']]
        assert control
        try:
            living = {
                ref for batch in batches(refs, MOST_LISTED) for ref in _living(control, batch)
            }
            return [
                LookupResult(Liveness.LIVES if _ref(job) in living else Liveness.ENDED)
                if job['id']
                else self._search(control, job, known)
                for job in jobs
            ]
        except ClusterError:
            return [None] * len(jobs)

    def _search(self, control: JobControl, job: JobLocator, known: set[str]) -> LookupResult:
        """Look for a job whose run died, or got no answer, while it was being submitted."""
        here, clues = self._control(LOCAL), (job['script'], job['user'], job['name'])
        is_here = (job['system'], job['user']) == (self.system, self.user)
        is_submitting = here and is_here and here.search.submitted_from(*clues)
        if control is here and not is_here:  # Another user's processes don't show their folder.
            return LookupResult(Liveness.HIDDEN)
        # We ask the scheduler second, so that a command that ends in between is missed by neither.
        listed = [] if control is here else control.search.submitted_from(*clues)
        ids = [job_id for job_id in listed if job_id not in known]
        if ids or is_submitting:
            return LookupResult(Liveness.LIVES, ids[-1] if ids else None)
        return LookupResult(Liveness.NEVER_SUBMITTED if is_here else Liveness.NOT_LISTED)


def _ref(job: JobLocator) -> JobRef:
    return JobRef(job['id'] or '', folder=os.path.dirname(job['script']), name=job['name'])


def _living(control: JobControl, jobs: Sequence[JobRef]) -> set[JobRef]:
    """A dead run's claim may be so old that its job's id has been used again."""
    listed = control.statuses(jobs)
    found = [job for job in jobs if job.id in listed]
    missing = [job for job in jobs if job.id not in listed]
    strangers = control.search.strangers(found) if found else set()
    overlooked = control.search.overlooked(missing) if missing else set()
    return {*found, *overlooked} - strangers
