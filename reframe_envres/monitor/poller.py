"""Ask each scheduler about all of our jobs, for all who want to know.

It has a thread of its own, because ReFrame's polling slows down to once in ten seconds.
"""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from ..model.resolution import Enforcer
from ..policy.rules import Policy, Watchdog
from ..schedulers import scheduler_named
from ..schedulers.clients import Client, ClusterError, Commands, History
from ..schedulers.live import LiveClusters
from . import giving_up
from .lost import LostJobs
from .pacing import Pace, ask, wait_for
from .pending import WaitingJobs
from .run import FollowedJob
from .stuck import StuckJobs
from .watchdog import STUCK_AFTER, Watch

LOCAL_INTERVAL = 0.5
LISTING_INTERVAL, LONGEST_LISTING_PAUSE = 5, 15
RUNNING_INTERVAL = 120  # for running jobs, in case the scheduler loses one
FAILURES_TO_TELL = 3  # listings in a row
UNDER_A_QUOTA = 1  # the first looks, as what a job really holds decides who goes next
# Jobs in one query. sstat asks about them one by one, and a command line has to hold the ids.
MOST_SAMPLED, MOST_LISTED = 25, 2000
MOST_AT_ONCE = 16  # of the queries that are about a single job

Item = TypeVar('Item')


class Follower:
    def __init__(
        self, policy: Policy, clusters: LiveClusters, tell: Callable[[str], object]
    ) -> None:
        self._policy, self._clusters, self._commands = policy, clusters, Commands()
        self.waiting = WaitingJobs(tell)
        self.starting_commands = self._commands.starting  # none starts while this is held
        self._monitors: dict[str, _Monitor] = {}

    def client(self, scheduler: str) -> Client | None:
        if scheduler not in self._monitors:
            # Not sooner, as a site's modules may bring the scheduler's commands.
            commands = self._commands.within(dict(os.environ))
            if client := scheduler_named(scheduler).client(commands):
                monitor = _Monitor(client, self._policy, self._clusters, self.waiting)
                self._monitors[scheduler] = monitor
        return self._monitors[scheduler].client if scheduler in self._monitors else None

    def prepare(self, job: FollowedJob) -> None:
        """Before its submission."""
        watch = self._watch_for(job)
        if watch and watch.can_probe and (client := self.client(job.spec.scheduler)):
            client.prepare(watch.job)

    def start(self, job: FollowedJob) -> None:
        watch, scheduler = self._watch_for(job), job.spec.scheduler
        if (watch or not scheduler_named(scheduler).is_local) and self.client(scheduler):
            job.watch, job.wait.since = watch, time.monotonic()
            self._monitors[scheduler].add(job)

    def _watch_for(self, job: FollowedJob) -> Watch | None:
        record, watchdog = self._policy.record, self._policy.watchdog or Watchdog()
        intervals: list[float] = [record.interval] if record else []
        memory = job.resolution.memory
        if limit := memory.hard if memory.enforced_by is Enforcer.WATCHDOG else None:
            is_local = scheduler_named(job.spec.scheduler).is_local
            intervals.append(LOCAL_INTERVAL if is_local else watchdog.interval)
        if not intervals or not job.resolution.allocation.can_query:
            return None
        return Watch(job.ref, limit, min(intervals), watchdog.trusts_scheduler)

    def stop(self, job: FollowedJob) -> None:
        if monitor := self._monitors.get(job.spec.scheduler):
            monitor.remove(job, bool(self._policy.record))
        if job.watch:
            job.watch.check_sampling(has_ended=True)

    def settle(self) -> None:
        """Wait for the last figures of the jobs that have ended."""
        for monitor in self._monitors.values():
            monitor.settle()

    def close(self) -> None:
        self._commands.close()

    def node_memory(self, scheduler: str, node: str) -> int | None:
        monitor = self._monitors.get(scheduler)
        return (monitor.node_memory or {}).get(node) if monitor else None


