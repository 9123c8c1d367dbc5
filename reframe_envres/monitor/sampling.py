"""Ask one scheduler what its jobs use while they run, and what they have used once they end."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

from ..clock import Event
from ..schedulers.commands import ClusterError
from ..schedulers.status import Accounting
from .link import MOST_LISTED, Link
from .pacing import Pace, ask, batches, wait_for
from .run import JobRun, State
from .watchdog import STUCK_AFTER, MemoryMonitor

MOST_SAMPLED = 25  # sstat asks about the jobs of one query one by one, so a query has this many.
ACCOUNTING_INTERVAL = 10  # We ask about the jobs that have ended at most this often, in seconds.
YOUNG = 3  # A job of fewer seconds has hardly begun.
MOST_AT_ONCE = 16  # This many queries that are about a single job may be open at a time.


class Sampler:
    def __init__(self, link: Link) -> None:
        self._control, self._clock = link.control, link.clock
        self._recalling, self._asking = Pace(link.clock), link.clock.lock()
        self._ended: deque[MemoryMonitor] = deque()  # We have yet to ask for their accounting.
        self._listed_routes: set[str] = set()
        self.node_memory: dict[str, int] | None = None
        self.last_end_at = -math.inf  # A sample then showed that a job had ended.

    @property
    def intervals(self) -> list[float]:
        """Give the intervals of the ended jobs that still wait for their accounting."""
        return [memory.interval for memory in self._ended.copy()]

    def add_ended(self, memory: MemoryMonitor) -> None:
        self._ended.append(memory)

    def take_turn(self, runs: Sequence[JobRun], interval: float) -> None:
        """Sample the jobs, have the watchdog judge the suspects, and ask about the ended ones."""
        watched = {run.memory_monitor: run for run in runs if run.memory_monitor}
        self._listed_routes.update(run.ref.route for run in watched.values() if run.wait.was_listed)
        wait_for(self._clock, self._ask_for_samples(watched, interval), 1)
        room = MOST_AT_ONCE - sum(memory.probing.asked_at is not None for memory in watched)
        suspects = (m for m, run in watched.items() if m.is_suspect and not run.ended_at)
        for memory in sorted(suspects, key=lambda memory: memory.probing.next_at)[: max(0, room)]:
            ask(self._clock, [memory.probing], memory.judge, interval)
        if self._ended and self._recalling.is_due:
            self._recalling.rest(ACCOUNTING_INTERVAL)
            ask(self._clock, [self._recalling], self.ask_for_accounting, interval)

    def _ask_for_samples(
        self, watched: Mapping[MemoryMonitor, JobRun], interval: float
    ) -> list[Event]:
        """One hung node stalls a query about many jobs, so those of a slow one are asked apart."""
        together: list[MemoryMonitor] = []
        apart: list[MemoryMonitor] = []
        room = MOST_AT_ONCE
        for memory in watched:
            memory.check_sampling(has_ended=False)
            if memory.sampling.waited > STUCK_AFTER >= memory.sampling.took:
                memory.sampling = Pace(self._clock, took=memory.sampling.waited)
            is_slow = memory.sampling.took > STUCK_AFTER
            room -= is_slow and memory.sampling.asked_at is not None
            if memory.is_running and memory.sampling.is_due and self._is_worth_it(watched[memory]):
                (apart if is_slow else together).append(memory)
        apart.sort(key=lambda memory: memory.sampling.next_at)
        for memory in (*together, *apart):  # The poller's interval may be shorter than the job's.
            memory.sampling.rest(memory.interval - interval)
        return [
            ask(
                self._clock,
                [m.sampling for m in batch],
                partial(self._sample, batch, watched),
                interval,
            )
            for batch in (*batches(together, MOST_SAMPLED), *batches(apart[: max(0, room)], 1))
        ]

    def _is_worth_it(self, run: JobRun) -> bool:
        """On Slurm, each job of a sample costs the controller two calls.

        So a job's first sample is left out if the job has just ended, or has only just started.
        The watchdog's jobs are always sampled.
        """
        memory, wait = run.memory_monitor, run.wait
        assert memory
        if memory.limit or memory.log.times.count:
            return True
        if run.state is State.MISSING:  # A site's own backend may hide its jobs from our listing.
            return run.ref.route not in self._listed_routes
        # A job that was still waiting at our last listing, or wasn't listed yet, is young too.
        age = (wait.status and wait.status.age) if run.state is State.RUNNING else 0
        is_recent = self._clock.now() - max(wait.since, wait.listed_at) < memory.interval / 2
        return not (is_recent and age is not None and age < min(memory.interval / 2, YOUNG))

    def _sample(self, batch: Sequence[MemoryMonitor], runs: Mapping[MemoryMonitor, JobRun]) -> None:
        found = self._control.usage([memory.job for memory in batch])
        for memory in (memory for memory in batch if not runs[memory].ended_at):
            had_gone = memory.log.gone_at
            memory.take(found.get(memory.job.id))
            if memory.log.gone_at and not had_gone:
                self.last_end_at = self._clock.now()

    def ask_for_accounting(self) -> None:
        """Get the last figures of the jobs that have ended. What can't be had stays unknown."""
        with self._asking:
            for ended in batches(list(self._ended.copy()), MOST_LISTED):
                found = {}
                with suppress(ClusterError):
                    found = self._control.accounting([memory.job for memory in ended])
                    if self.node_memory is None:
                        self.node_memory = {}  # After a failure, we don't ask again.
                        self.node_memory = self._control.probe.node_memory()
                for memory in ended:
                    memory.log.method = self._control.probe.method()
                    memory.log.accounting = found.get(memory.job.id, Accounting())
                    self._ended.popleft()
