"""Resolve a job against the cluster that its rules name."""

import copy
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any

from reframe.core.runtime import runtime

from ..history.ranges import RangeFinder, Resizing
from ..history.what_if import WhatIf
from ..model.findings import Finding
from ..model.forecast import NodeSize
from ..model.job import Job
from ..model.layers import Layer
from ..model.resolution import Resolution
from ..policy.rules import Policy
from ..resolve.forecast import describe
from ..schedulers import scheduler_named
from ..schedulers.cluster import Cluster, UnknownCluster
from . import patches
from .backends import bindings_of, on_partition, resolve_job
from .jobs import TestJob
from .session import Session

Emit = Callable[[Any], list[str]]

_MOST_TRIED = 12  # of the other partitions


def resolve_on_cluster(
    session: Session, policy: Policy, spec: Job, job: Any, emit: Emit, submits: bool = False
) -> Resolution:
    cluster = _cluster_for(session, policy, spec, submits)
    untouched = copy.copy(job) if cluster else None
    kind = scheduler_named(spec.scheduler).cluster_kind
    read_cluster = partial(session.clusters.read, kind) if submits and kind else None
    resolution = resolve_job(spec, policy, job, emit, cluster, read_cluster)
    if not cluster or not any(found.code == 'cannot-run' for found in resolution.findings):
        return resolution
    other = next(_partitions_that_take(spec, policy, untouched, emit, cluster), None)

    def with_hint(found: Finding) -> Finding:
        applies = other and found.code == 'cannot-run'
        return (
            found._replace(message=f'{found.message} {other} would take it.') if applies else found
        )

    return resolution._replace(findings=tuple(map(with_hint, resolution.findings)))


def what_if_of(session: Session, spec: Job, job: Any, emit: Emit) -> WhatIf:
    """Before `job` is resolved, which changes it."""
    untouched = copy.copy(job)

    def resolve(spec: Job, policy: Policy) -> Resolution:
        cluster = _cluster_for(session, policy, spec, submits=False)
        return resolve_job(spec, policy, copy.copy(untouched), emit, cluster)

    return WhatIf(spec, session.policy, resolve)


def resizing_of(session: Session, ended: TestJob) -> Resizing | None:
    """Also with no `cluster` in the policy, as the scheduler's limits hold all the same."""
    scheduler, trials = scheduler_named(ended.spec.scheduler), ended.trials
    assert session.follower
    client = session.follower.client(scheduler.name)

    def refusal(resolution: Resolution) -> str:
        if not (scheduler.cluster_kind and client and resolution.allocation.can_query):
            return ''
        cluster = session.clusters.read(scheduler.cluster_kind, client)
        proof = cluster.forecast(resolution.directives, ended.spec, NodeSize()).proof
        return f'cannot-run: {describe(proof, resolution.directives, scheduler)}' if proof else ''

    if not trials:
        return None
    # It has run, so a refusal of the job itself would be our mistake.
    judge = (lambda _: '') if refusal(ended.resolution) else refusal
    return RangeFinder(trials, ended.resolution, judge, session.resizing_bounds).resizing()


def _cluster_for(session: Session, policy: Policy, spec: Job, submits: bool) -> Cluster | None:
    source = policy.settings_for(spec.scope).cluster
    kind = scheduler_named(spec.scheduler).cluster_kind
    if not source or not kind:
        return None
    if isinstance(source, str):
        known, path = session.clusters.read(kind), ''
    elif stored := source.clusters.get(kind):
        known, path = stored, source.path
    else:
        return UnknownCluster(f'the snapshot {source.path} has no {kind} cluster.')
    if not submits:
        return known
    from ..schedulers.live import Rechecked

    return Rechecked(known, session.clusters, kind, path)


def _partitions_that_take(
    spec: Job, policy: Policy, job: Any, emit: Emit, cluster: Cluster
) -> Iterator[str]:
    scope = spec.scope
    others = (
        partition
        for partition in runtime().system.partitions
        if type(partition.scheduler) is type(job.scheduler)
        and tuple(partition.access) != spec.access
        and (not scope.environ or partition.environment(scope.environ))
    )
    own = tuple(binding for binding in spec.bindings if binding.layer is not Layer.ENVIRONMENT)
    for partition in islice(others, _MOST_TRIED):
        there = copy.copy(job)
        patches.write(there, patches.ACCESS, list(partition.access))
        there.time_limit = spec.time_limit if spec.states_time else partition.time_limit
        environ = bindings_of(partition.environment(scope.environ)) if scope.environ else ()
        moved = on_partition(spec, partition)._replace(
            access=tuple(partition.access),
            bindings=environ + own,
            time_limit=there.time_limit,
        )
        tried = resolve_job(moved, policy, there, emit, cluster)
        is_sure = tried.forecast and tried.forecast.bounds and not tried.forecast.violations
        if is_sure and not any(found.refuses for found in tried.findings):
            yield partition.fullname


def explain_refusal(session: Session, job: TestJob) -> str:
    """Why the scheduler has refused a job, if the cluster shows it."""
    scheduler, directives = scheduler_named(job.spec.scheduler), job.resolution.directives
    if not scheduler.cluster_kind or not session.follower:
        return ''
    client = session.follower.client(scheduler.name)
    if not client:
        return ''
    from ..schedulers.live import Rechecked

    kind = scheduler.cluster_kind
    cluster = Rechecked(session.clusters.read(kind, client), session.clusters, kind)
    forecast = cluster.forecast(directives, job.spec, NodeSize())
    if forecast.proof:
        return describe(forecast.proof, directives, scheduler)
    return forecast.delay and f'{forecast.delay}.'
