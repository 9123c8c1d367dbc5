"""Ask the schedulers whether jobs still live, also those of another run or user."""

import os
import pwd
import socket
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress

from ..monitor.poller import MOST_LISTED, batches
from ..quota.ledger import JobLocator, Liveness, LookupResult
from ..quota.shared import Observer
from ..schedulers.clients import Client, ClusterError, NotInstalled, View


class JobFinder:
    def __init__(self, client: Callable[[str], Client | None]) -> None:
        self._client = client
        self._views: dict[str, View] = {}
        self.user = str(os.getuid())
        with suppress(KeyError):
            self.user = pwd.getpwuid(os.getuid()).pw_name
        self.system = self.cluster_of('local')

    def observer(self) -> Observer:
        host, pid = socket.gethostname(), os.getpid()
        return Observer(self.user, host, pid, self.system, time.monotonic, self.of_other_runs)

    def cluster_of(self, scheduler: str) -> str:
        """Empty if that can't be told."""
        with suppress(ClusterError):
            return self._view(scheduler).cluster
        return ''

    def _view(self, scheduler: str) -> View:
        if scheduler not in self._views:
            client = self._client(scheduler)
            self._views[scheduler] = client.view() if client else View('', False)
        return self._views[scheduler]

    def of_other_runs(
        self, jobs: Sequence[JobLocator], known: set[str]
    ) -> list[LookupResult | None]:
        """A job that we aren't allowed to see, or that is on another cluster, is hidden."""
        groups = defaultdict(list)
        for index, job in enumerate(jobs):
            groups[job['scheduler'], job['cluster'], job['user']].append(index)
        seen: dict[int, LookupResult | None] = {}
        for (scheduler, cluster, user), indices in groups.items():
            try:
                view = self._view(scheduler)
            except NotInstalled:
                view = View('', False)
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
        """A job with no id is none of those that are `known`."""
        client, ids = self._client(scheduler), [job['id'] for job in jobs if job['id']]
        assert client
        try:
            living = set().union(*map(client.living, batches(ids, MOST_LISTED)))
            return [
                LookupResult(Liveness.LIVES if job['id'] in living else Liveness.ENDED)
                if job['id']
                else self._search(client, job, known)
                for job in jobs
            ]
        except ClusterError:
            return [None] * len(jobs)

    def _search(self, client: Client, job: JobLocator, known: set[str]) -> LookupResult:
        """For one whose run died while it was being submitted."""
        here, clues = self._client('local'), (job['script'], job['user'], job['name'])
        is_here = (job['system'], job['user']) == (self.system, self.user)
        is_submitting = here and is_here and here.submitted_from(*clues)
        if client is here and not is_here:  # another user's processes don't show their folder
            return LookupResult(Liveness.HIDDEN)
        # Asked second, so that a command that ends in between is missed by neither.
        ids = [] if client is here else [i for i in client.submitted_from(*clues) if i not in known]
        if ids or is_submitting:
            return LookupResult(Liveness.LIVES, ids[-1] if ids else None)
        return LookupResult(Liveness.NEVER_SUBMITTED if is_here else Liveness.NOT_LISTED)
