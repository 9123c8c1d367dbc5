"""Turn ReFrame's objects into a plain job, and resolve that through ReFrame's backend."""

import copy
import os
from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from typing import Any

from reframe.core.backends import getlauncher
from reframe.core.runtime import runtime

from ..model.bounds import as_one_word
from ..model.job import GPU_COUNT, GPU_RESOURCE, LOCAL, Job, Request, Templates
from ..model.layers import Binding, Layer
from ..model.resolution import Resolution
from ..model.resources import NodeSize, Topology
from ..model.secrets import exports
from ..model.selectors import Scope, TestName, without_generated
from ..model.templates import LINE_END, TEST_VALUE, texts_in
from ..model.units import MIB
from ..schedulers import scheduler_named
from ..schedulers.base import Scheduler
from ..schedulers.slurm import backend as slurm_backend
from . import patches
from .command_line import bindings_in, replacement_for, scheduler_options
from .session import Session, case_key

SLURM = 'slurm'
_RESIZABLE = ('num_tasks', 'num_tasks_per_node', 'num_cpus_per_task', 'time_limit')
Emit = Callable[[Any], list[str]]  # This is the backend's own `emit_preamble`.


def stock_class_of(kind: type) -> type:
    """Give the nearest of ReFrame's own classes among the bases of a site's."""
    return next(cls for cls in kind.__mro__ if cls.__module__.startswith('reframe.'))


def scheduler_of(backend: Any) -> Scheduler:
    # The nearest of ReFrame's own classes decides, because SGE, LSF and OAR derive from PBS's.
    stock = stock_class_of(type(backend))
    scheduler = scheduler_named(stock.__name__.removesuffix('JobScheduler').lower())
    # A subclass with another prefix only borrows the code, for another scheduler.
    prefix = (
        patches.read(backend, patches.PREFIX) or patches.read(backend, patches.PBS_PREFIX) or ''
    )
    return scheduler if prefix == scheduler.syntax.prefix else scheduler_named('')


def job_of(reframe_job: Any, partition: Any = None) -> Job:
    """Build a Job from one of ReFrame's. The caller adds what its test and its environment say."""
    job = _of_backend(reframe_job.scheduler)._replace(
        access=tuple(reframe_job.sched_access),
        options=tuple(reframe_job.options),
        cli_options=scheduler_options(reframe_job.cli_options),
        stagedir=reframe_job.workdir,
        num_tasks=reframe_job.num_tasks,
        num_tasks_per_node=reframe_job.num_tasks_per_node,
        num_cpus_per_task=reframe_job.num_cpus_per_task,
        exclusive=reframe_job.exclusive_access,
        uses_threads=reframe_job.use_smt is not False,
        time_limit=reframe_job.time_limit,
    )
    launcher = reframe_job.launcher
    if job.is_local and isinstance(launcher, getlauncher('srunalloc')):
        words = scheduler_options((*launcher.command(reframe_job)[1:], *launcher.options))
        job = job._replace(scheduler='srunalloc', launcher_options=words)
    return job if partition is None else on_partition(job, partition)


def job_of_test(
    session: Session, test: Any, reframe_job: Any, phase: str, typed: tuple[str, ...]
) -> Job:
    """`typed` has all of -J, with its resource values."""
    partition, tasks = test.current_partition, reframe_job.num_tasks
    scope = scope_of(test, partition, test.current_environ, phase)
    bindings = bindings_of(test.current_environ, test)
    if typed and phase == 'run':
        bindings += (*bindings_in(typed, scope.test.class_name, partition.resources),)
    job = job_of(reframe_job, partition)._replace(scope=scope, bindings=bindings)
    return with_values_of(session, test, job)._replace(
        set_from_outside=replacement_for(session, test),
        fewest_tasks=-tasks if tasks is not None and tasks <= 0 else None,
        states_time=bool(test.build_time_limit if phase == 'build' else test.time_limit),
        is_distributed=hasattr(test, patches.DISTRIBUTED_NODE),
        kill_reasons=tuple(session.lessons.kill_reasons.get((test.unique_name, scope), ())),
        may_be_lowered=case_key(test) not in session.lessons.not_lowered,
    )


def with_values_of(session: Session, test: Any, job: Job) -> Job:
    """Give the job those variables and parameters of its test that a {test.NAME} asks for."""
    values = (value for binding in job.bindings for value in binding.values.values())
    own = (name for x in values for text in texts_in(x) for name in TEST_VALUE.findall(text))
    names = session.policy.test_values.union(own, _test_values_in(job.templates))
    return job._replace(test_values={x: getattr(test, x) for x in names if hasattr(test, x)})


@lru_cache(maxsize=256)
def _test_values_in(templates: Templates) -> list[str]:
    return TEST_VALUE.findall(repr(templates))


def on_partition(job: Job, partition: Any) -> Job:
    devices = partition.select_devices('gpu')
    gpus = sum(device.num_devices for device in devices) if devices else None
    node = NodeSize(cpus=partition.processor.num_cpus, gpus=gpus)
    return job._replace(
        scope=job.scope._replace(
            partition=partition.fullname,
            features=frozenset(partition.features),
            schedulers=_names_of(partition.scheduler),
        ),
        templates=tuple((name, tuple(texts)) for name, texts in partition.resources.items()),
        exporting=_exporting(runtime().site_config),
        topology=_topology_of(partition.processor.info),
        node=node.filled_from(_this_machine()) if job.is_local else node,
    )


