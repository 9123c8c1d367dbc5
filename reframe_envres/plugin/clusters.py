"""Resolve a job against the cluster that its rules name."""

import copy
from collections.abc import Iterator
from itertools import islice
from typing import Any

from reframe.core.runtime import runtime

from ..history.what_if import WhatIf
from ..model.findings import Finding
from ..model.forecast import Forecast
from ..model.job import Job
from ..model.layers import Layer
from ..model.layout import OwnAttributes, Shape
from ..model.resolution import Resolution
from ..model.resources import NodeSize
from ..policy.rules import Policy
from ..resolve import lay_out
from ..resolve.forecast import describe_violation
from ..schedulers import scheduler_named
from ..schedulers.cluster import Cluster, UnknownCluster
from ..schedulers.live import Rechecked
from . import patches
from .backends import Emit, backend_for, bindings_of, on_partition, resolve_job
from .session import Session

_MOST_TRIED = 12  # For a job that cannot run, we try this many other partitions.


def resolve_on_cluster(
    session: Session, policy: Policy, job: Job, reframe_job: Any, emit: Emit, submits: bool = False
) -> Resolution:
    cluster, reader = (
        _cluster_for(session, policy, job, submits),
        scheduler_named(job.scheduler).clusters,
    )
    untouched = copy.copy(reframe_job) if cluster else None
    read_cluster = session.clusters.of(reader).read if submits and reader else None
    resolution = resolve_job(job, policy, reframe_job, emit, cluster, read_cluster)
    if not cluster or not any(found.code == 'cannot-run' for found in resolution.findings):
        return resolution
    other = next(_partitions_that_take(job, policy, untouched, emit, cluster), None)

    def with_hint(found: Finding) -> Finding:
        if not other or found.code != 'cannot-run':
            return found
        return found._replace(message=f'{found.message} {other} would take it.')

    return resolution._replace(findings=tuple(map(with_hint, resolution.findings)))


def lay_out_on_cluster(
    session: Session, policy: Policy, job: Job, reframe_job: Any, own: OwnAttributes
) -> Shape | None:
    trial, cluster = copy.copy(reframe_job), _cluster_for(session, policy, job, submits=False)
    return lay_out(
        job, policy, backend_for(job, trial, trial.scheduler.emit_preamble), cluster, own
    )


def what_if_of(session: Session, job: Job, reframe_job: Any, emit: Emit) -> WhatIf:
    """Call this before `reframe_job` is resolved, because that changes it."""
    untouched = copy.copy(reframe_job)

    def resolve(job: Job, policy: Policy) -> Resolution:
        cluster = _cluster_for(session, policy, job, submits=False)
        return resolve_job(job, policy, copy.copy(untouched), emit, cluster)

    return WhatIf(job, session.policy.without_advice(), resolve)


def with_enforcement(session: Session, policy: Policy, job: Job, submits: bool = False) -> Job:
    """Under memory_oversubscription, note if we can see the scheduler kill at the reservation."""
    reader = scheduler_named(job.scheduler).clusters
    if not policy.settings_for(job.scope).oversubscription:
        return job
    if submits and reader:  # A snapshot may be older than the setting.
        cluster: Cluster | None = session.clusters.of(reader).read()
    else:
        cluster = _cluster_for(session, policy, job, submits=False)
    shown = cluster.enforcement if cluster else None
    return job._replace(enforcement=session.enforcing.get(job.scope.partition, shown))


def _cluster_for(session: Session, policy: Policy, job: Job, submits: bool) -> Cluster | None:
    """Give the cluster of the job's rules. Before a submission, it checks its refusals again."""
    source, reader = policy.settings_for(job.scope).cluster, scheduler_named(job.scheduler).clusters
    if not source or not reader:
        return None
    live = session.clusters.of(reader)
    if isinstance(source, str):
        if why := session.out_of_reach.get(job.scope.partition):
            return UnknownCluster(why)
        known, path = live.read(), ''
    elif stored := source.clusters.get(reader.kind):
        known, path = stored, source.path
    else:
        return UnknownCluster(f'the snapshot {source.path} has no {reader.kind} cluster.')
    return Rechecked(known, live, path) if submits else known


def _partitions_that_take(
    job: Job, policy: Policy, reframe_job: Any, emit: Emit, cluster: Cluster
) -> Iterator[str]:
    scope = job.scope
    others = (
        partition
        for partition in runtime().system.partitions
        if type(partition.scheduler) is type(reframe_job.scheduler)
        and tuple(partition.access) != job.access
        and (not scope.environ or partition.environment(scope.environ))
    )
    own = tuple(binding for binding in job.bindings if binding.layer is not Layer.ENVIRONMENT)
    for partition in islice(others, _MOST_TRIED):
        there = copy.copy(reframe_job)
        patches.write(there, patches.ACCESS, list(partition.access))
        there.time_limit = job.time_limit if job.states_time else partition.time_limit
        environ = bindings_of(partition.environment(scope.environ)) if scope.environ else ()
        moved = on_partition(job, partition)._replace(
            access=tuple(partition.access), bindings=environ + own, time_limit=there.time_limit
        )
        tried = resolve_job(moved, policy, there, emit, cluster)
        is_sure = tried.forecast and tried.forecast.bounds and not tried.forecast.violations
        if is_sure and not tried.refuses:
            yield partition.fullname


def forecast_for_a_wait(session: Session, resolution: Resolution, oldest: float) -> Forecast:
    """Judge a job by a reading of that moment or later. Only a new one may call it closed."""
    job, reader = resolution.job, scheduler_named(resolution.job.scheduler).clusters
    assert reader
    live = session.clusters.of(reader)
    return Rechecked(live.read_since(oldest), live).forecast(resolution.directives, job, NodeSize())


def explain_refusal(session: Session, resolution: Resolution) -> str:
    """Say why the scheduler has refused a job, if the cluster shows that."""
    job, directives = resolution.job, resolution.directives
    scheduler = scheduler_named(job.scheduler)
    if not scheduler.clusters or not scheduler.control:
        return ''
    live = session.clusters.of(scheduler.clusters)
    forecast = Rechecked(live.read(), live).forecast(directives, job, NodeSize())
    if forecast.proof:
        return describe_violation(forecast.proof, directives, scheduler.syntax)
    return forecast.delay and f'{forecast.delay}.'
