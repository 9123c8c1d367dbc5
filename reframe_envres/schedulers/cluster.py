"""A cluster has a scheduler's nodes, queues and limits, and tells what they mean for a job."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from ..model.forecast import Diagnosis, Forecast, Reason
from ..model.grant import Destinations
from ..model.job import Enforcement, Job, Rejection
from ..model.queue_limits import QueueLimits
from ..model.relative import EligibleNodes
from ..model.resolution import Directive, Resolution
from ..model.resources import NodeSize
from .commands import Commands


class Cluster(ABC):
    gaps: tuple[str, ...] = ()  # These say what the scheduler did not tell, and why.

    @property
    def widest_safe_range(self) -> float:
        """Give the most nodes that are allowed in every queue to which a filter may move a job."""
        return math.inf

    @property
    def as_known(self) -> 'Cluster':
        """Give the cluster by the facts that we have, for trials that should ask it nothing."""
        return self

    @property
    def unavailable_nodes(self) -> frozenset[str]:
        """Name the nodes that were down or drained when the cluster was read."""
        return frozenset()

    @property
    def submit_filters(self) -> Sequence[str]:
        """Give the settings that name what may change a job at its submission."""
        return ()

    @property
    def enforcement(self) -> Enforcement | None:
        """Tell how the cluster kills a job at its reservation, if it shows that it does."""
        return None

    @abstractmethod
    def forecast(self, directives: Sequence[Directive], job: Job, node: NodeSize) -> Forecast:
        """Judge a job. `node` is what a rule says of the nodes, and only affects the job's size."""

    def eligible_nodes(
        self, directives: Sequence[Directive], job: Job, node: NodeSize, part: int
    ) -> EligibleNodes | None:
        """Find the nodes that a component or a chunk may get. Relative amounts rule out none."""
        return None

    def why_no_nodes(self, directives: Sequence[Directive], job: Job, part: int) -> str:
        """Say why `eligible_nodes` doesn't know the job's nodes."""
        return self.gaps[0] if self.gaps else "it does not show the nodes of the job's queue."

    def diagnose(self, request: Mapping[str, str], reason: Reason) -> Diagnosis:
        """Find what keeps a job from starting, given the request that the scheduler holds."""
        return Diagnosis()

    def destinations(self, directives: Sequence[Directive], job: Job) -> Destinations:
        """Tell where a header leads, if no submit filter or hook moves the job."""
        return Destinations()

    def default_placement(self, directives: Sequence[Directive]) -> str | None:
        """Tell how the job's queue places a job that states no placement. None is unknown."""
        return None


class KnownCluster(Cluster):
    """This is a cluster whose facts we have, from the scheduler or from a snapshot."""

    @abstractmethod
    def snapshot(self) -> Mapping[str, Any]:
        """Give the lasting facts, which are this cluster's section of a snapshot."""

    @abstractmethod
    def limits(self, access: Mapping[str, str]) -> QueueLimits:
        """Give the limits of the queue to which a partition's merged `access` leads."""


class UnknownCluster(Cluster):
    def __init__(self, why: str) -> None:
        self.gaps = (why,)

    @property
    def widest_safe_range(self) -> float:
        return 0

    def forecast(self, directives: Sequence[Directive], job: Job, node: NodeSize) -> Forecast:
        return Forecast()


class ClusterReader(ABC):
    kind: str  # This names the scheduler in the registry, and its section of a snapshot.

    @abstractmethod
    def read(self, commands: Commands, name: str = '') -> KnownCluster:
        """Ask the scheduler, in a fixed number of queries. `name` is that of another cluster."""

    @abstractmethod
    def from_snapshot(self, facts: Any) -> KnownCluster: ...

    def rejection(self, output: str, complaint: str) -> Rejection | None:
        """Read what a failed submission has printed. Give None if the scheduler may have the job,
        or if it was not reached.
        """
        return None

    def test_submit(self, commands: Commands, resolution: Resolution) -> str:
        """Let the scheduler try a request without making a job, and give its complaint if any."""
        return ''
