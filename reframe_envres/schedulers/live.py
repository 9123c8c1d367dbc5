"""Read each scheduler's cluster, and let no old reading or snapshot refuse a job by itself."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ..clock import Clock
from ..model.forecast import Forecast
from ..model.job import Job
from ..model.relative import EligibleNodes
from ..model.resolution import Directive
from ..model.resources import NodeSize
from .cluster import Cluster, ClusterReader, UnknownCluster
from .commands import ClusterError, Commands

# For this many seconds a reading may refuse jobs before their submission.
RECENT = 5
RETRY_AFTER = 60  # A reading that has failed is tried again after this many seconds.


class _Reading(NamedTuple):
    cluster: Cluster
    started_at: float
    ended_at: float


class LiveCluster:
    """These are the readings that one process takes of one cluster.

    A method that is called in the background needs `commands` that were made beforehand, because
    ReFrame changes the environment at any moment.
    """

    def __init__(self, reader: ClusterReader, clock: Clock, name: str = '') -> None:
        self._reader, self._clock, self._name = reader, clock, name
        self._latest: _Reading | None = None
        self.fullest: Cluster | None = None  # A later reading that fails takes no facts away.
        self._lock = clock.lock()

    def read(self, commands: Commands | None = None) -> Cluster:
        """Give a reading of any age."""
        return self.fullest or self.read_since(-math.inf, commands)

    def read_recently(self) -> Cluster:
        """Give a reading of the last seconds. A slow cluster is asked less often."""
        if last := self._latest:
            rest = max(RECENT, 3 * (last.ended_at - last.started_at))
            if self._clock.now() < last.ended_at + rest:
                return last.cluster
        return self.read_since(self._clock.now())

    def read_since(self, moment: float, commands: Commands | None = None) -> Cluster:
        """Give a reading that began at that moment of the clock, or later."""
        with self._lock:
            last, started_at = self._latest, self._clock.now()
            if last and isinstance(last.cluster, UnknownCluster):
                moment = max(moment, started_at - RETRY_AFTER)
            if last and last.started_at >= moment:
                return last.cluster
            try:
                cluster: Cluster = self._reader.read(commands or Commands(), self._name)
            except ClusterError as error:
                cluster = UnknownCluster(f'it cannot be read: {error}')
            self._latest = _Reading(cluster, started_at, self._clock.now())
            if not self.fullest or not cluster.gaps:
                self.fullest = cluster
            return cluster


class LiveClusters:
    """These are all the clusters that one process reads."""

    def __init__(self, clock: Clock) -> None:
        self._clock, self._known = clock, dict[tuple[str, str], LiveCluster]()

    def of(self, reader: ClusterReader, name: str = '') -> LiveCluster:
        """Give this host's cluster, or else the one of that name."""
        key = reader.kind, name
        if key not in self._known:
            self._known.setdefault(key, LiveCluster(reader, self._clock, name))
        return self._known[key]


class Rechecked(Cluster):
    """This is a snapshot or an earlier reading.

    Its refusals count only if a recent reading agrees.
    """

    def __init__(self, earlier: Cluster, live: LiveCluster, path: str = '') -> None:
        self._earlier, self._live, self._path = earlier, live, path
        self.gaps = earlier.gaps

    @property
    def as_known(self) -> Cluster:
        return self._earlier

    @property
    def widest_safe_range(self) -> float:
        # A snapshot may be older than the cluster's submit filter.
        return self._live.read().widest_safe_range

    def forecast(self, directives: Sequence[Directive], job: Job, node: NodeSize) -> Forecast:
        stored = self._earlier.forecast(directives, job, node)
        if not (stored.proof or stored.delay or stored.closed):
            return stored
        live = self._live.read_recently()
        current = live.forecast(directives, job, node)
        if current.proof or not stored.proof or not self._path:
            return current
        verdict = 'The cluster says otherwise, so the snapshot is stale.'
        if live.gaps:
            verdict = f'The cluster does not confirm that, because {live.gaps[0]}'
        said = f'by the snapshot {self._path} it cannot run: {stored.proof.limit.rstrip("?")}.'
        return current._replace(staleness=f'{said} {verdict}')

    def eligible_nodes(
        self, directives: Sequence[Directive], job: Job, node: NodeSize, part: int
    ) -> EligibleNodes | None:
        stored = self._earlier.eligible_nodes(directives, job, node, part)
        return stored or self._live.read_recently().eligible_nodes(directives, job, node, part)

    def why_no_nodes(self, directives: Sequence[Directive], job: Job, part: int) -> str:
        return self._live.read_recently().why_no_nodes(directives, job, part)

    def default_placement(self, directives: Sequence[Directive]) -> str | None:
        return self._earlier.default_placement(directives)
