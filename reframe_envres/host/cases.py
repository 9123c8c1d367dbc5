"""A test's job while its script is being written."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ..bindings import GPU_RESOURCE, Binding, bind
from ..diagnostics import Findings
from ..dialects import Dialect
from ..layers import Layer, Line
from ..request import Request
from ..resolution import Resolution
from ..resolver import resolve
from . import backends, reporting, seams


@dataclass
class Case:
    test: Any
    job: Any
    findings: Findings = field(default_factory=Findings)
    dialect: Dialect = field(init=False)
    lines: tuple[Line, ...] = field(init=False)

    def __post_init__(self) -> None:
        self.dialect = backends.dialect_of(self.job.scheduler)
        resources = bind(
            self.test.current_partition.resources, self._bindings(), self.dialect, self.findings
        )
        self.lines = backends.option_lines(self.job, resources)
        # As in stock, for hooks, reports and backends that read them.
        self.job.options = [line.text for line in resources] + self.job.options

    def _bindings(self) -> list[Binding]:
        test = self.test
        from_attribute = (GPU_RESOURCE, {'num_gpus_per_node': test.num_gpus_per_node})
        return [
            *(
                Binding(name, values, Layer.ENVIRONMENT)
                for name, values in test.current_environ.resources.items()
            ),
            *(
                Binding(name, values, Layer.TEST, implicit=(name, values) == from_attribute)
                for name, values in test.extra_resources.items()
            ),
        ]

    def resolve(self, emit_preamble: Callable[[Any], list[str]]) -> Resolution:
        job = self.job
        request = Request(
            self.lines,
            tuple(self._emit(emit_preamble)),
            access_in_submit=bool(seams.read(job.scheduler, seams.ACCESS_IN_SUBMIT)),
            num_tasks=job.num_tasks,
            num_tasks_per_node=job.num_tasks_per_node,
            exclusive=job.exclusive_access,
        )
        return resolve(request, self.dialect, self.findings)

    def _emit(self, emit_preamble: Callable[[Any], list[str]]) -> list[str]:
        job = self.job
        options, cli_options = job.options, job.cli_options
        job.options = [self.dialect.shield(text) for text in options]
        seams.write(job, seams.CLI_OPTIONS, [self.dialect.shield(text) for text in cli_options])
        try:
            return emit_preamble(job)
        finally:
            job.options = options
            seams.write(job, seams.CLI_OPTIONS, cli_options)

    @property
    def who(self) -> str:
        test = self.test
        place = f'{test.current_partition.fullname}+{test.current_environ.name}'
        return f'{test.display_name} on {place}' + ' (build job)' * (self.job is test.build_job)

    def report(self) -> None:
        reporting.raise_if_refused(self.findings, self.who)
        reporting.warn(self.findings, self.who, self.test.current_partition.fullname)
