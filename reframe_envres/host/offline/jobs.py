"""Resolve a job through the same `Case` as a run does, and keep the outcome."""

import copy
import functools
import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

from reframe.core.backends import getlauncher
from reframe.core.exceptions import JobError, ReframeError
from reframe.core.logging import getlogger
from reframe.core.schedulers import Job
from reframe.core.systems import SystemPartition

from ...tools.facts import Outcome, Partition, Stock, TestSource
from .. import jobs, nodes, seams
from ..cases import Case


@dataclass
class Collector:
    with_stock: bool = False
    outcomes: list[Outcome] = field(default_factory=list)


collector = Collector()


def install() -> None:
    seams.wrap(seams.PREPARE, _prepare, inner=inspect.unwrap(seams.original(seams.PREPARE)))
    seams.wrap(seams.GUESS_TASKS, _guess_tasks)
    seams.replace(seams.SUBMIT, _refuse_to_submit)
    seams.replace(seams.CLONE, lambda *arguments, **keywords: None)
    seams.replace(seams.SAVE_TOPOLOGY, lambda *arguments: None)


def _refuse_to_submit(job: Any) -> None:
    raise JobError('the test submits a job of its own, which reframe-envres never does')


def _guess_tasks(original: Callable[..., int], job: Any) -> int:
    try:
        return original(job)
    except (ReframeError, OSError):
        getlogger().warning('the nodes cannot be counted here, so flexible tests get their minimum')
        return int(-job.num_tasks or job.num_tasks_per_node or 1)


def source_of(test: Any) -> TestSource:
    return TestSource(test.display_name, type(test).__name__, inspect.getfile(type(test)))


def _prepare(
    original: Callable[..., Any],
    job: Any,
    commands: Any,
    environs: Any = None,
    *rest: Any,
    **keywords: Any,
) -> Any:
    """With no environments, as loading them asks the modules system."""
    test = jobs.asker_of(job)
    if test is None:
        return original(job, commands, None, *rest, **keywords)
    untouched, backend_preamble = copy.copy(job), job.scheduler.emit_preamble
    case = Case(test, job)

    def merged_preamble(_: Any) -> list[str]:
        untouched.num_tasks = job.num_tasks
        collector.outcomes.append(_outcome(case, source_of(test), untouched, backend_preamble))
        return []

    with (
        seams.shadowed(job.scheduler, seams.EMIT_PREAMBLE[1], merged_preamble),
        nodes.counting_for(case),
    ):
        return original(job, commands, None, *rest, **keywords)


@functools.lru_cache(maxsize=1)
def _new_job(scheduler: Any, access: tuple[str, ...], options: tuple[str, ...]) -> Any:
    launcher = getlauncher('local')()
    return Job.create(
        scheduler, launcher, 'rfm_job', sched_access=[*access], sched_options=[*options]
    )


def plain_job(
    partition: Partition,
    environ: str,
    scheduler: Any,
    job_options: list[str],
    tags: Collection[str] = (),
    phase: str = 'run',
) -> Outcome:
    """The job of a one-task test that binds nothing."""
    job = copy.copy(_new_job(scheduler, partition.access, tuple(job_options)))
    job.time_limit = partition.time_limit
    place = SimpleNamespace(
        fullname=partition.name,
        resources=partition.templates,
        devices=(),
        processor=SimpleNamespace(num_cpus=partition.node_cpus),
    )
    seams.write(place, seams.TEMPLATES, partition.templates)
    place.get_resource = functools.partial(SystemPartition.get_resource, place)
    test = SimpleNamespace(
        display_name='a test',
        unique_name='',
        tags=tags,
        current_partition=place,
        current_environ=SimpleNamespace(
            name=environ, resources=partition.environs.get(environ, {})
        ),
        extra_resources={},
        num_gpus_per_node=None,
        build_job=job if phase == 'build' else None,
    )
    untouched = copy.copy(job)
    return _outcome(Case(test, job), None, untouched, scheduler.emit_preamble)


def _outcome(
    case: Case, source: TestSource | None, untouched: Any, emit: Callable[[Any], list[str]]
) -> Outcome:
    resolution = case.resolve(emit)
    stock = _stock(case.test, untouched, emit) if collector.with_stock else None
    return Outcome(
        case.scope, source, resolution.diagnostics, resolution, tuple(case.bindings), stock
    )


def _stock(test: Any, job: Any, emit: Callable[[Any], list[str]]) -> Stock:
    try:
        bound = {**test.current_environ.resources, **test.extra_resources}
        get = test.current_partition.get_resource
        job.options = [
            line for name, values in bound.items() for line in get(name, **values)
        ] + job.options
        header = tuple(emit(job))
    except Exception as error:  # stock fails the test with whatever str.format raises
        return Stock(error=f'{type(error).__name__}: {error}')
    in_submit = seams.read(job.scheduler, seams.ACCESS_IN_SUBMIT)
    return Stock(header, tuple(job.sched_access) if in_submit else ())
