"""Describe the limits of a queue, as `discover` puts them into a policy."""

from collections import Counter
from dataclasses import dataclass, field

from .resources import CPUS, GPUS, MEMORY, Limit, NodeSize, Resource, smallest


@dataclass
class QueueLimits:
    """These are the limits that apply to the jobs of one of ReFrame's partitions."""

    notes: list[str] = field(default_factory=list)
    limits: dict[Resource, Limit] = field(default_factory=dict)
    smallest_node: NodeSize = field(default_factory=NodeSize)

    def add(self, limit: Limit) -> None:
        """Keep the lowest limit on each resource. Only for GPUs is 0 a limit."""
        known = self.limits.get(limit.resource)
        if (limit.amount or limit.resource is GPUS) and (not known or limit.amount < known.amount):
            self.limits[limit.resource] = limit

    def add_nodes(self, sizes: Counter[NodeSize]) -> None:
        self.smallest_node = smallest(sizes)
        for resource in (CPUS, MEMORY, GPUS):
            if amounts := [has for node in sizes if (has := getattr(node, resource)) is not None]:
                self.add(Limit(resource, max(amounts), 'the largest node'))
        listed = '; '.join(f'{count} with {node}' for node, count in sizes.most_common(8))
        note = f'Nodes: {listed or "none that access allows"}{"; ..." if len(sizes) > 8 else ""}.'
        if len(sizes) > 1:
            note += ' They differ, so a request within every limit may still fit none.'
        self.notes.append(note)


def widest(queues: list[QueueLimits]) -> QueueLimits:
    """Give the limits of a job that may go to any of several queues."""
    shared = (name for name in queues[0].limits if all(name in queue.limits for queue in queues))
    limits = {
        name: max((queue.limits[name] for queue in queues), key=lambda limit: limit.amount)
        for name in shared
    }
    notes = dict.fromkeys(note for queue in queues for note in queue.notes)
    return QueueLimits(list(notes), limits, smallest(queue.smallest_node for queue in queues))
