"""Judge one job's request by what it used."""

import math
from enum import Enum
from typing import Literal

from ..model import grant
from ..model.as_json import ALL, MemoryJson, from_number
from ..model.grant import Change, Difference
from ..model.resources import HARD_MEMORY, MEMORY, TIME, Resource
from ..model.units import MIB, describe_duration
from .record import GrantedJson, RecordedJob
from .rounding import time_for

HEADROOM = 1.25
CLOSE = 0.9
# A request is far too big from this many times the peak, if the difference matters.
TOO_BIG, WORTH_FREEING = 3, 256 * MIB
# A single sample may have caught only a job's start.
ENOUGH_SAMPLES = 2
# A job may go unsampled for this part of its time, within these seconds.
UNSEEN_PART, UNSEEN_AT_LEAST, UNSEEN_AT_MOST = 0.2, 4, 300
# Before our last figure, the scheduler's own peak may cover half of a short job.
BRIDGED_PART, BRIDGED_AT_MOST = 0.5, 8
NO_FIGURE = 'its memory was not measured'
UNCOUNTED = 'the scheduler may not have counted all of its processes, and we could not measure it'
# A job is idle below this part of its CPUs' time, if it is long enough to tell.
IDLE, LONG_ENOUGH = 0.25, 5


class Verdict(str, Enum):
    """The report's JSON has these values."""

    OUT_OF_MEMORY = 'out of memory'
    OUT_OF_TIME = 'out of time'
    ABOVE_LIMIT = 'above its limit'
    CLOSE_TO_LIMIT = 'close to its limit'
    ABOVE_RESERVATION = 'above its reservation'
    FAR_TOO_BIG = 'far too big'
    FAR_TOO_LONG = 'far too long'
    MOSTLY_IDLE = 'mostly idle'
    FITS = 'fits'
    NO_REQUEST = 'no request'
    NOT_MEASURED = 'not measured'
    TOO_FEW_SAMPLES = 'too few samples'
    # Only all runs of a case together show these.
    GROWING = 'growing'
    NEEDS_MORE = 'needs more'
    COULD_BE_LOWER = 'could be lower'
    SIZES_ITSELF = 'sizes itself'

    def __str__(self) -> str:
        return str(self.value)


def is_far_too_big(size: float, peak: float) -> bool:
    return size > TOO_BIG * peak and size - peak >= WORTH_FREEING


def is_far_too_long(limit: float, elapsed: float) -> bool:
    return limit >= 2 * time_for(elapsed)


def gap_in_sampling(
    gap: float, elapsed: float, interval: float, is_bridged: bool = False
) -> str | None:
    """Say why a peak may have been missed, if one may."""
    longest = min(UNSEEN_PART * elapsed, max(UNSEEN_AT_MOST, 3 * interval))
    bridged = min(BRIDGED_PART * elapsed, BRIDGED_AT_MOST) if is_bridged else 0
    if gap <= max(UNSEEN_AT_LEAST, longest, bridged):
        return None
    unseen, whole = describe_duration(round(min(gap, elapsed))), describe_duration(round(elapsed))
    return f"for {unseen} of the job's {whole} there was no new figure"


def has_max(memory: MemoryJson) -> bool:
    """Tell whether a max is in effect."""
    return memory['max'] is not None and not memory['max_ignored'] and memory['hard'] is not None


def reserved(memory: MemoryJson) -> float | None:
    size = memory['size']
    return None if isinstance(size, str) else size


def granted(job: RecordedJob) -> GrantedJson | None:
    return job['allocation']['granted'] if job['allocation'] else None


def differences(job: RecordedJob) -> list[Difference]:
    def amount(stored: float | str, change: str) -> float | str:
        return stored if change == Change.MOVED or not isinstance(stored, str) else math.inf

    return [
        Difference(
            x['subject'],
            Change(x['change']),
            *(amount(y, x['change']) for y in (x['asked'], x['got'])),
        )
        for x in job['differences']
    ]


def shortfalls(job: RecordedJob) -> list[Difference]:
    return [found for found in differences(job) if found.change is Change.LESS]


def time_limit(job: RecordedJob) -> float | None:
    """A default limit of the scheduler's counts only if the job was killed at it."""
    asked, given = from_number(job['request']['seconds']), granted(job)
    if not given or (asked is None and job['outcome']['died'] != 'out-of-time'):
        return asked
    return grant.time_limit(asked, from_number(given['seconds']))


def limit_in_the_way(job: RecordedJob) -> tuple[str, float | None]:
    """Give the key of memory that stops the job, and its amount."""
    memory, size = job['memory'], reserved(job['memory'])
    if size and was_killed_before_the_watchdog(job):
        return 'size', size
    return 'max' if has_max(memory) else 'size', memory['hard'] or size


def was_killed_before_the_watchdog(job: RecordedJob) -> bool:
    """If so, the scheduler does kill at the reservation, and the job's max is no limit."""
    outcome, is_watched = job['outcome'], job['memory']['enforced_by'] == 'watchdog'
    return is_watched and (outcome['died'], outcome['killed_by']) == ('out-of-memory', 'scheduler')


