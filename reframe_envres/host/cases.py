"""A test's job while its script is being written."""

from collections.abc import Callable, Mapping
from typing import Any

from ..bindings import GPU_RESOURCE, Binding
from ..diagnostics import Findings
from ..footprint import TIME
from ..layers import Layer
from ..limits import Limiter
from ..policy.selectors import Scope
from ..request import Request
from ..resolution import Resolution
from ..resolver import resolve
from ..resources import bind
from . import backends, reporting, seams, session


class Case:
    def __init__(self, test: Any, job: Any) -> None:
        self.test, self.job = test, job
        partition, policy = test.current_partition, session.current.policy
        is_build = job is test.build_job
        self.scope = Scope(
            partition.fullname,
            test.current_environ.name,
            frozenset(test.tags),
            'build' if is_build else 'run',
        )
        self.who = f'{test.display_name} on {self.scope.partition}+{self.scope.environ}'
        self.who += ' (build job)' * is_build
        self.findings = Findings(policy.levels)
        self.dialect = backends.dialect_of(job.scheduler)
        deaths: Mapping[str, int] = session.current.deaths.get((test.unique_name, self.scope), {})
        self._limiter = Limiter(policy.settings_for(self.scope), self.findings, is_build, deaths)
        self._asked_tasks = job.num_tasks
        self.bindings = self._bindings()
        templates = {name: tuple(texts) for name, texts in partition.resources.items()}
        self._bound = bind(templates, self.bindings, self.dialect, self._limiter)
        self.lines = backends.option_lines(job, self._bound.lines)
        # As in stock, for hooks, reports and backends that read them.
        job.options = [line.text for line in self._bound.lines] + job.options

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
        job, bound, partition = self.job, self._bound, self.test.current_partition
        self._fit_attributes()
        request = Request(
            self.lines,
            tuple(self._emit(emit_preamble)),
            access_in_submit=bool(seams.read(job.scheduler, seams.ACCESS_IN_SUBMIT)),
            num_tasks=job.num_tasks,
            num_tasks_per_node=job.num_tasks_per_node,
            exclusive=job.exclusive_access,
            num_cpus_per_task=job.num_cpus_per_task,
            time_limit=job.time_limit,
            node_cpus=partition.processor.num_cpus,
            node_gpus=sum(
                device.num_devices for device in partition.devices if device.type == 'gpu'
            ),
            submit_variables=backends.submit_variables(job.scheduler),
            gpus_per_node=bound.gpus_per_node,
            memory=bound.memory,
            left_out=bound.left_out,
        )
        quotas = session.current.policy.quotas
        share = quotas.share_for(self.scope) if quotas else None
        return resolve(request, self.dialect, self._limiter, share)

    def _fit_attributes(self) -> None:
        """What the backend must know before it writes its lines."""
        job = self.job
        if self._asked_tasks is not None and self._asked_tasks <= 0:
            per_node = job.num_tasks_per_node or 1
            job.num_tasks = self._limiter.cap_flexible(job.num_tasks, -self._asked_tasks, per_node)
        if job.time_limit and not self.dialect.reads_directives:
            job.time_limit = self._limiter.fit(TIME, job.time_limit, 'time_limit')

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

    def report(self) -> None:
        reporting.raise_if_refused(self.findings, self.who)
        reporting.warn(self.findings, self.who, self.scope.partition)
