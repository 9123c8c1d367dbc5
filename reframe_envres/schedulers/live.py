"""Read each scheduler's cluster once, and let a snapshot refuse no job by itself."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..model.cluster import NodeSize, Outlook
from ..model.job import JobSpec
from ..model.relative import Room
from ..model.resolution import Directive
from . import scheduler_named
from .clients import Client, ClusterError, Commands
from .cluster import Cluster, UnknownCluster
from .header import Header


class LiveClusters:
    def __init__(self) -> None:
        self._readings: dict[str, tuple[Cluster, float]] = {}
        self._reading = threading.Lock()  # the follower asks too

    def read(self, kind: str, client: Client | None = None, max_age: float = math.inf) -> Cluster:
        with self._reading:
            if kind not in self._readings or time.monotonic() - self._readings[kind][1] > max_age:
                client = client or scheduler_named(kind).client(Commands())
                self._readings[kind] = _ask(client), time.monotonic()
            return self._readings[kind][0]


def _ask(client: Client | None) -> Cluster:
    try:
        return (client and client.cluster()) or UnknownCluster('it cannot be read.')
    except ClusterError as error:
        return UnknownCluster(f'it cannot be read: {error}')


@dataclass
class Rechecked(Cluster):
    """A snapshot ages, and its limits are one user's."""

    snapshot: Cluster
    path: str
    live: Callable[[], Cluster]

    def outlook(self, directives: Sequence[Directive], job: JobSpec, node: NodeSize) -> Outlook:
        stored = self.snapshot.outlook(directives, job, node)
        if not stored.proof:
            return stored
        live = self.live()
        current = live.outlook(directives, job, node)
        if current.proof:
            return current
        verdict = 'The cluster says otherwise, so the snapshot is stale.'
        if live.gaps:
            verdict = f'The cluster does not confirm that, as {live.gaps[0]}'
        said = f'by the snapshot {self.path} it cannot run: {stored.proof.limit.rstrip("?")}.'
        return current._replace(staleness=f'{said} {verdict}')

    def room(
        self, directives: Sequence[Directive], job: JobSpec, node: NodeSize, part: int
    ) -> Room | None:
        stored = self.snapshot.room(directives, job, node, part)
        return stored or self.live().room(directives, job, node, part)

    def keep_defaults(self, header: Header, job: JobSpec) -> None:
        self.snapshot.keep_defaults(header, job)