def on_this_machine(job: Job) -> Job:
    """A test with `local = True` runs here, whatever the nodes of its partition are."""
    here = Job(job.scope, LOCAL, _this_machine(), _topology_of(_this_processor()))
    return here._replace(test_values=job.test_values, uses_threads=job.uses_threads)


@cache
def _this_processor() -> Any:
    from reframe.utility.cpuinfo import cpuinfo  # It is slow to import, and seldom needed.

    return cpuinfo()


def _topology_of(given: Mapping[str, Any]) -> Topology:
    cpus, per_socket = given.get('num_cpus'), given.get('num_cpus_per_socket')
    return Topology(
        cpus,
        sockets=given.get('num_sockets') or (cpus and per_socket and cpus // per_socket) or None,
        threads_per_core=given.get('num_cpus_per_core') or None,
        numa_nodes=sum(map(_has_cpus, (given.get('topology') or {}).get('numa_nodes') or ()))
        or None,
    )


def _has_cpus(mask: object) -> bool:
    """Some NUMA domains are only memory, such as that of a GPU."""
    return bool(str(mask).lower().removeprefix('0x').strip('0,'))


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
    return NodeSize(cpus=os.cpu_count(), memory=memory // MIB * MIB)


def name_of(test: Any) -> TestName:
    shown = dict.fromkeys((test.display_name, without_generated(test.display_name)))
    return TestName(
        type(test).__name__, tuple(shown), frozenset(x.__name__ for x in type(test).__mro__)
    )


def scope_of(test: Any, partition: Any, environ: Any, phase: str = 'run') -> Scope:
    features, name = frozenset(partition.features), name_of(test)
    tags, schedulers = frozenset(test.tags), _names_of(partition.scheduler)
    return Scope(partition.fullname, environ.name, tags, phase, features, name, schedulers)


@lru_cache(maxsize=256)
def _names_of(backend: Any) -> frozenset[str]:
    return frozenset((backend.registered_name.lower(), scheduler_of(backend).name))


@lru_cache(maxsize=256)
def _of_backend(backend: Any) -> Job:
    scheduler, variables = scheduler_of(backend), tuple[tuple[str, str], ...]()
    is_asked = scheduler.name != LOCAL and bool(backend.get_option('sched_access_in_submit'))
    if scheduler.name == SLURM:
        variables = slurm_backend.submit_variables(
            os.environ, backend.get_option('slurm_envvar_whitelist')
        )
    return Job(
        scheduler=scheduler.name,
        access_in_submit=is_asked and scheduler.syntax.parses_header,
        keeps_access_private=is_asked,
        submit_variables=variables,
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


class JobBackend:
    """Has ReFrame's backend write headers for one job.

    A backend reads ReFrame's job, and may change it. So each header is written for a copy of the
    job, and `commit` makes the job itself what the winner's copy has become.
    """

    def __init__(self, reframe_job: Any, emit: Emit | None = None) -> None:
        self.reframe_job, self._untouched = reframe_job, copy_of(reframe_job)
        self._emit = emit or reframe_job.scheduler.emit_preamble
        self._copies: dict[object, Any] = {}

    def __call__(self, request: Request) -> list[str]:
        job, trial = request.job, copy_of(self._untouched)
        escape = slurm_backend.escape_for_reframe if job.scheduler == SLURM else str
        access = list(job.access)
        if any('\n' in text or '(' in text for text in access):  # The backend reads these itself.
            places = scheduler_named(job.scheduler).syntax.relative_places
            access = [as_one_word(text.rstrip(LINE_END), places) for text in access]
        patches.write(trial, patches.ACCESS, access)
        for name in _RESIZABLE:  # The policy or a layout may have changed these.
            if getattr(trial, name) != getattr(job, name):
                setattr(trial, name, getattr(job, name))
        trial.options = list(map(escape, request.options))
        trial.cli_options[:] = map(escape, request.cli_options)
        self._copies[_key_of(request)] = trial
        return self._emit(trial)

    def commit(self, resolution: Resolution) -> None:
        request, reframe_job = resolution.request, self.reframe_job
        vars(reframe_job).update(vars(self._copies[_key_of(request)]))
        self._copies.clear()
        # Hooks and reports read these, and must find what they find without us.
        reframe_job.options, reframe_job.cli_options[:] = request.options, request.job.cli_options
        if request.job.access_in_submit:
            patches.write(reframe_job, patches.ACCESS, list(resolution.submit_arguments))


def _key_of(request: Request) -> object:
    return *(line.text for line in request.lines), *(getattr(request.job, x) for x in _RESIZABLE)


def copy_of(reframe_job: Any) -> Any:
    """The copy shares the job's scheduler and launcher, but none of its lists."""
    twin = copy.copy(reframe_job)
    own = vars(twin)
    own.update((name, x.copy()) for name, x in list(own.items()) if type(x) in (list, dict, set))
    return twin
