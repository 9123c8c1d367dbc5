"""A scheduler has up to three parts. The manual's page on the architecture explains them."""

from collections.abc import Callable
from typing import NamedTuple

from .cluster import ClusterReader
from .commands import Commands
from .control import JobControl
from .dialect import Dialect, Syntax


class Scheduler(NamedTuple):
    """A part that a scheduler lacks is None."""

    name: str
    dialect: Dialect  # This reads and writes the text of a header.
    control: Callable[[Commands], JobControl] | None = None  # This asks about submitted jobs.
    clusters: ClusterReader | None = None  # This reads the nodes, the queues and their limits.
    title: str = 'The scheduler'  # This begins a sentence about a job that it has killed.

    @property
    def syntax(self) -> Syntax:
        return self.dialect.syntax

    @property
    def cluster_kind(self) -> str:
        """Name the scheduler's section of a snapshot. It is the subject of some findings too."""
        return self.clusters.kind if self.clusters else ''
