"""A scheduler's nodes, queues and limits, as a value."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from ..model.cluster import NodeSize, Outlook
from ..model.job import JobSpec
from ..model.relative import Room
from ..model.resolution import Directive
from ..model.survey import QueueLimits
from .header import Header


class Cluster(ABC):
    gaps: tuple[str, ...] = ()  # what the scheduler did not tell, and why

    @abstractmethod
    def outlook(self, directives: Sequence[Directive], job: JobSpec, node: NodeSize) -> Outlook:
        """`node` has what a rule says of the nodes, which counts for the allocation only."""

    def room(
        self, directives: Sequence[Directive], job: JobSpec, node: NodeSize, part: int
    ) -> Room | None:
        """The nodes that a component or a chunk may get. Its relative amounts rule out none."""
        return None

    def keep_defaults(self, header: Header, job: JobSpec) -> None:  # noqa: B027
        """Put those of a queue into a directive of our own that would replace them."""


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

    def outlook(self, directives: Sequence[Directive], job: JobSpec, node: NodeSize) -> Outlook:
        return Outlook()
