"""Read each scheduler's cluster, and let no old reading or snapshot refuse a job by itself."""

import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ..model.forecast import Forecast, NodeSize
from ..model.job import Job
from ..model.relative import EligibleNodes
from ..model.resolution import Directive
from . import scheduler_named
from .clients import Client, ClusterError, Commands
from .cluster import Cluster, UnknownCluster

# For this many seconds a reading may refuse jobs before their submission.
RECENT = 5
RETRY_AFTER = 60  # seconds, for a reading that has failed


@dataclass
class _Reading:
    cluster: Cluster
    started_at: float
    ended_at: float


class LiveClusters:
    """The readings of one run, by the kind of scheduler and the name of the cluster."""

    def __init__(self) -> None:
        self._latest: dict[tuple[str, str], _Reading] = {}
        self._fullest: dict[str, Cluster] = {}  # of this host's clusters
        self._locks: dict[tuple[str, str], threading.Lock] = defaultdict(threading.Lock)

    def read(self, kind: str, client: Client | None = None) -> Cluster:
        """Give a reading of any age. A later one that has failed takes no facts away."""
        if kind not in self._fullest:
            self.read_since(-1, kind, client)
        return self._fullest[kind]

    def read_recently(self, kind: str) -> Cluster:
        """Give a reading of the last seconds. A slow cluster is asked less often."""
        if last := self._latest.get((kind, '')):
            rest = max(RECENT, 3 * (last.ended_at - last.started_at))
            if time.monotonic() < last.ended_at + rest:
                return last.cluster
        return self.read_since(time.monotonic(), kind)

    def read_since(
        self, moment: float, kind: str, client: Client | None = None, name: str = ''
    ) -> Cluster:
        """Give a reading that began at that moment of the monotonic clock, or later."""
        with self._locks[kind, name]:
            last = self._latest.get((kind, name))
            if last and isinstance(last.cluster, UnknownCluster):
                moment = max(moment, time.monotonic() - RETRY_AFTER)
            if last and last.started_at >= moment:
                return last.cluster
            started_at = time.monotonic()
            cluster = _ask(client or scheduler_named(kind).client(Commands()), name)
            self._latest[kind, name] = _Reading(cluster, started_at, time.monotonic())
            if not name and (kind not in self._fullest or not cluster.gaps):
                self._fullest[kind] = cluster
            return cluster


def _ask(client: Client | None, name: str) -> Cluster:
    try:
        return (client and client.cluster(name)) or UnknownCluster('it cannot be read.')
    except ClusterError as error:
        return UnknownCluster(f'it cannot be read: {error}')


class Rechecked(Cluster):
    """A snapshot or an earlier reading, whose refusals count only if a recent reading agrees."""

    def __init__(self, earlier: Cluster, clusters: LiveClusters, kind: str, path: str = '') -> None:
        self._earlier, self._clusters, self._kind, self._path = earlier, clusters, kind, path
        self.gaps = earlier.gaps

    @property
    def widest_safe_range(self) -> float:
        # A snapshot may be older than the cluster's submit filter.
        return self._clusters.read(self._kind).widest_safe_range

    def forecast(self, directives: Sequence[Directive], job: Job, node: NodeSize) -> Forecast:
        stored = self._earlier.forecast(directives, job, node)
        if not (stored.proof or stored.delay):
            return stored
        live = self._clusters.read_recently(self._kind)
        current = live.forecast(directives, job, node)
        if current.proof or not stored.proof or not self._path:
            return current
        verdict = 'The cluster says otherwise, so the snapshot is stale.'
        if live.gaps:
            verdict = f'The cluster does not confirm that, as {live.gaps[0]}'
        said = f'by the snapshot {self._path} it cannot run: {stored.proof.limit.rstrip("?")}.'
        return current._replace(staleness=f'{said} {verdict}')

    def room(
        self, directives: Sequence[Directive], job: Job, node: NodeSize, part: int
    ) -> EligibleNodes | None:
        stored = self._earlier.room(directives, job, node, part)
        return stored or self._clusters.read_recently(self._kind).room(directives, job, node, part)

    def why_no_nodes(self, directives: Sequence[Directive], job: Job, part: int) -> str:
        return self._clusters.read_recently(self._kind).why_no_nodes(directives, job, part)

    def default_placement(self, directives: Sequence[Directive]) -> str | None:
        return self._earlier.default_placement(directives)
