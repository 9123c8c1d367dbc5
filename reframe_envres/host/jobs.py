"""The wrappers that carry a test's request into its job script."""

import weakref
from collections.abc import Callable
from typing import Any

from . import flights, nodes, reporting, seams
from .cases import Case

# ReFrame maps a test's resources right before it prepares one of its jobs. The link is kept
# here because a job's and a test's attributes go into ReFrame's report.
_asking: Callable[[], Any] = lambda: None  # noqa: E731


def map_resources(original: Callable[..., Any], test: Any) -> list[str]:
    """Leave the binding to `prepare`, which knows whether the build or the run is meant."""
    global _asking
    _asking = weakref.ref(test)
    return []


def prepare(original: Callable[..., Any], job: Any, *arguments: Any, **keywords: Any) -> Any:
    test = asker_of(job)
    if test is None:
        return original(job, *arguments, **keywords)

    case = Case(test, job)
    reporting.raise_if_refused(case.findings, case.who)
    backend_preamble = job.scheduler.emit_preamble

    def merged_preamble(_: Any) -> list[str]:
        resolution = case.resolve(backend_preamble)
        nodes.check_pinned(case, resolution)
        case.report()
        in_submit = seams.read(job.scheduler, seams.ACCESS_IN_SUBMIT)
        if in_submit and case.dialect.reads_directives:
            seams.write(job, seams.ACCESS, list(resolution.submit_arguments))
        if not test.is_dry_run():
            flights.add(flights.Flight(case, resolution))
        return list(resolution.header)

    with (
        seams.shadowed(job.scheduler, seams.EMIT_PREAMBLE[1], merged_preamble),
        nodes.counting_for(case),
    ):
        return original(job, *arguments, **keywords)


def asker_of(job: Any) -> Any:
    """The test for which `job` asks something of a partition, if any."""
    test = _asking()
    return test if test is not None and _asks_the_partition(test, job) else None


def _asks_the_partition(test: Any, job: Any) -> bool:
    """A local test or build on a cluster's partition asks nothing of it."""
    scheduler = test.current_partition.scheduler
    if job is test.job:
        return bool(job.scheduler is scheduler or scheduler.is_local)
    return job is test.build_job and job.scheduler is scheduler
