"""Count the node-hours and GPU-hours that the jobs of some records have taken."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence

from ...history.record import Record, RecordedJob
from ...history.verdicts import total_of
from ...model.as_json import Json


def hours(records: Sequence[Record]) -> Json:
    submitted = [[job for job in x['jobs'] if job['times']['submitted']] for x in records]
    jobs = [job for own in submitted for job in own]
    by_run = [
        {'run': record['run']['started'], **_sum(own)}
        for record, own in zip(records, submitted, strict=True)
    ]
    return {
        **_sum(jobs),
        'not_measured': sum(job['elapsed'] is None for job in jobs),
        'by_partition': _by(jobs, lambda job: job['partition']),
        'by_test': _by(jobs, lambda job: job['test'].partition(' ')[0]),  # Parameters follow that.
        'by_run': by_run,
    }


def _by(jobs: list[RecordedJob], name_of: Callable[[RecordedJob], str]) -> list[Json]:
    named = defaultdict(list)
    for job in jobs:
        named[name_of(job)].append(job)
    sums = ({'name': name, **_sum(own)} for name, own in named.items())
    return sorted(sums, key=lambda one: (-one['node_hours'], one['name']))


def _sum(jobs: list[RecordedJob]) -> Json:
    each = [(_node_hours(job), _gpus_per_node(job)) for job in jobs]
    return {
        'jobs': len(jobs),
        'node_hours': round(sum(own for own, _ in each), 6),
        'gpu_hours': round(sum(own * gpus for own, gpus in each), 6),
    }


def _node_hours(job: RecordedJob) -> float:
    """A node counts whole, even if the job has shared it. An array's parts have their own times."""
    elapsed, parts = job['elapsed'] or 0, job['parts']
    if len(parts) < 2:
        nodes = len(set(job['nodes'])) or total_of(job, 'nodes') or job['request']['nodes']
        return max(1, nodes) * elapsed / 3600
    seconds = (
        min(elapsed, max(0, x['ended'] - x['started'])) if x['started'] and x['ended'] else elapsed
        for x in parts
    )
    return sum(len(set(x['nodes'])) * own for x, own in zip(parts, seconds, strict=True)) / 3600


def _gpus_per_node(job: RecordedJob) -> float:
    """On PBS, a job's size counts its chunks as nodes, and several may share a host."""
    gpus, nodes = total_of(job, 'gpus'), total_of(job, 'nodes')
    if gpus is None or gpus == math.inf:
        asked = job['request']['gpus_per_node']
        return asked if isinstance(asked, int | float) else 0
    hosts = len(set(job['nodes'])) if len(job['parts']) < 2 else 0
    return gpus / (hosts or nodes or 1)
