"""Describe what the commands learn about a job."""

from typing import Any, NamedTuple

from ...model.codes import Level
from ...model.findings import Finding
from ...model.job import Job
from ...model.layers import Layer, Line
from ...model.resolution import Directive, Resolution
from ...schedulers import scheduler_named
from ...schedulers.base import Scheduler

FileLine = tuple[str, int]

_VERDICTS = ((Level.ERROR, 'refused'), (Level.SKIP, 'skipped'))


class Stock(NamedTuple):
    """What ReFrame writes without the plugin."""

    header: tuple[str, ...] = ()
    submit_arguments: tuple[str, ...] = ()
    error: str = ''

    @classmethod
    def of(cls, job: Job, partition: Any, reframe_job: Any) -> 'Stock':
        """`reframe_job` is a copy from before it was resolved."""
        try:
            bound = {
                binding.resource: binding.values
                for binding in job.bindings
                if binding.layer <= Layer.TEST
            }
            lines = [line for name in bound for line in partition.get_resource(name, **bound[name])]
            reframe_job.options, reframe_job.num_tasks = [*lines, *job.options], job.num_tasks
            if job.shape:
                tasks, per_node, cpus, _ = job.shape.before
                reframe_job.num_tasks = tasks if tasks is None or tasks > 0 else job.num_tasks
                reframe_job.num_tasks_per_node, reframe_job.num_cpus_per_task = per_node, cpus
            header = tuple(reframe_job.scheduler.emit_preamble(reframe_job))
        except Exception as error:  # ReFrame fails the test with whatever str.format raises.
            return cls(error=f'{type(error).__name__}: {error}')
        return cls(
            header,
            tuple(reframe_job.sched_access) if job.access_in_submit else job.launcher_options,
        )


class TestSource(NamedTuple):
    name: str
    class_name: str = ''
    file: str = ''
    # Its own class and its bases, each by file and name.
    classes: tuple[tuple[str, str], ...] = ()


class Outcome(NamedTuple):
    """What became of a test's job, or of a plain one that sets no resource of its own."""

    job: Job  # It has only its scope, if it was not resolved.
    test: TestSource | None
    findings: tuple[Finding, ...]
    resolution: Resolution | None = None
    stock: Stock | None = None
    failed_at: tuple[FileLine, ...] = ()  # Where the test's own code has raised an error.

    @property
    def scheduler(self) -> Scheduler:
        return scheduler_named(self.job.scheduler)

    @property
    def label(self) -> str:
        return self.job.scope.label(self.test.name if self.test else '')

    @property
    def directives(self) -> tuple[Directive, ...]:
        return self.resolution.directives if self.resolution else ()

    @property
    def telling_directives(self) -> list[Directive]:
        """Leave out the names that ReFrame gives a job and its files, which tell nothing."""
        naming = self.scheduler.syntax.naming_options
        return [
            found
            for found in self.directives
            if found.name not in naming or found.sources[-1].origin.layer is not Layer.DERIVED
        ]

    @property
    def verdict(self) -> str:
        if not self.resolution:
            return 'not explained'
        levels = {found.level for found in self.findings}
        return next((word for level, word in _VERDICTS if level in levels), 'submitted')

    @property
    def is_submitted(self) -> bool:
        return bool(self.resolution) and not any(found.refuses for found in self.findings)

    @property
    def lines(self) -> list[Line]:
        """Give all the lines that went into its directives, or lost to them."""
        return [line for found in self.directives for line in (*found.sources, *found.overridden)]
