"""Tell a scheduler which nodes a job may get, for the amounts that depend on them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..model.allocation import MEMORY
from ..model.forecast import NodeSize
from ..model.job import Job
from ..model.relative import Cap, ComputedAmount, EligibleNodes, NodeType
from ..model.resolution import Directive
from .cluster import Cluster

_BY_REFRAME = {
    'cpus': "the partition's processor",
    'gpus': "the partition's devices",
    'memory': 'this machine',
}


@dataclass
class Sizer:
    job: Job
    stated: NodeSize  # by the policy
    limits: tuple[Cap, ...]
    cluster: Cluster | None
    writes_memory_per_cpu: bool
    # With no cluster in the policy, a run still reads it to keep our own directives harmless.
    read_cluster: Callable[[], Cluster] | None = None
    most_memory: float = math.inf  # a part of a node grows no further on a retry

    def room(self, directives: Sequence[Directive], part: int, unasked: NodeType) -> EligibleNodes:
        """Of a component or a chunk. `unasked` is its node where no cluster tells better."""
        room = self.cluster and self.cluster.room(directives, self.job, self.stated, part)
        why = 'the scheduler has no figure for that.' if room else ''
        if self.cluster and not room:
            why = self.cluster.why_no_nodes(directives, self.job, part)
        candidates, sources, caps, _ = room or EligibleNodes((unasked,), _BY_REFRAME)
        stated = [name for name, has in self.stated._asdict().items() if has is not None]
        sources = {**sources, **dict.fromkeys(stated, "the policy's node")}
        return EligibleNodes(candidates, sources, caps + self.limits, why)

    def default_placement(self, directives: Sequence[Directive]) -> str | None:
        """Give that of the job's queue. It is None if we have asked and cannot tell."""
        known = self.cluster or (self.read_cluster and self.read_cluster())
        return known.default_placement(directives) if known else ''

    def widest_range(self, directives: Sequence[Directive]) -> float:
        """Slurm never starts a job whose range of nodes ends above the partition's MaxNodes."""
        if self.cluster or not self.read_cluster:
            return self.cluster.widest_safe_range if self.cluster else math.inf
        live = self.read_cluster()
        bounds = live.forecast(directives, self.job, NodeSize()).bounds
        return min((live.widest_safe_range, *(part.most.nodes - 1 for part in bounds)))

    def work_out(
        self, text: str, kind: str, room: EligibleNodes, gpu_type: str | None = None
    ) -> ComputedAmount:
        found = room.work_out(text, kind, gpu_type)
        if kind == MEMORY:
            self.most_memory = min(self.most_memory, room.work_out('all', kind).amount)
        return found
