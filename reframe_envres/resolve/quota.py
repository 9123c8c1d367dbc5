"""Fit a job to its quota, and work out what it counts as there."""

import copy
import math
from bisect import bisect_left

from ..model.allocation import Allocation, Charge, Share
from ..model.findings import Findings
from ..model.job import Request
from ..model.resolution import Resolution
from ..model.resources import RESOURCES, Amounts, describe_amount, describe_amounts
from ..policy.pools import exceeded, owner
from ..schedulers.header import Header
from .context import Context


def fewer_tasks(resolution: Resolution, findings: Findings) -> int | None:
    """Give a smaller size for a flexible test that has found more nodes than its cap allows."""
    job, least = resolution.job, resolution.allocation.least
    if job.fewest_tasks is None or not job.num_tasks or not resolution.charge:
        return None
    share, per_node = resolution.charge.share, job.num_tasks_per_node or 1
    parts = (cap / has for has, cap in zip(least, share.cap, strict=True) if has > cap)
    tasks = int(job.num_tasks // per_node * min(parts, default=0) + 1e-9) * per_node
    if not max(job.fewest_tasks, per_node) <= tasks < job.num_tasks:
        return None
    findings.warn(
        'nodes-bounded',
        share.name,
        f'the flexible test could have {job.num_tasks} tasks, and gets {tasks}, because '
        f'{owner(share)} allows {_caps(share, share.bounded)}.',
    )
    return tasks


def limit_nodes(
    context: Context, header: Header, request: Request, allocation: Allocation, share: Share
) -> bool:
    """Keep the scheduler from choosing so many nodes that the job is over its pool's whole cap.

    Return True if the header has changed.
    """
    least, most = allocation.least, allocation.most
    if least.nodes >= most.nodes or exceeded(least, share.cap):
        return False
    over = [name for name in exceeded(most, share.cap) if getattr(most, name) < math.inf]

    def is_over(nodes: int) -> bool:
        trial = copy.deepcopy(header)
        if not context.dialect.limit_nodes(trial, nodes):
            return True
        return any(
            name in over for name in exceeded(context.allocation(trial, request).most, share.cap)
        )

    counts = range(int(least.nodes // least.jobs), int(most.nodes // most.jobs))
    fitting = counts[: bisect_left(counts, True, key=is_over)] if over else ()
    if not fitting or fitting[-1] > context.nodes.widest_range(header.directives()):
        return False
    allows = f'{owner(share)} allows {_caps(share, over)}'
    context.dialect.limit_nodes(header, fitting[-1], f'bounded, because {allows}')
    context.findings.warn(
        'nodes-bounded',
        share.name,
        f'the scheduler could spread it over {counts.stop} nodes, but {allows}, so it gets at most '
        f'{fitting[-1]}. Set num_tasks_per_node in the test to choose its nodes.',
    )
    return True


def charge(share: Share, allocation: Allocation, findings: Findings) -> Charge:
    """A job whose size is a range counts as its maximum, but never as more than the whole quota."""
    amounts = []
    for name, least, most, cap in zip(
        RESOURCES, allocation.least, allocation.most, share.cap, strict=True
    ):
        if least > cap:
            findings.add(
                'never-fits',
                share.name,
                f'it needs {describe_amount(name, least)}, but {owner(share)} never allows more '
                f'than {describe_amount(name, cap)}. Lower the request, or raise the quota.',
            )
        amounts.append(least if min(most, cap) == math.inf else min(most, cap))
    if 'memory' in share.bounded and not allocation.most.memory:
        findings.add(
            'unstated-memory',
            'memory',
            f'it asks for no memory, which {owner(share)} then counts as none. '
            'Give the policy a default, such as defaults: {memory: {size: 2Gi}}.',
        )
    return Charge(share, Amounts(*amounts))


def _caps(share: Share, names: list[str]) -> str:
    return describe_amounts((name, getattr(share.cap, name)) for name in names)
