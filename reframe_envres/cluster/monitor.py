"""The watchdog: samples running jobs, and stops one above its hard limit.

It has a thread of its own, because ReFrame's polling slows down to once in ten seconds.
"""

import threading
import time
from dataclasses import dataclass, field

from .commands import ClusterError
from .probe import JobRef, Probe, Usage

MAX_SAMPLES = 240


@dataclass(eq=False)
class Watch:
    job: JobRef
    limit: float | None  # stop the job above this
    samples: list[tuple[float, int]] = field(default_factory=list)  # time and bytes
    peak: int | None = None
    stopped_at: int | None = None  # the use that was found above the limit
    problem: str = ''
    _stride: int = 1
    _seen: int = 0

    def add(self, when: float, usage: Usage) -> None:
        """A long job's samples are thinned out, keeping the larger of each two."""
        self.peak = max(self.peak or 0, usage.peak)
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


class Monitor:
    def __init__(self, probe: Probe, interval: float) -> None:
        self._probe, self._interval = probe, interval
        self._watches: dict[Watch, None] = {}
        self._lock = threading.Lock()
        self._running = False

    def add(self, watch: Watch) -> None:
        with self._lock:
            self._watches[watch] = None
            if not self._running:
                self._running = True
                threading.Thread(target=self._run, name='envres-monitor', daemon=True).start()

    def remove(self, watch: Watch) -> None:
        with self._lock:
            self._watches.pop(watch, None)

    def _run(self) -> None:
        while True:
            time.sleep(self._interval)
            with self._lock:
                watches = list(self._watches)
                if not watches:
                    self._running = False
                    return
            self.sample(watches)

    def sample(self, watches: list[Watch]) -> None:
        try:
            found = self._probe.sample([watch.job for watch in watches])
        except ClusterError as error:
            for watch in watches:
                watch.problem = str(error)
            return
        for watch in watches:
            if usage := found.get(watch.job.id):
                watch.add(time.time(), usage)
                if watch.limit and usage.peak > watch.limit:
                    self._stop(watch, usage)

    def _stop(self, watch: Watch, usage: Usage) -> None:
        watch.stopped_at = watch.stopped_at or usage.peak
        try:
            self._probe.stop(watch.job.id)
        except ClusterError as error:  # the next sample tries again
            watch.problem = str(error)
