"""What a job used, and how far each figure can be trusted."""

from typing import NamedTuple

from ..model.as_json import Json
from ..model.units import describe_duration
from ..monitor.run import FollowedJob
from ..monitor.watchdog import Watch
from ..schedulers.clients import History, JobRef, Part
from .verdicts import ENOUGH_SAMPLES, NO_FIGURE, gap_in_sampling

# An exact reading this near to the peak confirms it.
_CONFIRMING = 0.95


class _Span(NamedTuple):
    """A job's time on its nodes, as a range where the scheduler gives no account of it."""

    started: float  # at the earliest
    least: float
    most: float


def parts_of(job: FollowedJob) -> list[Part]:
    """The scheduler's own account, or else what we saw."""
    watch, ended = job.watch, job.ended_at
    if job.local_nodes:
        return [Part(job.local_nodes, job.submitted_at, ended)]
    if watch and watch.history and watch.history.parts:
        # Of a job that is still being stopped, Slurm gives the end of its time limit.
        ends = (
            min(filter(None, (part.ended, ended)), default=None) for part in watch.history.parts
        )
        return [
            Part(p.nodes, p.started, end) for p, end in zip(watch.history.parts, ends, strict=True)
        ]
    if watch and watch.samples:
        return [Part(watch.nodes, watch.started_at or watch.samples[0][0], ended)]
    return []


def _watch(job: FollowedJob) -> Watch:
    return job.watch or Watch(JobRef(''), None)


def _history(job: FollowedJob) -> History:
    return _watch(job).history or History()


def _lengths(job: FollowedJob) -> list[float]:
    """Of its parts, by the scheduler's account."""
    history = _history(job)
    if history.elapsed is not None:
        return [history.elapsed]
    parts = parts_of(job) if history.parts else []
    return [max(0, part.ended - part.started) for part in parts if part.started and part.ended]


def _span(job: FollowedJob) -> _Span | None:
    if not job.submitted_at or not job.ended_at or job.wait.verdict:
        return None
    if lengths := _lengths(job):
        starts = (part.started for part in _history(job).parts if part.started)
        return _Span(min(starts, default=job.submitted_at), max(lengths), max(lengths))
    watch = _watch(job)
    known = job.submitted_at if job.local_nodes else watch.started_at
    started = known or job.wait.last_seen_at or job.submitted_at
    least = max(0, watch.looks.last - (known or watch.looks.first))
    return _Span(started, least, max(least, (watch.gone_at or job.ended_at) - started))


def _why_too_high(watch: Watch, peak: int) -> str | None:
    if watch.trusts_scheduler or watch.exact_peak >= _CONFIRMING * peak:
        return None
    if not watch.gauge:
        return "it is the scheduler's figure, which may count shared pages twice"
    caveat = f"it is the scheduler's figure, and {watch.gauge.caveat}"
    return caveat if watch.gauge.may_overcount else None


def _why_too_low(job: FollowedJob, watch: Watch, span: _Span | None) -> str | None:
    if not span:
        return 'the job had not ended'
    looks, accounts = watch.looks, _history(job).unseen
    shortest = min(_lengths(job), default=span.most)
    if watch.gauge and 0 < watch.gauge.interval >= shortest:
        interval = describe_duration(watch.gauge.interval)
        return f"the job was shorter than the scheduler's sampling interval of {interval}"
    if accounts is not None and not gap_in_sampling(accounts, shortest, watch.interval):
        return None
    if looks.count < ENOUGH_SAMPLES:
        return 'the job had only one sample' if looks.count else 'the job had no sample'
    ends = (part.ended for part in parts_of(job) if part.ended and watch.job.has_parts)
    after = max(ends, default=span.started + span.most) - looks.last
    before = max(looks.first - max(span.started, job.submitted_at or 0), looks.longest_gap)
    return gap_in_sampling(after, shortest, watch.interval) or gap_in_sampling(
        before, shortest, watch.interval, is_bridged=not job.local_nodes
    )


def _peak_at_most(job: FollowedJob, watch: Watch, peak: int) -> int:
    """A scheduler tells a job's total, and may spread its tasks otherwise next time."""
    allocation, spec = job.resolution.allocation, job.spec
    if allocation.most.nodes <= max(1, allocation.most.jobs):
        return peak
    total, largest_task = watch.extent.widened(_history(job).extent)
    memory = job.resizing and job.resizing.memory
    tasks = max(1, int(allocation.cpus_per_node or 1) // (spec.num_cpus_per_task or 1))
    if largest_task and spec.num_tasks_per_node:
        total = min(total, tasks * largest_task)
    elif largest_task and memory and memory.is_per_cpu:  # the largest may get a node to itself
        total = round(tasks * job.crowding * largest_task)
    return max(peak, total)


def _memory(job: FollowedJob, span: _Span | None) -> Json:
    watch = _watch(job)
    accounted = None if watch.is_overcounted else _history(job).peak
    peak = max(watch.peak or 0, accounted or 0)
    return {
        'peak': peak or None,
        'peak_is_accounted': accounted is not None,
        'peak_at_most': _peak_at_most(job, watch, peak) if peak else None,
        'peak_doubts': {
            'too_high': _why_too_high(watch, peak) if peak else None,
            'too_low': _why_too_low(job, watch, span) if peak else NO_FIGURE,
        },
    }


def _queue(job: FollowedJob) -> Json:
    started = min((part.started for part in parts_of(job) if part.started), default=None)
    left = job.ended_at if job.wait.verdict else started
    return {
        'seconds': round(max(0, left - job.submitted_at), 1) if left and job.submitted_at else None,
        'reasons': [
            {'since': round(since, 1), 'text': reason.text[:200], 'meaning': reason.meaning}
            for since, reason in job.wait.reasons[:]
        ],
    }


def figures(job: FollowedJob) -> Json:
    """Its fields in the record."""
    span, accounted = _span(job), _history(job).cpu_seconds
    sampled = list(job.watch.cpu_seconds.values()) if job.watch else []
    known = [*([] if accounted is None else [accounted]), *([sum(sampled)] if sampled else [])]
    return {
        **_memory(job, span),
        'elapsed': span and round(span.least, 1),
        'elapsed_at_most': span and round(span.most, 1),
        'cpu_seconds': round(max(known), 2) if known else None,
        'cpu_is_accounted': accounted is not None,
        'queue': _queue(job),
    }
