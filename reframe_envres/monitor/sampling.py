"""Ask one scheduler what its jobs use while they run, and have the watchdog judge that."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

from ..schedulers.commands import ClusterError
from ..schedulers.status import AccountingMethod, Coverage, Usage
from .inbox import Inbox
from .link import MOST_LISTED, Link
from .pacing import Pace, batches
from .run import JobRun, State
from .watchdog import STUCK_AFTER, MemoryMonitor

MOST_SAMPLED = 25  # sstat asks about the jobs of one query one by one, so a query has this many.
YOUNG = 3  # A job of fewer seconds has hardly begun.
MOST_AT_ONCE = 16  # This many queries that are about a single job may be open at a time.


class Sampler:
    """This runs in the poller's thread, and moves each job's MemoryMonitor along.

    At each turn it finds the jobs that are due. For those whose samples may be spared, it first
    asks what else measures them. It then samples the rest. An answer that makes a job a suspect
    leads to an exact reading, and one of those above the limit leads to the job's stop.
    """

    def __init__(self, link: Link, inbox: Inbox) -> None:
        self._control, self._clock, self._inbox = link.control, link.clock, inbox
        self._watched: dict[MemoryMonitor, JobRun] = {}
        self._interval: float = 0  # This is the time between the poller's turns.
        self._turn_at = -math.inf
        self._covering = Pace(link.clock)
        self._listed_routes: set[str] = set()
        self.last_end_at = -math.inf  # We then learnt here that a job had ended.

    def take_turn(self, runs: Sequence[JobRun], interval: float) -> None:
        watched = {run.memory_monitor: run for run in runs if run.memory_monitor}
        self._watched, self._interval, self._turn_at = watched, interval, self._clock.now()
        self._listed_routes.update(run.ref.route for run in watched.values() if run.wait.was_listed)
        due = self._find_due()
        can_spare = self._covering.is_due
        spared = [m for m in due if can_spare and m.sparing and not m.sparing.is_over][:MOST_LISTED]
        if spared:
            self._inbox.ask(
                [self._covering],
                interval,
                partial(self._control.coverage, [memory.job for memory in spared]),
                on_answer=partial(self._take_coverage, spared),
                on_failure=partial(self._sample, spared),
            )
        left_out = set(spared)
        self._sample([memory for memory in due if memory not in left_out])
        self._judge_suspects()

    @property
    def is_asking(self) -> bool:
        """Tell whether a sample of the latest turn has yet to be answered."""
        paces = (self._covering, *(memory.sampling for memory in self._watched))
        return any(pace.asked_at is not None and pace.asked_at >= self._turn_at for pace in paces)

    def _is_followed(self, memory: MemoryMonitor) -> bool:
        return memory in self._watched and not self._watched[memory].ended_at

    def _find_due(self) -> list[MemoryMonitor]:
        due = []
        for memory, run in self._watched.items():
            memory.check_sampling(has_ended=False)
            if memory.sampling.waited > STUCK_AFTER >= memory.sampling.took:
                memory.sampling = Pace(self._clock, took=memory.sampling.waited)
            if memory.is_running and memory.sampling.is_due and self._is_worth_it(memory, run):
                due.append(memory)
        due.sort(key=lambda memory: memory.sampling.next_at)
        for memory in due:  # The poller's interval may be shorter than the job's.
            memory.sampling.rest(memory.interval - self._interval)
        return due

    def _is_worth_it(self, memory: MemoryMonitor, run: JobRun) -> bool:
        """On Slurm, each job of a sample costs the controller three calls.

        So a job's first sample is left out if the job has just ended, or has only just started.
        The watchdog's jobs are always sampled.
        """
        if memory.limit or memory.log.times.count:
            return True
        if run.state is State.MISSING:  # A site's own backend may hide its jobs from our listing.
            return run.ref.route not in self._listed_routes
        # A job that was still waiting at our last listing, or wasn't listed yet, is young too.
        wait = run.wait
        age = (wait.status and wait.status.age) if run.state is State.RUNNING else 0
        is_recent = self._clock.now() - max(wait.since, wait.listed_at) < memory.interval / 2
        return not (is_recent and age is not None and age < min(memory.interval / 2, YOUNG))

    def _take_coverage(self, asked: Sequence[MemoryMonitor], found: Mapping[str, Coverage]) -> None:
        needed = []
        for memory in filter(self._is_followed, asked):
            coverage = found.get(memory.job.id)
            if coverage is None or not memory.spares_sample(coverage):
                needed.append(memory)
            elif coverage.has_ended:
                self.last_end_at = self._clock.now()
        self._sample(needed)

    def _sample(self, due: Sequence[MemoryMonitor]) -> None:
        """One hung node stalls a query about many jobs, so those of a slow one are asked apart."""
        slow = {memory for memory in self._watched if memory.sampling.took > STUCK_AFTER}
        room = MOST_AT_ONCE - sum(memory.sampling.asked_at is not None for memory in slow)
        free = [m for m in due if m.sampling.asked_at is None and self._is_followed(m)]
        together = [memory for memory in free if memory not in slow]
        apart = [memory for memory in free if memory in slow][: max(0, room)]
        for batch in (*batches(together, MOST_SAMPLED), *batches(apart, 1)):
            self._inbox.ask(
                [memory.sampling for memory in batch],
                self._interval,
                partial(self._ask_for_usage, batch),
                on_answer=partial(self._take_samples, batch, self._clock.now()),
            )

    def _ask_for_usage(
        self, batch: Sequence[MemoryMonitor]
    ) -> tuple[dict[str, Usage], AccountingMethod]:
        return self._control.usage([memory.job for memory in batch]), self._control.probe.method()

    def _take_samples(
        self,
        batch: Sequence[MemoryMonitor],
        asked_at: float,
        answer: tuple[dict[str, Usage], AccountingMethod],
    ) -> None:
        found, method = answer
        for memory in filter(self._is_followed, batch):
            had_gone = memory.log.gone_at
            memory.take(found.get(memory.job.id), method, asked_at)
            if memory.log.gone_at and not had_gone:
                self.last_end_at = self._clock.now()
        if any(memory.is_suspect for memory in batch):
            self._judge_suspects()

    def _judge_suspects(self) -> None:
        room = MOST_AT_ONCE - sum(memory.probing.asked_at is not None for memory in self._watched)
        suspects = (m for m in self._watched if m.is_suspect and self._is_followed(m))
        for memory in sorted(suspects, key=lambda memory: memory.probing.next_at)[: max(0, room)]:
            usage = memory.begin_judging()
            if memory.trusts_scheduler:
                self._judge(memory, usage, usage.peak)
                continue
            read = partial(self._control.probe.measure, memory.job, usage, memory.limit or math.inf)
            judge = partial(self._judge, memory, usage)
            self._inbox.ask([memory.probing], self._interval, read, on_answer=judge)

    def _judge(self, memory: MemoryMonitor, usage: Usage, used: int | None) -> None:
        if not self._is_followed(memory) or not memory.judge(usage, used):
            return

        def stop() -> ClusterError | None:
            try:
                self._control.cancel(memory.job)
            except ClusterError as error:
                return error
            return None

        self._inbox.ask([memory.probing], self._interval, stop, on_answer=memory.note_stop)
