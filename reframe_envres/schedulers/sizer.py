"""Tell a scheduler which nodes a job may get, for the amounts that depend on them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ..model.allocation import MEMORY
from ..model.cluster import NodeSize
from ..model.job import JobSpec
from ..model.relative import Candidate, Cap, Room, Sum
from ..model.resolution import Directive
from .cluster import Cluster

_BY_REFRAME = {
    'cpus': "the partition's processor",
    'gpus': "the partition's devices",
    'memory': 'this machine',
}


@dataclass
class Sizer:
    job: JobSpec
    stated: NodeSize  # by the policy
    limits: tuple[Cap, ...]
    cluster: Cluster | None
    writes_memory_per_cpu: bool
    most_memory: float = math.inf  # a part of a node grows no further on a retry

    def room(self, directives: Sequence[Directive], part: int, unasked: Candidate) -> Room:
        """Of a component or a chunk. `unasked` is its node where no cluster tells better."""
        room = self.cluster and self.cluster.room(directives, self.job, self.stated, part)
        candidates, sources, caps = room or Room((unasked,), _BY_REFRAME)
        stated = [name for name, has in self.stated._asdict().items() if has is not None]
        sources = {**sources, **dict.fromkeys(stated, "the policy's node")}
        return Room(candidates, sources, caps + self.limits)

    def work_out(self, text: str, kind: str, room: Room, gpu_type: str | None = None) -> Sum:
        found = room.work_out(text, kind, gpu_type)
        if kind == MEMORY:
            self.most_memory = min(self.most_memory, room.work_out('all', kind).amount)
        return found
