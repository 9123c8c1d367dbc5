"""Keep the run record up to date."""

import json
import os
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..files import with_one_to_a_line
from ..model import as_json
from ..model.allocation import Share
from ..monitor.following import Monitor
from ..monitor.pacing import Pace
from ..monitor.poller import MOMENT
from ..monitor.run import JobRun
from ..policy.rules import Policy
from ..schedulers.cluster import Cluster
from .entries import entry_of
from .files import RecordFile
from .ranges import KnownRanges, RangeFinder, Ranges
from .record import FORMAT, VERSION, NodeJson, PoolJson, RunJson, StoredJob
from .what_if import WhatIf

# This gives a job's entry, and whether that will stay as it is.
EntryMaker = Callable[[], tuple[StoredJob, bool]]


@dataclass
class _Resizing:
    """This is the search for one job's ranges."""

    what_if: WhatIf | None = None  # This is set while the search waits for the cluster.
    ranges: Ranges | None = None


class Recorder:
    def __init__(
        self, monitor: Monitor, reframe_version: str, debug: Callable[[str], object]
    ) -> None:
        policy, self._clock = monitor.policy, monitor.clock
        assert policy.record
        started = self._clock.wall()
        stamp = time.strftime('%Y%m%dT%H%M%S', time.localtime(started))
        name = policy.record.path.replace('{timestamp}', stamp)
        self.file = RecordFile(Path(os.path.abspath(os.path.expanduser(name))))
        self.problem = ''  # This says why a write has failed.
        self._monitor, self._debug, self._journal = monitor, debug, Journal()
        self._run = RunJson(
            started=round(started, 3),
            state='running',
            reframe=reframe_version,
            sample_every=policy.record.interval,
            updated=0,
        )
        self._pools = [_pool(share) for share in policy.quotas.shares] if policy.quotas else []
        self._resizings: dict[JobRun, _Resizing] = {}
        self._unresized: list[JobRun] = []
        self._known_ranges = KnownRanges()
        self._readings: dict[str, Pace] = defaultdict(partial(Pace, self._clock))
        self._written: list[str] | None = None
        self._write()
        self._closing, self._closed = self._clock.event(), self._clock.event()
        self._clock.start(self._keep_writing, 'envres-record')

    def add(self, run: JobRun) -> None:
        self._resizings[run] = resizing = _Resizing()
        self._journal.add(partial(_entry, run, resizing, self._monitor.policy))

    def find_ranges(self, run: JobRun, what_if: WhatIf) -> None:
        """Find how far advice may resize a job that has ended.

        That needs the cluster, which is read in the background. If that takes long, the search is
        made when a later job ends, or else at the end of the run.
        """
        self._resizings[run].what_if = what_if
        self._unresized.append(run)
        self._find_ranges(MOMENT)

    def forget(self, run: JobRun) -> None:
        """The job's test has ended."""
        if run not in self._unresized:
            self._resizings.pop(run, None)

    def _find_ranges(self, wait: float | None) -> None:
        for run in self._unresized[:]:
            poller, reader = self._monitor.poller(run.scheduler), run.scheduler.clusters
            cluster = None
            if poller and reader and run.resolution.allocation.can_query:
                live, pace = self._monitor.clusters.of(reader), self._readings[reader.kind]
                if not live.fullest:
                    pace = pace if wait else Pace(self._clock)
                    self._monitor.ask(pace, partial(live.read, poller.link.commands), wait)
                if not (cluster := live.fullest):
                    continue
            self._unresized.remove(run)
            self._resize(run, self._resizings.pop(run), cluster)

    def _resize(self, run: JobRun, resizing: _Resizing, cluster: Cluster | None) -> None:
        assert resizing.what_if
        try:
            finder = RangeFinder(resizing.what_if, run.resolution, cluster, self._known_ranges)
            resizing.ranges = finder.ranges()
        except Exception as error:  # A site's own backend may mind being tried. Its job has run.
            self._debug(f'reframe-envres cannot try other sizes for {run.label}: {error!r}')
        resizing.what_if = None

    def close(self, is_interrupted: bool) -> bool:
        """Return True if the run's last state is in the file."""
        self._closing.set()
        self._closed.wait()
        self._run['state'] = 'interrupted' if is_interrupted else 'finished'
        self._write(always=True)  # We write first too, because a signal may cut the wait short.
        try:
            self._monitor.wait_for_accounting()
            if not is_interrupted:
                self._find_ranges(None)
        finally:
            self._write(always=True)
        return self._written is not None

    def _keep_writing(self) -> None:
        try:
            while not self._closing.wait(self.file.pause):
                self._write()
        finally:
            self._closed.set()

    def _write(self, always: bool = False) -> None:
        jobs = self._journal.jobs()
        if jobs == self._written and not always:
            return
        self._written, self._run['updated'] = None, round(self._clock.wall(), 3)
        nodes = [
            NodeJson(
                name=name, scheduler=scheduler, memory=self._monitor.node_memory(scheduler, name)
            )
            for scheduler, name in self._journal.nodes
        ]
        head = {
            'format': FORMAT,
            'version': VERSION,
            'run': self._run,
            'pools': self._pools,
            'nodes': nodes,
        }
        try:
            self.file.write(with_one_to_a_line(head, 'jobs', jobs))
            self._written = jobs
        except (OSError, ValueError) as error:  # The next write tries again.
            self.problem = getattr(error, 'strerror', None) or str(error)


class Journal:
    """This has the text of entries that keep changing."""

    def __init__(self) -> None:
        self._entries: list[EntryMaker | str] = []
        self.nodes: dict[tuple[str, str], None] = {}  # Each key is a scheduler and a node.

    def add(self, maker: EntryMaker) -> None:
        self._entries.append(maker)

    def jobs(self) -> list[str]:
        """Give each entry as JSON. A final one is turned into text once, and its job is let go."""
        texts = []
        for index, entry in enumerate(self._entries[:]):
            if not isinstance(entry, str):
                job, is_final = entry()
                self.nodes.update(dict.fromkeys((job['scheduler'], name) for name in job['nodes']))
                entry = json.dumps(job, separators=(',', ':'))
                if is_final:
                    self._entries[index] = entry
            texts.append(entry)
        return texts


def _entry(run: JobRun, resizing: _Resizing, policy: Policy) -> tuple[StoredJob, bool]:
    # We decide this first, because the job may change while its entry is being made.
    is_accounted = not run.memory_monitor or run.memory_monitor.log.accounting is not None
    is_final = run.result is not None and is_accounted and not resizing.what_if
    return entry_of(run, resizing.ranges, policy), is_final


def _pool(share: Share) -> PoolJson:
    deserved, most = map(as_json.numbers, (share.deserved, share.bounded_part(share.cap)))
    return {'name': share.name, 'deserved': deserved, 'max': most}
