"""The limits of a queue, as `discover` puts them into a policy."""

from collections import Counter
from dataclasses import dataclass, field

from .forecast import NodeSize, smallest


@dataclass(frozen=True)
class Bound:
    amount: int
    reason: str


@dataclass
class QueueLimits:
    """Of one of ReFrame's partitions."""

    notes: list[str] = field(default_factory=list)
    limits: dict[str, Bound] = field(default_factory=dict)
    smallest_node: NodeSize = field(default_factory=NodeSize)

    def bound(self, limit: str, amount: float | None, reason: str) -> None:
        """The lowest bound is the limit. None is no bound, and so is 0 but for GPUs."""
        if amount is None or (amount == 0 and limit != 'gpus_per_node'):
            return
        if limit not in self.limits or amount < self.limits[limit].amount:
            self.limits[limit] = Bound(int(amount), reason)

    def bound_by_nodes(self, kinds: Counter[NodeSize]) -> None:
        self.smallest_node = smallest(kinds)
        for limit, name in (
            ('cpus_per_node', 'cpus'),
            ('memory_per_node', 'memory'),
            ('gpus_per_node', 'gpus'),
        ):
            amounts = [amount for node in kinds if (amount := getattr(node, name)) is not None]
            self.bound(limit, max(amounts, default=None), 'the largest node')
        listed = '; '.join(f'{count} with {node}' for node, count in kinds.most_common(8))
        note = f'Nodes: {listed or "none that access allows"}{"; ..." if len(kinds) > 8 else ""}.'
        if len(kinds) > 1:
            note += ' They differ, so a request within every limit may still fit none.'
        self.notes.append(note)


def widest(surveys: list[QueueLimits]) -> QueueLimits:
    """For a job that may go to any of several queues."""
    shared = (
        name for name in surveys[0].limits if all(name in survey.limits for survey in surveys)
    )
    limits = {
        name: max((s.limits[name] for s in surveys), key=lambda bound: bound.amount)
        for name in shared
    }
    notes = dict.fromkeys(note for survey in surveys for note in survey.notes)
    return QueueLimits(list(notes), limits, smallest(survey.smallest_node for survey in surveys))
