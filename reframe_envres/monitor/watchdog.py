"""One job's memory: its samples, and as the watchdog, the proof that it is above its limit."""

import math
import time
from dataclasses import dataclass, field

from ..model.units import describe_size
from ..schedulers.clients import (
    AccountingMethod,
    Client,
    ClusterError,
    History,
    JobRef,
    MemoryTotals,
    Usage,
)
from .pacing import Pace

MAX_SAMPLES = 240
STUCK_AFTER = 3  # seconds
# An exact reading costs the job a little, and on Slurm a step, so they get rarer as it ages.
AGE_PER_PAUSE, LONGEST_PAUSE = 5, 300


@dataclass
class SampleTimes:
    """The moments at which a job's memory was read."""

    first: float = 0
    last: float = 0
    longest_gap: float = 0
    count: int = 0

    def add(self, when: float) -> bool:
        """False if it is no new one."""
        if when <= self.last:
            return False
        self.longest_gap = max(self.longest_gap, when - (self.last or when))
        self.first, self.last, self.count = self.first or when, when, self.count + 1
        return True


@dataclass(eq=False)
class Watch:
    job: JobRef
    limit: float | None  # stop the job above this
    interval: float = 0
    trusts_scheduler: bool = False
    samples: list[tuple[float, int]] = field(default_factory=list)  # time and bytes
    peak: int | None = None
    nodes: tuple[str, ...] = ()
    looks: SampleTimes = field(default_factory=SampleTimes)
    extent: MemoryTotals = field(default_factory=MemoryTotals)
    exact_peak: int = 0
    cpu_seconds: dict[str, float] = field(default_factory=dict)  # by step
    started_at: float | None = None  # by the scheduler's word
    gone_at: float | None = None
    history: History | None = None
    gauge: AccountingMethod | None = None
    stopped_at: int | None = None  # the use that was found above the limit
    is_overcounted: bool = False  # an exact reading has contradicted the scheduler's figure
    # Why the job isn't measured or its limit isn't enforced: a code and a message.
    lapse: tuple[str, str] | None = None

    is_running: bool | None = None  # None until it first is
    sampling: Pace = field(default_factory=Pace)
    probing: Pace = field(default_factory=Pace)
    _usage: Usage | None = None  # the scheduler's latest
    _blanks: int = 0  # samples in a row that had no figure
    _suspect_since: float | None = None
    _cleared_up_to: float = 0  # the scheduler's figure at which the job could first be over again
    _stride: int = 1
    _seen: int = 0

    def take(self, usage: Usage | None, client: Client) -> None:
        """The scheduler's answer, which has nothing for a job that has just ended."""
        self.is_running, now = usage is not None, time.time()
        self.gone_at = None if usage or not self.looks.count else self.gone_at or now
        self._usage = usage = usage or Usage(0, 0)
        self._blanks = 0 if usage.peak else self._blanks + 1
        self.nodes = max(self.nodes, usage.nodes, key=len)
        is_over = bool(self.limit and usage.now > self.limit)
        self.extent = self.extent.widened(usage.extent)
        self.started_at = usage.started_at or self.started_at
        for step, busy in usage.cpu_seconds.items():
            self.cpu_seconds[step] = max(busy, self.cpu_seconds.get(step, 0))
        when = usage.polled_at or now
        is_new = bool(usage.peak) and self.looks.add(when)
        if usage.peak and (not is_over or self.trusts_scheduler or self.lapse):
            peak = usage.now if self.is_overcounted else usage.peak
            if is_new or peak > (self.peak or 0):
                self.add(max(when, self.looks.last), usage.now, peak)
        if usage.peak and not is_over and self.lapse and self.lapse[0] == 'not-measured':
            self.lapse = None

        # A reading also fails if the job ends, so a failure counts only now that it still runs.
        failure = self.probing.problem if self.is_running or self.probing.failures > 1 else ''
        if failure and is_over:
            self.lapse = 'unconfirmed-excess', self._unconfirmed(usage, failure, client)
        elif self._blanks > 1 and (failure or not self.can_probe):
            gauge = client.gauge()
            if failure or gauge.is_blind:
                cause = gauge.caveat if gauge.is_blind else 'the scheduler gives no figure'
                self.give_up(f'{cause}, and {failure}' if failure else f'{cause}.')

    def _unconfirmed(self, usage: Usage, failure: str, client: Client) -> str:
        return (
            f'the scheduler counts {describe_size(usage.now)} per node for job {self.job.id}, '
            f'above its hard limit of {describe_size(self.limit or 0)}. That is no proof, as '
            f'{client.gauge().caveat}, and {failure} So the limit is not enforced. To stop such '
            'jobs all the same, put watchdog: {trust: scheduler} into the policy.'
        )

    def give_up(self, why: str) -> None:
        what = ', so its hard limit is not enforced' if self.limit else ''
        self.lapse = 'not-measured', f"the job's memory cannot be measured{what}: {why}"

    def check_sampling(self, has_ended: bool) -> None:
        """One failure may be a hiccup, unless it is all that there has been."""
        pace, is_blank = self.sampling, has_ended and not self.samples and not self._usage
        if pace.failures > 1 or (is_blank and pace.problem):
            self.give_up(pace.problem)
        elif is_blank and max(pace.took, pace.waited) > STUCK_AFTER:
            self.give_up('the scheduler gave no answer while the job ran.')

    @property
    def can_probe(self) -> bool:
        return bool(self.limit) and not self.trusts_scheduler

    @property
    def is_suspect(self) -> bool:
        """Whether it is time for `judge`."""
        usage, pace = self._usage, self.probing
        if not usage or not self.limit or pace.asked_at is not None:
            return False
        if self.trusts_scheduler:
            return usage.peak > self.limit and pace.is_due
        has_grown = usage.most > self._cleared_up_to and not pace.failures and pace.took < 1
        return (usage.most > self.limit or self._blanks > 1) and (pace.is_due or has_grown)

    def judge(self, client: Client) -> None:
        usage, self._usage, limit = self._usage, Usage(0, 0), self.limit or math.inf
        assert usage
        used = usage.peak if self.trusts_scheduler else client.measure(self.job, usage, limit)
        if used is None:
            self._blanks = 0
            return
        self.lapse, self.is_overcounted = None, self.is_overcounted or used <= limit < usage.now
        if not self.trusts_scheduler and (usage.now > limit or used > usage.now):
            self.add(time.time(), used, used)
            self.exact_peak = max(self.exact_peak, used)
        if not self.trusts_scheduler and not usage.peak:  # the scheduler has no figures
            self.looks.add(time.time())
        if used > limit:
            self._stop(used, client)
            return
        self._cleared_up_to = usage.most + limit - used
        self._suspect_since = self._suspect_since or time.monotonic()
        age = time.monotonic() - self._suspect_since
        self.probing.rest(min(age / AGE_PER_PAUSE, LONGEST_PAUSE))

    def _stop(self, used: int, client: Client) -> None:
        # First, as ReFrame may see the job's end before the command returns.
        before, self.stopped_at = self.stopped_at, self.stopped_at or used
        try:
            client.stop(self.job.id)
        except ClusterError as error:
            self.stopped_at = before
            self.lapse = 'unenforced-limit', f'job {self.job.id} is above its hard limit: {error}'
            self.probing.rest(2 * self.interval)

    def add(self, when: float, size: int, peak: int) -> None:
        """A long job's samples are thinned out, keeping the larger of each two."""
        self.peak = max(self.peak or 0, peak)
        if self._seen % self._stride:
            self.samples[-1] = max(self.samples[-1], (when, size), key=_size)
        else:
            if len(self.samples) == MAX_SAMPLES:
                pairs = zip(self.samples[::2], self.samples[1::2], strict=True)
                self.samples = [max(pair, key=_size) for pair in pairs]
                self._stride *= 2
            self.samples.append((when, size))
        self._seen += 1


def _size(sample: tuple[float, int]) -> int:
    return sample[1]
