"""Sample running jobs, and as the watchdog stop one above its hard limit.

It has a thread of its own, because ReFrame's polling slows down to once in ten seconds.
"""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field

from .commands import ClusterError
from .probe import History, JobRef, Probe, Usage

MAX_SAMPLES = 240
# A command line has to hold the ids.
MAX_BATCH = 2000


@dataclass(eq=False)
class Watch:
    job: JobRef
    limit: float | None  # stop the job above this
    interval: float = 0
    samples: list[tuple[float, int]] = field(default_factory=list)  # time and bytes
    peak: int | None = None
    nodes: tuple[str, ...] = ()
    stopped_at: int | None = None  # the use that was found above the limit
    history: History | None = None
    problem: str = ''
    _stride: int = 1
    _seen: int = 0

    def add(self, when: float, usage: Usage) -> None:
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


class Monitor:
    def __init__(self, probe: Probe) -> None:
        self.node_memory: dict[str, int] | None = None
        self._probe = probe
        self._running: dict[Watch, None] = {}
        self._ended: list[Watch] = []  # their history is yet to be asked for
        self._changed = threading.Condition()
        self._asking = threading.Lock()
        self._has_thread = False

    def add(self, watch: Watch) -> None:
        with self._changed:
            self._running[watch] = None
            self._changed.notify()
            if not self._has_thread:
                self._has_thread = True
                threading.Thread(target=self._run, name='envres-monitor', daemon=True).start()

    def remove(self, watch: Watch, wants_history: bool) -> None:
        with self._changed:
            del self._running[watch]
            self._ended += [watch] * wants_history

    def _run(self) -> None:
        while self._wait_an_interval():
            with self._changed:
                watches = list(self._running)
            self._sample(watches)
            self.settle()

    def _wait_an_interval(self) -> bool:
        """The shortest that any job wants, also one that comes meanwhile. False with no job."""
        started = time.monotonic()
        with self._changed:
            while watches := [*self._running, *self._ended]:
                left = started + min(watch.interval for watch in watches) - time.monotonic()
                if left <= 0:
                    return True
                self._changed.wait(min(left, 3600))
            self._has_thread = False
            return False

    def _sample(self, watches: list[Watch]) -> None:
        try:
            found = self._probe.sample([watch.job for watch in watches]) if watches else {}
        except ClusterError as error:
            for watch in watches:
                watch.problem = str(error)
            return
        for watch in watches:
            if (usage := found.get(watch.job.id)) and watch in self._running:
                watch.add(time.time(), usage)
                if watch.limit and usage.peak > watch.limit:
                    self._stop(watch, usage)

    def _stop(self, watch: Watch, usage: Usage) -> None:
        watch.stopped_at = watch.stopped_at or usage.peak
        try:
            self._probe.stop(watch.job.id)
        except ClusterError as error:  # the next sample tries again
            watch.problem = str(error)

    def settle(self) -> None:
        """Ask for the history of the jobs that have ended. What can't be had stays unknown."""
        with self._asking:
            while ended := self._ended[:MAX_BATCH]:
                found = {}
                with suppress(ClusterError):
                    found = self._probe.history([watch.job for watch in ended])
                    if self.node_memory is None:
                        self.node_memory = {}
                        self.node_memory = self._probe.node_memory()
                with self._changed:
                    del self._ended[: len(ended)]
                for watch in ended:
                    watch.history = found.get(watch.job.id, History())
