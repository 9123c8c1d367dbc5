"""Say how the releases of Slurm that we have run jobs on differ from each other."""

from collections.abc import Sequence
from typing import NamedTuple


class Behaviour(NamedTuple):
    """Each default is what refuses the fewest jobs, and leaves the widest range to the others."""

    # A node gets the CPUs of --mincpus. If this is false, it only has to have them. None is either.
    holds_min_cpus: bool | None = None
    # Each node needs room for --ntasks-per-node, even if the job has fewer tasks for it.
    needs_full_nodes: bool = False
    # Such a node also gets the CPUs and GPUs of the tasks that it doesn't have.
    fills_nodes: bool = False
    # Any job may get more nodes than it has tasks, so that it finds its --gpus. 24.05 does that.
    adds_nodes_for_gpus: bool = True
    # A job with no --nodes needs a task for each of the partition's MinNodes.
    min_nodes_need_tasks: bool = False
    # A job with no --nodes may have no more tasks than the partition's MaxNodes.
    max_nodes_limits_tasks: bool = False
    # An account in AllowAccounts takes in those below it.
    allows_sub_accounts: bool = True


_IN_ALL_SEEN = Behaviour(needs_full_nodes=True, adds_nodes_for_gpus=False)
_26_05 = _IN_ALL_SEEN._replace(holds_min_cpus=False, fills_nodes=True, min_nodes_need_tasks=True)
# These things change within a series too, so the last number counts.
_SEEN: dict[tuple[int, ...], Behaviour] = {
    (22, 5, 8): _IN_ALL_SEEN._replace(
        holds_min_cpus=True, fills_nodes=True, allows_sub_accounts=False
    ),
    (24, 11, 5): _IN_ALL_SEEN._replace(holds_min_cpus=False),
    (26, 5, 3): _26_05._replace(max_nodes_limits_tasks=True),
    (26, 5, 5): _26_05,
}
# Above MaxMemPerCPU, a release adds CPUs to the node or else to each task, so we try both.
_UNSEEN = (Behaviour(), Behaviour(holds_min_cpus=False))


def behaviours_of(release: Sequence[int]) -> tuple[Behaviour, ...]:
    """Give the ways in which it may behave. Only what holds in all of them is proof."""
    seen = _SEEN.get(tuple(release))
    return (seen,) if seen else _UNSEEN