class _Monitor:
    """Of one scheduler, so that one query serves the jobs of all its partitions."""

    def __init__(
        self, client: Client, policy: Policy, clusters: LiveClusters, waiting: WaitingJobs
    ) -> None:
        self.client, self._policy, self._waiting = client, policy, waiting
        self._stuck, self._lost = StuckJobs(policy, clusters, waiting), LostJobs(policy, waiting)
        self._interval = UNDER_A_QUOTA if policy.quotas else LISTING_INTERVAL
        self._jobs: dict[FollowedJob, None] = {}
        self.node_memory: dict[str, int] | None = None
        self._watches: dict[Watch, None] = {}
        self._ended: list[Watch] = []  # their history is yet to be asked for
        self._listing, self._examining, self._recalling = Pace(), Pace(), Pace()
        self._cancelling, self._searching = Pace(), Pace()
        self._listed_at = self._all_listed_at = 0.0
        self._has_told_failure = False
        self._last_news = time.monotonic()  # a job came, started or went
        self._changed = threading.Condition()
        self._asking = threading.Lock()
        self._has_thread = False

    def add(self, job: FollowedJob) -> None:
        with self._changed:
            self._jobs[job], self._last_news = None, time.monotonic()
            if job.watch:
                self._watches[job.watch] = None
            self._changed.notify()
            if not self._has_thread:
                self._has_thread = True
                threading.Thread(target=self._run, name='envres-follower', daemon=True).start()

    def remove(self, job: FollowedJob, wants_history: bool) -> None:
        with self._changed:
            self._jobs.pop(job, None)
            self._last_news = time.monotonic()
            if job.watch:
                del self._watches[job.watch]
                self._ended += [job.watch] if wants_history else []

    def _run(self) -> None:
        self._listed_at, self._all_listed_at = 0.0, time.monotonic()
        while interval := self._wait_an_interval():
            with self._changed:
                jobs, watches = list(self._jobs), list(self._watches)
            self._ask_for_listing(jobs, interval)
            self._attend_to_waiting(jobs, interval)
            wait_for(self._ask_for_samples(watches, interval), 1)
            room = MOST_AT_ONCE - sum(watch.probing.asked_at is not None for watch in watches)
            suspects = (watch for watch in watches if watch.is_suspect and watch in self._watches)
            for watch in sorted(suspects, key=lambda watch: watch.probing.next_at)[:room]:
                ask([watch.probing], partial(watch.judge, self.client), interval)
            if self._ended and self._recalling.is_due:
                ask([self._recalling], self.settle, interval)

    def _wait_an_interval(self) -> float:
        """The shortest that any job wants, also one that comes meanwhile. 0 with no job."""
        started = time.monotonic()
        with self._changed:
            while self._jobs or self._ended:
                intervals = (watch.interval for watch in (*self._watches, *self._ended))
                interval = min((self._interval, *intervals))
                if (left := started + interval - time.monotonic()) <= 0:
                    return interval
                self._changed.wait(min(left, 3600))
            self._has_thread = False
            return 0

    def _ask_for_listing(self, jobs: list[FollowedJob], interval: float) -> None:
        now = time.monotonic()
        # The longer nothing starts, the more rarely we look.
        pause = min((self._listed_at - self._last_news) / 2, LONGEST_LISTING_PAUSE - interval / 2)
        if not self._listing.is_due or now < self._listed_at + pause:
            return
        waiting = list(filter(_may_be_waiting, jobs))
        if waiting or now >= self._all_listed_at + RUNNING_INTERVAL:
            # One query costs the scheduler the same, however many jobs it is about.
            self._listed_at = self._all_listed_at = now
            listed = [job for job in jobs if not job.wait.is_abandoned]
            wait_for([ask([self._listing], partial(self._list, listed), interval)], 1)

    def _list(self, jobs: list[FollowedJob]) -> None:
        for batch in batches(jobs, MOST_LISTED):
            statuses = self.client.statuses([job.ref for job in batch])
            for job in (job for job in batch if job in self._jobs):
                was_waiting = _may_be_waiting(job)
                self._waiting.take(job, statuses.get(job.id or ''))
                if job.wait.is_running and was_waiting:
                    self._last_news = time.monotonic()
                    if job.watch:
                        job.watch.is_running = True

    def _attend_to_waiting(self, jobs: list[FollowedJob], interval: float) -> None:
        """Each question has a pace of its own, so that one that is stuck holds up no other."""
        self._waiting.summarise(jobs)
        if self._examining.is_due and (suspects := list(filter(self._stuck.is_suspect, jobs))):
            ask([self._examining], partial(self._stuck.examine, suspects, self.client), interval)
        if self._searching.is_due and (lost := list(filter(self._lost.needs_attention, jobs))):
            ask([self._searching], partial(self._lost.attend, lost, self.client), interval)
        if self._cancelling.is_due and (verdicts := giving_up.overdue(self._policy, jobs)):
            ask([self._cancelling], partial(giving_up.cancel, verdicts, self.client), interval)
        paces = (self._listing, self._examining, self._cancelling)
        failing = next((pace for pace in paces if pace.failures >= FAILURES_TO_TELL), None)
        if failing and not self._has_told_failure and any(job.wait.is_doubted for job in jobs):
            self._has_told_failure = True
            self._waiting.say(
                f'the scheduler fails to answer us about the jobs that wait: {failing.problem} '
                'Until it does, we may be unable to say why they wait, or to give up on one.'
            )

    def _ask_for_samples(self, watches: list[Watch], interval: float) -> list[threading.Thread]:
        """One hung node stalls a query about many jobs, so those of a slow one are asked apart."""
        together: list[Watch] = []
        apart: list[Watch] = []
        room = MOST_AT_ONCE
        for watch in watches:
            watch.check_sampling(has_ended=False)
            if watch.sampling.waited > STUCK_AFTER >= watch.sampling.took:
                watch.sampling = Pace(took=watch.sampling.waited)
            is_slow = watch.sampling.took > STUCK_AFTER
            room -= is_slow and watch.sampling.asked_at is not None
            if watch.is_running and watch.sampling.is_due:
                (apart if is_slow else together).append(watch)
        apart.sort(key=lambda watch: watch.sampling.next_at)
        for watch in (*together, *apart):  # the listing may want a shorter interval
            watch.sampling.rest(watch.interval - interval)
        return [
            ask([watch.sampling for watch in batch], partial(self._sample, batch), interval)
            for batch in (*batches(together, MOST_SAMPLED), *batches(apart[: max(0, room)], 1))
        ]

    def _sample(self, watches: list[Watch]) -> None:
        found = self.client.sample([watch.job for watch in watches])
        for watch in watches:
            if watch in self._watches:
                had_gone = watch.gone_at
                watch.take(found.get(watch.job.id), self.client)
                if watch.gone_at and not had_gone:  # another of ours may now start
                    self._last_news = time.monotonic()

    def settle(self) -> None:
        """Ask for the history of the jobs that have ended. What can't be had stays unknown."""
        with self._asking:
            while ended := self._ended[:MOST_LISTED]:
                found = {}
                with suppress(ClusterError):
                    found = self.client.history([watch.job for watch in ended])
                    if self.node_memory is None:
                        self.node_memory = {}
                        self.node_memory = self.client.node_memory()
                with self._changed:
                    del self._ended[: len(ended)]
                for watch in ended:
                    watch.gauge = self.client.gauge()
                    watch.history = found.get(watch.job.id, History())


def _may_be_waiting(job: FollowedJob) -> bool:
    """A job that has run may have been requeued, if it gives no sample or ReFrame says so."""
    wait = job.wait
    gives_no_sample = bool(job.watch and not job.watch.is_running)
    return not wait.is_abandoned and (not wait.is_running or wait.is_doubted or gives_no_sample)


def batches(items: list[Item], size: int) -> list[list[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
