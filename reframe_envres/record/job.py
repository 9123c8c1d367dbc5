"""What has become of a job, and what it has used."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ..model.diagnostics import Diagnostic
from ..model.job import JobSpec
from ..model.resolution import Resolution

if TYPE_CHECKING:  # a dry run asks no scheduler
    from ..schedulers.clients import History, JobRef, Usage

MAX_SAMPLES = 240


@dataclass(eq=False)
class Watch:
    job: 'JobRef'
    limit: float | None  # stop the job above this
    interval: float = 0
    samples: list[tuple[float, int]] = field(default_factory=list)  # time and bytes
    peak: int | None = None
    nodes: tuple[str, ...] = ()
    stopped_at: int | None = None  # the use that was found above the limit
    history: 'History | None' = None
    problem: str = ''
    _stride: int = 1
    _seen: int = 0

    def add(self, when: float, usage: 'Usage') -> None:
        """A long job's samples are thinned out, keeping the larger of each two."""
        self.peak = max(self.peak or 0, usage.peak)
        self.nodes = max(self.nodes, usage.nodes, key=len)
        if self._seen % self._stride:
            self.samples[-1] = max(self.samples[-1], (when, usage.now), key=_size)
        else:
            if len(self.samples) == MAX_SAMPLES:
                pairs = zip(self.samples[::2], self.samples[1::2], strict=True)
                self.samples = [max(pair, key=_size) for pair in pairs]
                self._stride *= 2
            self.samples.append((when, usage.now))
        self._seen += 1


def _size(sample: tuple[float, int]) -> int:
    return sample[1]


@dataclass(eq=False)
class FollowedJob:
    test_name: str
    spec: JobSpec
    resolution: Resolution
    attempt: int = 1
    id: str | None = None
    local_nodes: tuple[str, ...] = ()
    watch: Watch | None = None
    held_at: float | None = None
    submitted_at: float | None = None
    ended_at: float | None = None
    kill: Diagnostic | None = None  # why it was killed
    result: str | None = None  # of its test
