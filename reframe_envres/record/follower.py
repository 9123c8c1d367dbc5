"""Sample running jobs, and as the watchdog stop one above its hard limit.

It has a thread of its own, because ReFrame's polling slows down to once in ten seconds.
"""

import threading
import time
from contextlib import suppress

from ..model.resolution import Enforcer
from ..policy.rules import WATCHDOG_INTERVAL, Policy
from ..schedulers import scheduler_named
from ..schedulers.clients import Client, ClusterError, Commands, History, JobRef, Usage
from .job import FollowedJob, Watch

LOCAL_INTERVAL = 0.5
# A command line has to hold the ids.
MAX_BATCH = 2000


class Follower:
    """Watches the jobs that need it: for the watchdog, or for the record."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._monitors: dict[str, _Monitor] = {}

    def start(self, job: FollowedJob) -> None:
        policy, scheduler = self._policy, scheduler_named(job.spec.scheduler)
        allocation, memory = job.resolution.allocation, job.resolution.memory
        intervals: list[float] = [policy.record.interval] if policy.record else []
        limit = memory.hard if memory.enforced_by is Enforcer.WATCHDOG else None
        if limit:
            on_cluster = policy.watchdog_interval or WATCHDOG_INTERVAL
            intervals.append(LOCAL_INTERVAL if scheduler.is_local else on_cluster)
        if intervals and allocation.watchable and (client := scheduler.client(Commands())):
            job.watch = Watch(JobRef(str(job.id), allocation.has_parts), limit, min(intervals))
            self._monitors.setdefault(scheduler.name, _Monitor(client)).add(job.watch)

    def stop(self, job: FollowedJob) -> None:
        if job.watch:
            self._monitors[job.spec.scheduler].remove(job.watch, bool(self._policy.record))

    def settle(self) -> None:
        for monitor in self._monitors.values():
            monitor.settle()

    def node_memory(self, scheduler: str, node: str) -> int | None:
        monitor = self._monitors.get(scheduler)
        return (monitor.node_memory or {}).get(node) if monitor else None


class _Monitor:
    """Of one scheduler, so that one query serves the jobs of all its partitions."""

    def __init__(self, client: Client) -> None:
        self.node_memory: dict[str, int] | None = None
        self._client = client
        self._running: dict[Watch, None] = {}
        self._ended: list[Watch] = []  # their history is yet to be asked for
        self._changed = threading.Condition()
        self._asking = threading.Lock()
        self._has_thread = False

    def add(self, watch: Watch) -> None:
        with self._changed:
            self._running[watch] = None
            self._changed.notify()
            if not self._has_thread:
                self._has_thread = True
                threading.Thread(target=self._run, name='envres-monitor', daemon=True).start()

    def remove(self, watch: Watch, wants_history: bool) -> None:
        with self._changed:
            del self._running[watch]
            if wants_history:
                self._ended.append(watch)

    def _run(self) -> None:
        while self._wait_an_interval():
            with self._changed:
                watches = list(self._running)
            self._sample(watches)
            self.settle()

    def _wait_an_interval(self) -> bool:
        """The shortest that any job wants, also one that comes meanwhile. False with no job."""
        started = time.monotonic()
        with self._changed:
            while watches := [*self._running, *self._ended]:
                left = started + min(watch.interval for watch in watches) - time.monotonic()
                if left <= 0:
                    return True
                self._changed.wait(min(left, 3600))
            self._has_thread = False
            return False

    def _sample(self, watches: list[Watch]) -> None:
        try:
            found = self._client.sample([watch.job for watch in watches]) if watches else {}
        except ClusterError as error:
            for watch in watches:
                watch.problem = str(error)
            return
        for watch in watches:
            if (usage := found.get(watch.job.id)) and watch in self._running:
                watch.add(time.time(), usage)
                if watch.limit and usage.peak > watch.limit:
                    self._stop(watch, usage)

    def _stop(self, watch: Watch, usage: Usage) -> None:
        watch.stopped_at = watch.stopped_at or usage.peak
        try:
            self._client.stop(watch.job.id)
        except ClusterError as error:  # the next sample tries again
            watch.problem = str(error)

    def settle(self) -> None:
        """Ask for the history of the jobs that have ended. What can't be had stays unknown."""
        with self._asking:
            while ended := self._ended[:MAX_BATCH]:
                found = {}
                with suppress(ClusterError):
                    found = self._client.history([watch.job for watch in ended])
                    if self.node_memory is None:
                        self.node_memory = {}
                        self.node_memory = self._client.node_memory()
                with self._changed:
                    del self._ended[: len(ended)]
                for watch in ended:
                    watch.history = found.get(watch.job.id, History())
