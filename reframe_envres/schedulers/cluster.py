"""A scheduler's nodes, queues and limits, as a value."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from ..model.cluster import Diagnosis, NodeSize, Outlook, Reason
from ..model.job import JobSpec
from ..model.relative import Room
from ..model.resolution import Directive
from ..model.survey import QueueLimits


class Cluster(ABC):
    gaps: tuple[str, ...] = ()  # what the scheduler did not tell, and why

    @property
    def widest_safe_range(self) -> float:
        """The most nodes that every queue allows to which a submit filter may move a job."""
        return math.inf

    @abstractmethod
    def outlook(self, directives: Sequence[Directive], job: JobSpec, node: NodeSize) -> Outlook:
        """`node` has what a rule says of the nodes, which counts for the allocation only."""

    def room(
        self, directives: Sequence[Directive], job: JobSpec, node: NodeSize, part: int
    ) -> Room | None:
        """The nodes that a component or a chunk may get. Its relative amounts rule out none."""
        return None

    def why_no_room(self, directives: Sequence[Directive], job: JobSpec, part: int) -> str:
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

    def outlook(self, directives: Sequence[Directive], job: JobSpec, node: NodeSize) -> Outlook:
        return Outlook()
