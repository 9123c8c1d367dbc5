"""Keep what we have seen one job use."""

from dataclasses import dataclass, field

from ..schedulers.status import (
    Accounting,
    AccountingMethod,
    Coverage,
    KernelReading,
    MemoryTotals,
    Usage,
)

MAX_SAMPLES = 240


@dataclass
class SampleTimes:
    """These are the times of day at which a job's memory was read."""

    first: float = 0
    last: float = 0
    longest_gap: float = 0
    count: int = 0

    def add(self, when: float) -> bool:
        """Return False if we have this reading already."""
        if when <= self.last:
            return False
        self.longest_gap = max(self.longest_gap, when - (self.last or when))
        self.first, self.last, self.count = self.first or when, when, self.count + 1
        return True


@dataclass(eq=False)
class UsageLog:
    """Sizes are bytes on the job's busiest node."""

    samples: list[tuple[float, int]] = field(default_factory=list)  # Each is a time and a size.
    times: SampleTimes = field(default_factory=SampleTimes)
    covered: SampleTimes = field(default_factory=SampleTimes)  # This has the spared samples too.
    has_spared_samples: bool = False
    has_unsampled_steps: bool = False  # A sample was spared while a step ran beside the script.
    peak: int | None = None
    exact_peak: int = 0  # This is the highest of our own exact readings.
    totals: MemoryTotals = field(default_factory=MemoryTotals)
    nodes: tuple[str, ...] = ()
    cpu_seconds: dict[str, float] = field(default_factory=dict)  # The keys are steps.
    started_at: float | None = None  # The scheduler has told us this.
    gone_at: float | None = None  # A sample first lacked the job then.
    kernel: KernelReading | None = None  # These three come after the job's end.
    accounting: Accounting | None = None
    method: AccountingMethod | None = None
    _stride: int = 1  # Each of the samples stands for this many.
    _seen: int = 0

    def note_time(self, when: float) -> bool:
        """Return False if we have the reading of that time already."""
        if not self.times.count:  # The first sample shows what the job's first step is like.
            self.has_unsampled_steps = False
        self.covered.add(when)
        return self.times.add(when)

    def note_spared(self, coverage: Coverage, now: float) -> None:
        self.has_spared_samples = True
        if not coverage.has_ended:
            self.has_unsampled_steps |= coverage.has_running_step
            self.covered.add(now)

    def note_facts(self, usage: Usage | None, now: float) -> None:
        """Take all but the memory from a sample, which is None if the job no longer runs."""
        self.gone_at = None if usage or not self.times.count else self.gone_at or now
        if usage:
            self.nodes = max(self.nodes, usage.nodes, key=len)
            self.totals = self.totals.widened(usage.totals)
            self.started_at = usage.started_at or self.started_at
            for step, busy in usage.cpu_seconds.items():
                self.cpu_seconds[step] = max(busy, self.cpu_seconds.get(step, 0))

    def add(self, when: float, size: int, peak: int) -> None:
        """Add a sample. A long job's samples are thinned out, keeping the larger of each two."""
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
