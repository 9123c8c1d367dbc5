"""Keep the run record up to date."""

import itertools
import json
import os
import socket
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ..files import with_one_to_a_line
from ..model import as_json
from ..model.advice import Asked
from ..model.allocation import Share
from ..monitor.following import Monitor
from ..monitor.pacing import Pace
from ..monitor.poller import MOMENT
from ..monitor.run import JobRun
from ..schedulers.base import Scheduler
from ..schedulers.cluster import Cluster
from .cases import Cases
from .cautions import Cautions, look_at
from .entries import entry_of
from .files import RecordFile
from .outages import Outages
from .ranges import KnownRanges, RangeFinder, Ranges
from .record import FORMAT, VERSION, NodeJson, PoolJson, RunJson, StoredJob
from .what_if import WhatIf

# This gives a job's entry, or None if that has not changed, and whether it will stay as it is.
EntryMaker = Callable[[], tuple[StoredJob | None, bool]]


@dataclass
class _Entry:
    """This is what the record knows of one job, beside its JobRun."""

    run: JobRun
    monitor: Monitor
    cluster: Cluster | None = None
    what_if: WhatIf | None = None  # This is set while the search for ranges waits for the cluster.
    ranges: Ranges | None = None
    own_request: Asked | None = None
    cautions: Cautions = field(default_factory=Cautions)
    is_last: bool = False  # The run has ended, so whatever is known by now has to be written.
    _has_result: bool = False  # The entry that we gave last had its test's result.

    def make(self) -> tuple[StoredJob | None, bool]:
        # We decide these first, because the job may change while its entry is being made.
        run, memory, had_result = self.run, self.run.memory_monitor, self._has_result
        self._has_result = run.result is not None
        is_accounted = not memory or memory.log.accounting is not None
        is_awaited = self.what_if or self.monitor.grants.is_awaited(run)
        is_final = self._has_result and is_accounted and not is_awaited
        if had_result and not is_final and not self.is_last:
            return None, False
        known = self.ranges, self.own_request, self.monitor.policy, self.cautions, self.cluster
        return entry_of(run, *known), is_final


class Recorder:
    def __init__(
        self,
        monitor: Monitor,
        cases: Cases,
        system: str,
        reframe_version: str,
        debug: Callable[[str], object],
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
            system=system,
            host=socket.gethostname(),
            pid=os.getpid(),
        )
        self._pools = [_pool(share) for share in policy.quotas.shares] if policy.quotas else []
        self._entries: dict[JobRun, _Entry] = {}
        self._unresized: list[JobRun] = []
        self._known_ranges = KnownRanges()
        self._readings: dict[str, Pace] = defaultdict(partial(Pace, self._clock))
        self.cases, self._outages = cases, Outages(monitor)
        self._written: object = None
        self._write()
        self._closing, self._closed = self._clock.event(), self._clock.event()
        self._clock.start(self._keep_writing, 'envres-record')

    def add(self, run: JobRun) -> None:
        self._entries[run] = entry = _Entry(run, self._monitor)
        self._journal.add(entry.make)
        self.cases.note_job((run.test_name, run.job.scope.partition, run.job.scope.environ))
        if run.job.fewest_tasks is not None or run.job.is_distributed:
            self.look_for_outages(run.scheduler)

    def look_for_outages(self, scheduler: Scheduler) -> None:
        """A test has taken the nodes that there are, so the record has to tell which were not."""
        self._outages.look(scheduler)

    def find_ranges(self, run: JobRun, what_if: WhatIf, logs_performance: bool = False) -> None:
        """Find how far advice may resize a job that has ended.

        That needs the cluster, which is read in the background. If that takes long, the search is
        made when a later job ends, or else at the end of the run.
        """
        entry, script = self._entries[run], Path(run.submission.folder, run.submission.script)
        entry.what_if = what_if
        # The script may be gone by the time of the search.
        entry.cautions = look_at(run.resolution, script, logs_performance, what_if.settings.resize)
        self._unresized.append(run)
        self._find_ranges(MOMENT)

    def forget(self, run: JobRun) -> None:
        """The job's test has ended."""
        if run not in self._unresized:
            self._entries.pop(run, None)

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
            self._resize(run, self._entries.pop(run), cluster)

    def _resize(self, run: JobRun, entry: _Entry, cluster: Cluster | None) -> None:
        assert entry.what_if
        try:
            finder = RangeFinder(entry.what_if, run.resolution, cluster, self._known_ranges)
            entry.own_request = finder.unadvised.asked
            entry.ranges = finder.ranges()
        except Exception as error:  # A site's own backend may mind being tried. Its job has run.
            self._debug(f'reframe-envres cannot try other sizes for {run.label}: {error!r}')
        entry.cluster, entry.what_if = cluster, None

    def close(self, is_interrupted: bool) -> bool:
        """Return True if the run's last state is in the file."""
        self._closing.set()
        self._closed.wait()
        for run in self._unresized:
            self._entries[run].is_last = True
        self._run['state'] = 'interrupted' if is_interrupted else 'finished'
        self._write(always=True)  # We write first too, because a signal may cut the wait short.
        try:
            self._monitor.wait_for_accounting()
            if not is_interrupted:
                self._find_ranges(None)
                self._outages.wait()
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
        # In this order, a case that gets its job or its result meanwhile is never left out.
        of_cases = {
            'other_cases': self.cases.others,
            'not_passed': self.cases.not_passed,
            'unavailable': self._outages.as_json(),
        }
        jobs = self._journal.jobs()
        if (jobs, of_cases) == self._written and not always:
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
            **of_cases,
        }
        try:
            self.file.write(with_one_to_a_line(head, 'jobs', jobs))
            self._written = jobs, of_cases
        except (OSError, ValueError) as error:  # The next write tries again.
            self.problem = getattr(error, 'strerror', None) or str(error)


class Journal:
    """This has the text of entries that keep changing."""

    def __init__(self) -> None:
        self._texts: dict[int, str] = {}
        self._open: dict[int, EntryMaker] = {}
        self._numbers = itertools.count()
        self.nodes: dict[tuple[str, str], None] = {}  # Each key is a scheduler and a node.

    def add(self, maker: EntryMaker) -> None:
        self._open[next(self._numbers)] = maker

    def jobs(self) -> list[str]:
        """Give each entry as JSON. A final one is turned into text once, and its job is let go."""
        for number, maker in self._open.copy().items():
            job, is_final = maker()
            if job:
                self.nodes.update(dict.fromkeys((job['scheduler'], name) for name in job['nodes']))
                self._texts[number] = json.dumps(job, separators=(',', ':'))
            if is_final:
                del self._open[number]
        return list(self._texts.values())


def _pool(share: Share) -> PoolJson:
    deserved, most = map(as_json.numbers, (share.deserved, share.bounded_part(share.cap)))
    return {'name': share.name, 'deserved': deserved, 'max': most}