def hard_limit(job: RecordedJob) -> float | None:
    """Give the amount at which the job was stopped, or would have been."""
    has_died = job['outcome']['died'] == 'out-of-memory'
    return limit_in_the_way(job)[1] if has_died else job['memory']['hard']


def least_peak(job: RecordedJob) -> float | None:
    """A job that was killed for its memory has reached its limit, whatever the samples say."""
    return (job['outcome']['died'] == 'out-of-memory' and amount_at_kill(job)) or job['peak']


def amount_at_kill(job: RecordedJob) -> float:
    """A job that was killed needs more than this of what it has lacked. 0 is unknown."""
    if job['outcome']['died'] == 'out-of-time':
        limit = time_limit(job) or math.inf
        return min(limit, job['elapsed'] or (limit if limit < math.inf else 0))
    is_unproven = job['peak_doubts']['too_high'] and job['peak_at_least'] is None
    return max(limit_in_the_way(job)[1] or 0, 0 if is_unproven else held(job))


def amount_had(job: RecordedJob, resource: Resource) -> float | None:
    """Give the job's reservation, its max or its time limit."""
    memory = job['memory']
    if resource is HARD_MEMORY:
        return memory['hard'] if has_max(memory) else None
    return time_limit(job) if resource is TIME else reserved(memory)


def has_passed(job: RecordedJob) -> bool:
    return job['outcome']['result'] == 'pass' and not job['outcome']['died']


def held(job: RecordedJob) -> float:
    """Give the job's peak, less what may have been page cache. The kernel gives that up freely."""
    return (job['peak'] or 0) if job['peak_at_least'] is None else job['peak_at_least']


def on_memory(job: RecordedJob) -> tuple[Verdict, float]:
    """Give the verdict, and how bad the job is among those with the same one."""
    hard, peak, size = job['memory']['hard'], job['peak'], reserved(job['memory'])
    if job['outcome']['died'] == 'out-of-memory':
        return Verdict.OUT_OF_MEMORY, max(limit_in_the_way(job)[1] or 0, peak or 0)
    if not peak:
        return Verdict.NOT_MEASURED, size or 0
    if hard and held(job) >= CLOSE * hard:
        return Verdict.ABOVE_LIMIT if held(job) > hard else Verdict.CLOSE_TO_LIMIT, peak / hard
    if not size:
        return Verdict.NO_REQUEST, peak
    if held(job) > size:
        return Verdict.ABOVE_RESERVATION, peak / size
    # A job that takes whatever its node has, as with --mem=0, has chosen no amount.
    is_chosen = (job['own_request'] or {}).get(MEMORY) != ALL
    if (
        is_chosen
        and _may_be_wasteful(job)
        and job['is_well_sampled']
        and is_far_too_big(size, peak)
    ):
        return Verdict.FAR_TOO_BIG, size - peak
    return Verdict.FITS, peak / size


def on_time(job: RecordedJob) -> Verdict:
    limit = time_limit(job)
    if job['outcome']['died'] == 'out-of-time':
        return Verdict.OUT_OF_TIME
    if job['elapsed'] is None:
        return Verdict.NOT_MEASURED
    if not limit:
        return Verdict.NO_REQUEST
    if job['elapsed'] >= CLOSE * limit:
        return Verdict.CLOSE_TO_LIMIT
    is_too_long = _may_be_wasteful(job) and is_far_too_long(limit, job['elapsed_at_most'] or 0)
    return Verdict.FAR_TOO_LONG if is_too_long else Verdict.FITS


def _may_be_wasteful(job: RecordedJob) -> bool:
    return has_passed(job) and not job['is_exempt']


def total_of(job: RecordedJob, name: Literal['nodes', 'cpus', 'gpus']) -> float | None:
    """Give what the job was granted, or else the least that it can have had."""
    allocation, given = job['allocation'], granted(job)
    if given and given[name] is not None:
        return from_number(given[name])
    least = from_number(allocation['least'][name]) if allocation else None
    return least and least / (job['request']['at_once'] or 1)


def cpus_of(job: RecordedJob) -> float | None:
    cpus = total_of(job, 'cpus')
    return None if cpus == math.inf else cpus


def cpu_use(job: RecordedJob) -> float | None:
    """Give the part of its CPUs' time for which the job was busy."""
    cpus, elapsed = cpus_of(job), job['elapsed'] or 0
    is_whole = job['cpu_is_accounted'] or not job['peak_doubts']['too_low']
    is_one_job = len(job['parts']) < 2
    if (
        job['cpu_seconds'] is None
        or not (cpus and is_whole and is_one_job)
        or elapsed < LONG_ENOUGH
    ):
        return None
    return round(float(job['cpu_seconds'] / (cpus * elapsed)), 3)


def on_cpus(job: RecordedJob) -> Verdict:
    if (use := cpu_use(job)) is None:
        return Verdict.NOT_MEASURED
    is_idle = use < IDLE and (cpus_of(job) or 0) > 1 and not job['is_exempt']
    return Verdict.MOSTLY_IDLE if is_idle else Verdict.FITS
