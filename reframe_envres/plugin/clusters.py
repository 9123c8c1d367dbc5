"""Resolve a job against the cluster that its rules name."""

from collections.abc import Iterator
from itertools import islice

from reframe.core.runtime import runtime
from reframe.utility.typecheck import Duration

from ..history.what_if import WhatIf
from ..model.findings import Finding
from ..model.forecast import Forecast
from ..model.job import Choice, Job
from ..model.layers import Layer
from ..model.layout import OwnAttributes, Shape
from ..model.resolution import Resolution
from ..model.resources import NodeSize
from ..policy.rules import Policy
from ..resolve import lay_out, resolve
from ..resolve.forecast import describe_violation
from ..schedulers import scheduler_named
from ..schedulers.cluster import Cluster, UnknownCluster
from ..schedulers.live import Rechecked
from .backends import JobBackend, bindings_of, on_partition
from .session import Session

_MOST_TRIED = 12  # For a job that cannot run, we try this many other partitions.


def resolve_on_cluster(
    session: Session, policy: Policy, job: Job, backend: JobBackend, submits: bool = False
) -> Resolution:
    cluster, reader = (
        _cluster_for(session, policy, job, submits),
        scheduler_named(job.scheduler).clusters,
    )
    read_cluster = session.clusters.of(reader).read if submits and reader else None
    resolution = resolve(job, policy, backend, cluster, read_cluster)
    if not cluster or not any(found.code == 'cannot-run' for found in resolution.findings):
        return resolution
    other = next(_partitions_that_take(job, policy, backend, cluster), None)

    def with_hint(found: Finding) -> Finding:
        if not other or found.code != 'cannot-run':
            return found
        return found._replace(message=f'{found.message} {other} would take it.')

    return resolution._replace(findings=tuple(map(with_hint, resolution.findings)))


def lay_out_on_cluster(
    session: Session,
    job: Job,
    backend: JobBackend,
    own: OwnAttributes,
    policy: Policy | None = None,
    choice: Choice | None = None,
) -> Shape | None:
    policy = policy or session.policy
    cluster = _cluster_for(session, policy, job, submits=False)
    return lay_out(job, policy, backend, cluster, own, choice)


def what_if_of(session: Session, job: Job, backend: JobBackend) -> WhatIf:
    def resolve_again(job: Job, policy: Policy) -> Resolution:
        return resolve(job, policy, backend, _cluster_for(session, policy, job, submits=False))

    return WhatIf(job, session.policy.without_advice(), resolve_again)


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
    return job._replace(enforcement=session.lessons.enforcing.get(job.scope.partition, shown))


def _cluster_for(session: Session, policy: Policy, job: Job, submits: bool) -> Cluster | None:
    """Give the cluster of the job's rules. Before a submission, it checks its refusals again."""
    source, reader = policy.settings_for(job.scope).cluster, scheduler_named(job.scheduler).clusters
    if not source or not reader:
        return None
    live = session.clusters.of(reader)
    if isinstance(source, str):
        if why := session.command.out_of_reach.get(job.scope.partition):
            return UnknownCluster(why)
        known, path = live.read(), ''
    elif stored := source.clusters.get(reader.kind):
        known, path = stored, source.path
    else:
        return UnknownCluster(f'the snapshot {source.path} has no {reader.kind} cluster.')
    return Rechecked(known, live, path) if submits else known


def _partitions_that_take(
    job: Job, policy: Policy, backend: JobBackend, cluster: Cluster
) -> Iterator[str]:
    scope = job.scope
    others = (
        partition
        for partition in runtime().system.partitions
        if type(partition.scheduler) is type(backend.reframe_job.scheduler)
        and tuple(partition.access) != job.access
        and (not scope.environ or partition.environment(scope.environ))
    )
    own = tuple(binding for binding in job.bindings if binding.layer is not Layer.ENVIRONMENT)
    for partition in islice(others, _MOST_TRIED):
        time_limit = job.time_limit if job.states_time else partition.time_limit
        environ = bindings_of(partition.environment(scope.environ)) if scope.environ else ()
        moved = on_partition(job, partition)._replace(
            access=tuple(partition.access),
            bindings=environ + own,
            time_limit=time_limit and float(Duration(time_limit)),
        )
        tried = resolve(moved, policy, backend, cluster)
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
