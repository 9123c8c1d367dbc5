"""Tell a dialect which nodes a job may get, for the amounts that depend on them."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..model.job import Job
from ..model.relative import EligibleNodes, NodeType
from ..model.resolution import Directive
from ..model.resources import CPUS, GPUS, MEMORY, Limit, NodeSize, Topology
from .cluster import Cluster

_BY_REFRAME: dict[str, str] = {
    CPUS: "the partition's processor",
    GPUS: "the partition's devices",
    MEMORY: 'this machine',
}


class NodeLookup(NamedTuple):
    """This asks the policy, the cluster and ReFrame's configuration about one job's nodes."""

    job: Job
    stated: NodeSize  # A rule's `node` gives this.
    limits: tuple[Limit, ...]  # These are the policy's.
    cluster: Cluster | None
    read_cluster: Callable[[], Cluster] | None = None
    takes_caps: bool = True
    topology: Topology = Topology()  # A rule's `node` gives this too.

    def eligible(
        self, directives: Sequence[Directive], part: int, by_reframe: NodeType
    ) -> EligibleNodes:
        """Find the nodes of a component or a chunk. `by_reframe` counts if no cluster tells."""
        found, why = None, ''
        if self.cluster:
            found = self.cluster.eligible_nodes(directives, self.job, self.stated, part)
            why = 'the scheduler has no figure for that.'
            if not found:
                why = self.cluster.why_no_nodes(directives, self.job, part)
        types, sources, limits, _ = found or EligibleNodes((by_reframe,), _BY_REFRAME)
        if not self.takes_caps:
            limits = tuple(limit for limit in limits if limit.only_proportional)
        stated = [name for name, has in self.stated._asdict().items() if has is not None]
        sources = {**sources, **dict.fromkeys(stated, "the policy's node")}
        limits += tuple(x._replace(set_by=f'the limit ({x.set_by})') for x in self.limits)
        types = tuple(x._replace(topology=self._topology(x, is_told=bool(found))) for x in types)
        return EligibleNodes(types, sources, limits, why)

    def _topology(self, node: NodeType, is_told: bool) -> Topology:
        """A rule comes first, then the cluster, and then ReFrame's configuration."""
        cpus = node.size.cpus or 0
        found = self.topology._replace(cpus=node.size.cpus)
        for source in (node.topology, self.job.topology):
            # A scheduler may count cores as its CPUs, where ReFrame counts their threads. It may
            # also keep some of those cores back.
            cores = (source.cpus or 0) // (source.threads_per_core or math.inf)
            counts_cores = cpus == cores or (
                is_told and source is not node.topology and cpus < cores
            )
            found = found.filled_from(
                source._replace(threads_per_core=1) if counts_cores else source
            )
        # A cluster that tells nothing of threads hands each CPU out by itself.
        return found.filled_from(Topology(threads_per_core=1)) if is_told else found

    def default_placement(self, directives: Sequence[Directive]) -> str | None:
        """Give the placement of the job's queue. It is None if we have asked and cannot tell."""
        known = self.cluster or (self.read_cluster and self.read_cluster())
        return known.default_placement(directives) if known else ''

    def widest_range(self, directives: Sequence[Directive]) -> float:
        """Give the highest top that a range of nodes may have.

        Slurm never starts a job whose range ends above the partition's MaxNodes.
        """
        if self.cluster or not self.read_cluster:
            return self.cluster.widest_safe_range if self.cluster else math.inf
        live = self.read_cluster()
        bounds = live.forecast(directives, self.job, NodeSize()).bounds
        return min((live.widest_safe_range, *(part.most.nodes - 1 for part in bounds)))
