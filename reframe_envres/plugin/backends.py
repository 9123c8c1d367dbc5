"""From ReFrame's objects to a plain job, and through ReFrame's backend to its resolution."""

import os
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

from reframe.core.backends import getlauncher
from reframe.core.runtime import runtime

from ..model.forecast import NodeSize
from ..model.job import GPU_COUNT, GPU_RESOURCE, Job, Request
from ..model.layers import Binding, Layer
from ..model.resolution import Resolution
from ..model.secrets import exports
from ..model.selectors import Scope, TestName, without_generated
from ..model.templates import LINE_END
from ..model.units import MIB
from ..policy.rules import Policy
from ..resolve import resolve
from ..schedulers import scheduler_named
from ..schedulers.base import Scheduler
from ..schedulers.cluster import Cluster
from . import patches
from .command_line import scheduler_options


def scheduler_of(backend: Any) -> Scheduler:
    # The nearest of ReFrame's own classes decides: SGE, LSF and OAR derive from PBS's.
    stock = next(cls for cls in type(backend).__mro__ if cls.__module__.startswith('reframe.'))
    scheduler = scheduler_named(stock.__name__.removesuffix('JobScheduler').lower())
    # A subclass with another prefix only borrows the code, for another scheduler.
    prefix = patches.read(backend, patches.PREFIX) or ''
    is_own = prefix == (scheduler.prefix or scheduler.unread_prefix)
    return scheduler if is_own else scheduler_named('')


def job_spec(job: Any, partition: Any = None) -> Job:
    """Less what only its test and its environment can tell."""
    spec = _of_backend(job.scheduler)._replace(
        access=tuple(job.sched_access),
        options=tuple(job.options),
        cli_options=scheduler_options(job.cli_options),
        stagedir=job.workdir,
        num_tasks=job.num_tasks,
        num_tasks_per_node=job.num_tasks_per_node,
        num_cpus_per_task=job.num_cpus_per_task,
        exclusive=job.exclusive_access,
        time_limit=job.time_limit,
    )
    if spec.scheduler == 'local' and isinstance(job.launcher, getlauncher('srunalloc')):
        words = scheduler_options((*job.launcher.command(job)[1:], *job.launcher.options))
        spec = spec._replace(scheduler='srunalloc', launcher_options=words)
    return spec if partition is None else on_partition(spec, partition)


def on_partition(spec: Job, partition: Any) -> Job:
    devices = partition.select_devices('gpu')
    gpus = sum(device.num_devices for device in devices) if devices else None
    node = NodeSize(partition.processor.num_cpus, None, gpus)
    return spec._replace(
        scope=spec.scope._replace(
            partition=partition.fullname, features=frozenset(partition.features)
        ),
        templates=tuple((name, tuple(texts)) for name, texts in partition.resources.items()),
        exporting=_exporting(runtime().site_config),
        node=node.filled_from(_this_machine()) if spec.scheduler == 'local' else node,
    )


@lru_cache(maxsize=1)
def _exporting(config: Any) -> frozenset[str]:
    """An environment's token is a secret also on a partition that has no template for it."""
    return frozenset(
        resource['name']
        for system in patches.read(config, patches.WHOLE_CONFIG)['systems']
        for partition in system['partitions']
        for resource in partition.get('resources', ())
        if any(map(exports, resource.get('options', ())))
    )


@cache
def _this_machine() -> NodeSize:
    memory = os.sysconf('SC_PHYS_PAGES') * os.sysconf('SC_PAGE_SIZE')
    return NodeSize(os.cpu_count(), memory // MIB * MIB, 0)


def name_of(test: Any) -> TestName:
    shown = dict.fromkeys((test.display_name, without_generated(test.display_name)))
    return TestName(type(test).__name__, tuple(shown))


def scope_of(test: Any, partition: Any, environ: Any, phase: str = 'run') -> Scope:
    features, name = frozenset(partition.features), name_of(test)
    return Scope(partition.fullname, environ.name, frozenset(test.tags), phase, features, name)


@lru_cache(maxsize=256)
def _of_backend(backend: Any) -> Job:
    scheduler = scheduler_of(backend)
    is_asked = not scheduler.is_local and bool(backend.get_option('sched_access_in_submit'))
    return Job(
        scheduler=scheduler.name,
        access_in_submit=is_asked and scheduler.reads_directives,
        keeps_access_private=is_asked,
        submit_variables=scheduler.submit_variables(os.environ, backend.get_option),
    )


def bindings_of(environ: Any, test: Any = None) -> tuple[Binding, ...]:
    bindings = [
        Binding(name, values, Layer.ENVIRONMENT) for name, values in environ.resources.items()
    ]
    if test is not None:
        from_attribute = (GPU_RESOURCE, {GPU_COUNT: test.num_gpus_per_node})
        bindings += [
            Binding(name, values, Layer.TEST, implicit=(name, values) == from_attribute)
            for name, values in test.extra_resources.items()
        ]
    return tuple(bindings)


def resolve_job(
    spec: Job,
    policy: Policy,
    job: Any,
    emit: Callable[[Any], list[str]],
    cluster: Cluster | None = None,
    read_cluster: Callable[[], Cluster] | None = None,
) -> Resolution:
    """`emit` is the backend's `emit_preamble`. `job` is left ready for submission."""
    protect = scheduler_named(spec.scheduler).protect

    if any('\n' in option for option in spec.access):  # the backend reads these by itself
        patches.write(job, patches.ACCESS, [option.rstrip(LINE_END) for option in spec.access])

    def backend(request: Request) -> list[str]:
        if request.job is not spec:  # the policy has changed it
            job.num_tasks, job.time_limit = request.job.num_tasks, request.job.time_limit
        options, cli_options = request.options, request.cli_options
        job.options, job.cli_options[:] = [*map(protect, options)], map(protect, cli_options)
        try:
            return emit(job)
        finally:  # as in stock, for hooks and reports that read them
            job.options, job.cli_options[:] = options, spec.cli_options

    resolution = resolve(spec, policy, backend, cluster, read_cluster)
    if spec.access_in_submit:
        patches.write(job, patches.ACCESS, list(resolution.submit_arguments))
    return resolution
