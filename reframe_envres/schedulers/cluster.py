"""A scheduler's nodes, queues and limits, as a value."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from ..model.forecast import Diagnosis, Forecast, NodeSize, Reason
from ..model.job import Job
from ..model.queue_limits import QueueLimits
from ..model.relative import EligibleNodes
from ..model.resolution import Directive


class Cluster(ABC):
    gaps: tuple[str, ...] = ()  # what the scheduler did not tell, and why

    @property
    def widest_safe_range(self) -> float:
        """The most nodes that every queue allows to which a submit filter may move a job."""
        return math.inf

    @abstractmethod
    def forecast(self, directives: Sequence[Directive], job: Job, node: NodeSize) -> Forecast:
        """`node` has what a rule says of the nodes, which counts for the allocation only."""

    def room(
        self, directives: Sequence[Directive], job: Job, node: NodeSize, part: int
    ) -> EligibleNodes | None:
        """The nodes that a component or a chunk may get. Its relative amounts rule out none."""
        return None

    def why_no_nodes(self, directives: Sequence[Directive], job: Job, part: int) -> str:
        """Say what keeps `room` from knowing the job's nodes."""
        return self.gaps[0] if self.gaps else "it does not show the nodes of the job's queue."

    def diagnose(self, request: Mapping[str, str], reason: Reason) -> Diagnosis:
        """Find what keeps a job from starting, given the request that the scheduler holds."""
        return Diagnosis()

    def default_placement(self, directives: Sequence[Directive]) -> str | None:
        """Tell how the job's queue places a job that states no placement. None is unknown."""
        return None


class KnownCluster(Cluster):
    @property
    @abstractmethod
    def lasting_facts(self) -> Mapping[str, Any]:
        """Its section of a snapshot."""

    @abstractmethod
    def survey(self, access: Mapping[str, str]) -> QueueLimits:
        """Of the queue that the merged `access` leads to."""


class UnknownCluster(Cluster):
    def __init__(self, why: str) -> None:
        self.gaps = (why,)

    @property
    def widest_safe_range(self) -> float:
        return 0

    def forecast(self, directives: Sequence[Directive], job: Job, node: NodeSize) -> Forecast:
        return Forecast()
