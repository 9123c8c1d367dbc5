"""Keep a job from taking more nodes than its pool's whole cap pays for."""

import copy
import math
from bisect import bisect_left
from collections.abc import Callable

from ..model.allocation import Amounts, Measurement, Share, describe_amounts
from ..model.findings import Finding, Findings
from ..model.job import Job
from ..policy.pools import exceeded, owner
from ..schedulers.base import Scheduler
from ..schedulers.header import Header


def may_exceed(measured: Measurement, share: Share) -> bool:
    """By the scheduler's choice of nodes."""
    least, most = measured.least, measured.most
    is_open = least.nodes < most.nodes
    return is_open and bool(exceeded(most, share.cap)) and not exceeded(least, share.cap)


def bound(
    header: Header,
    measure: Callable[[Header], Measurement],
    measured: Measurement,
    share: Share,
    widest: Callable[[], float],
    scheduler: Scheduler,
    findings: Findings,
) -> None:
    """`widest` gives the highest top of a range of nodes with which the job still runs."""
    least, most = measured.least, measured.most
    over = [name for name in exceeded(most, share.cap) if getattr(most, name) < math.inf]
    if not over:
        return

    def is_over(nodes: int) -> bool:
        trial = copy.deepcopy(header)
        is_bounded = scheduler.bound_nodes(trial, nodes)
        return not is_bounded or any(
            name in over for name in exceeded(measure(trial).most, share.cap)
        )

    counts = range(int(least.nodes // least.jobs), int(most.nodes // most.jobs))
    fitting = counts[: bisect_left(counts, True, key=is_over)]
    if not fitting or fitting[-1] > widest():
        return
    allows = f'{owner(share)} allows {_caps(share, over)}'
    scheduler.bound_nodes(header, fitting[-1], f'bounded, as {allows}')
    findings.warn(
        'nodes-bounded',
        share.name,
        f'the scheduler could spread it over {counts.stop} nodes, but {allows}, so it gets at most '
        f'{fitting[-1]}. Set num_tasks_per_node in the test to choose its nodes.',
    )


def fewer_tasks(job: Job, least: Amounts, share: Share) -> int | None:
    """For a flexible test that has found more nodes than the cap allows."""
    if job.fewest_tasks is None or not job.num_tasks or not exceeded(least, share.cap):
        return None
    per_node = job.num_tasks_per_node or 1
    parts = (cap / has for has, cap in zip(least, share.cap, strict=True) if has > cap)
    tasks = int(job.num_tasks // per_node * min(parts) + 1e-9) * per_node
    return tasks if max(job.fewest_tasks, per_node) <= tasks < job.num_tasks else None


def told_of_fewer(job: Job, tasks: int, share: Share, findings: Findings) -> tuple[Finding, ...]:
    findings.warn(
        'nodes-bounded',
        share.name,
        f'the flexible test could have {job.num_tasks} tasks, and gets {tasks}, as {owner(share)} '
        f'allows {_caps(share, share.bounded)}.',
    )
    return tuple(findings)


def _caps(share: Share, names: list[str]) -> str:
    return describe_amounts((name, getattr(share.cap, name)) for name in names)
