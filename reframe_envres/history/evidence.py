"""What a job has used, and how far each figure can be trusted."""

import math
from typing import NamedTuple

from ..model.resources import CPUS, MEMORY
from ..model.units import describe_duration
from ..monitor.run import JobRun
from ..monitor.usage import UsageLog
from ..schedulers.status import Accounting, MemoryTotals, Part
from .ranges import Ranges
from .record import Figures, QueueJson
from .verdicts import ENOUGH_SAMPLES, NO_FIGURE, UNCOUNTED, gap_in_sampling

_CONFIRMING = 0.95  # An exact reading of this part of the peak confirms the peak.
_ONE_SAMPLE = 'the job had only one sample'


class _Span(NamedTuple):
    """This is a job's time on its nodes. It is a range if the scheduler gives no account of it."""

    started: float  # The job has started no earlier than this.
    least: float
    most: float


def crowding(run: JobRun) -> float:
    """This is above 1 if the scheduler has put more of the job on a node than it had to."""
    least, given = run.resolution.memory.size, run.memory_by_header.size
    return given / least if least and given and given < math.inf else 1


class Evidence:
    def __init__(self, run: JobRun, ranges: Ranges | None) -> None:
        self._run, self._monitor, self._ranges = run, run.memory_monitor, ranges
        self._log = run.memory_monitor.log if run.memory_monitor else UsageLog()
        self._account = self._log.accounting or Accounting()
        self.parts = self._find_parts()
        kernel = self._log.kernel
        self._totals = self._log.totals.widened(self._account.totals)
        self._own_samples = kernel.samples if kernel else ()
        if kernel and kernel.is_of_all_processes:
            total, chunks = (
                max(held for _, held in kernel.samples),
                run.resolution.allocation.least.nodes,
            )
            self._totals = self._totals.widened(MemoryTotals(total))
            self._own_samples = tuple((at, int(held // chunks)) for at, held in kernel.samples)

    @property
    def may_have_missed_processes(self) -> bool:
        method, kernel = self._log.method, self._log.kernel
        is_counted = kernel and (kernel.is_whole or kernel.is_of_all_processes)
        return bool(method and method.may_miss_processes and not is_counted)

    def _find_parts(self) -> list[Part]:
        """Give the scheduler's own account, or else what we have seen."""
        run, log = self._run, self._log
        if run.local_nodes:
            return [Part(run.local_nodes, run.submitted_at, run.ended_at)]
        if self._account.parts:
            # For a job that is still being stopped, Slurm gives the end of its time limit.
            return [
                part._replace(ended=min(filter(None, (part.ended, run.ended_at)), default=None))
                for part in self._account.parts
            ]
        if log.samples:
            return [Part(log.nodes, log.started_at or log.samples[0][0], run.ended_at)]
        return []

    def samples(self) -> list[tuple[float, int]]:
        """The job's own readings have no page cache in them, so they come first."""
        if not self._own_samples:
            return [(at, self._within_limit(held)) for at, held in self._log.samples[:]]
        thinned = UsageLog()
        for at, held in self._own_samples:
            thinned.add(at, held, held)
        return thinned.samples

    def _within_limit(self, size: int) -> int:
        """A figure above what the kernel lets the job hold has counted something twice."""
        method, memory = self._log.method, self._run.memory
        reserved = memory.most or memory.size
        if not method or not method.kernel_limit or not reserved:
            return size
        return int(min(size, method.kernel_limit * reserved))

    def figures(self) -> Figures:
        log, account, span, kernel = self._log, self._account, self._span(), self._log.kernel
        accounted = None if self._monitor and self._monitor.is_overcounted else account.peak
        marks = kernel.peaks if kernel else ()
        is_whole = bool(kernel and kernel.is_whole)
        # A mark that was read before the job's end is still its best figure, if it has one node.
        is_kernels = is_whole or bool(marks and all(len(part.nodes) == 1 for part in self.parts))
        others = () if is_kernels else (log.peak or 0, accounted or 0)
        cause = self._run.cause
        at_kill = cause.sign.used if cause and cause.sign and cause.is_confirmed is not False else 0
        peak = self._within_limit(max((*marks, *others, at_kill, self._highest_own_sample())))
        at_most = self._mark_at_most(marks) if is_whole else self._peak_at_most(peak)
        if log.has_unsampled_steps and not is_kernels:
            at_most = max(at_most, self._within_limit(account.peak_together))
        at_least = self._held_without_cache(is_kernels)
        sampled = list(log.cpu_seconds.values())
        busy = [
            x for x in (account.cpu_seconds, sum(sampled) if sampled else None) if x is not None
        ]
        return {
            'peak': peak or None,
            'peak_is_accounted': accounted is not None and not is_kernels,
            'peak_is_kernels': is_kernels,
            'peak_at_least': at_least and min(at_least, peak),
            'peak_at_most': at_most if peak else None,
            'peak_doubts': {
                'too_high': self._why_too_high(peak, at_least, is_kernels) if peak else None,
                'too_low': None if is_whole else self._why_too_low(span) if peak else NO_FIGURE,
            },
            'elapsed': round(span.least, 1) if span else None,
            'elapsed_at_most': round(span.most, 1) if span else None,
            'cpu_seconds': round(max(busy), 2) if busy else None,
            'cpu_is_accounted': account.cpu_seconds is not None,
            'queue': self._queue(),
        }

    def _lengths(self) -> list[float]:
        """Give the seconds of each of the job's parts, by the scheduler's account."""
        if self._account.elapsed is not None:
            return [self._account.elapsed]
        parts = self.parts if self._account.parts else []
        return [
            min(
                max(0, part.ended - part.started),
                math.inf if part.elapsed is None else part.elapsed,
            )
            for part in parts
            if part.started and part.ended
        ]

    def _span(self) -> _Span | None:
        run, log = self._run, self._log
        if not run.submitted_at or not run.ended_at or run.verdict:
            return None
        if lengths := self._lengths():
            starts = (part.started for part in self._account.parts if part.started)
            return _Span(min(starts, default=run.submitted_at), max(lengths), max(lengths))
        is_seen = run.local_nodes or run.wait.has_run or run.granted or log.samples
        if (run.is_aborted or run.excuse) and not is_seen:
            return None
        known = run.submitted_at if run.local_nodes else log.started_at
        started = known or run.wait.last_seen_at or run.submitted_at
        least = max(0, log.times.last - (known or log.times.first))
        return _Span(started, least, max(least, (log.gone_at or run.ended_at) - started))

    def _held_without_cache(self, is_kernels: bool) -> int | None:
        """Give the highest exact reading, or None if the peak has no page cache in it anyway."""
        log = self._log
        is_trusted = self._monitor and self._monitor.trusts_scheduler
        if not is_kernels and (is_trusted or not log.method or not log.method.may_count_cache):
            return None
        return max(log.exact_peak, self._highest_own_sample())

    def _highest_own_sample(self) -> int:
        return max((held for _, held in self._own_samples), default=0)

    def _why_too_high(self, peak: int, at_least: int | None, is_kernels: bool) -> str | None:
        is_trusted, method = self._monitor and self._monitor.trusts_scheduler, self._log.method
        if (
            max(at_least or 0, self._log.exact_peak, self._highest_own_sample())
            >= _CONFIRMING * peak
        ):
            return None
        if is_kernels:
            return "it is the kernel's high-water mark, which includes the page cache"
        if is_trusted:
            return None
        if not method:
            return "it is the scheduler's figure, which may count shared pages twice"
        return (
            f"it is the scheduler's figure, and {method.caveat}" if method.may_overcount else None
        )

    def _why_too_low(self, span: _Span | None) -> str | None:
        if not span:
            return 'the job had not ended'
        run, log, method = self._run, self._log, self._log.method
        # A sample that was spared counts only if what was to replace it has come.
        is_made_good = self._account.has_last_figures and self._account.peak
        times = log.covered if is_made_good or (log.kernel and log.kernel.peaks) else log.times
        interval = self._monitor.interval if self._monitor else 0
        shortest, unseen = min(self._lengths(), default=span.most), self._account.unseen
        if method and method.shortfall:
            return method.shortfall
        if self.may_have_missed_processes:
            return UNCOUNTED
        if self._log.kernel and self._log.kernel.is_of_all_processes:
            # The job takes them at short enough steps from its start, by its node's clock.
            (first, _), *later = self._own_samples
            covered = later[-1][0] - first + 1 if later else 0
            return gap_in_sampling(shortest - covered, shortest, interval) if later else _ONE_SAMPLE
        if method and 0 < method.interval >= shortest:
            every = describe_duration(method.interval)
            return f"the job was shorter than the scheduler's sampling interval of {every}"
        if unseen is not None and not gap_in_sampling(unseen, shortest, interval):
            return None
        if times.count < ENOUGH_SAMPLES:
            return _ONE_SAMPLE if times.count else 'the job had no sample'
        ends = (part.ended for part in self.parts if part.ended and run.ref.has_parts)
        after = max(ends, default=span.started + span.most) - times.last
        before = max(times.first - max(span.started, run.submitted_at or 0), times.longest_gap)
        return gap_in_sampling(after, shortest, interval) or gap_in_sampling(
            before, shortest, interval, is_bridged=not run.local_nodes
        )

    def _mark_at_most(self, marks: tuple[int, ...]) -> int:
        """The marks hold for the next run too, if the test fixes its tasks on each node."""
        if self._run.job.num_tasks_per_node:
            return max(marks)
        return self._peak_at_most(max(marks), MemoryTotals(sum(marks), max(marks)))

    def _peak_at_most(self, peak: int, totals: MemoryTotals | None = None) -> int:
        """A scheduler tells a job's total, and may spread its tasks in another way next time."""
        allocation, job = self._run.resolution.allocation, self._run.job
        if allocation.most.nodes <= max(1, allocation.most.jobs):
            return peak
        total, largest_task = totals or self._totals
        tasks = max(1, int(allocation.amount(CPUS) or 1) // (job.num_cpus_per_task or 1))
        if largest_task and job.num_tasks_per_node:
            total = min(total, tasks * largest_task)
        elif largest_task and self._ranges and self._ranges[MEMORY].is_per_cpu:
            # The largest task may get a node to itself.
            total = round(tasks * crowding(self._run) * largest_task)
        return max(peak, total)

    def _queue(self) -> QueueJson:
        run = self._run
        started = min((part.started for part in self.parts if part.started), default=None)
        left = run.ended_at if run.verdict else started
        return {
            'seconds': round(max(0, left - run.submitted_at), 1)
            if left and run.submitted_at
            else None,
            'reasons': [
                {'since': round(since, 1), 'text': reason.text[:200], 'meaning': reason.meaning}
                for since, reason in run.wait.reasons
            ],
        }
