"""The wrappers that carry a test's request into its job script."""

import copy
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any

from ..model.findings import Finding
from ..model.job import Job
from ..model.selectors import Scope
from ..policy.rules import Policy
from ..resolve import preview, resolve
from . import nodes, patches
from .backends import bindings_of, job_spec, scope_of
from .clusters import resolve_on_cluster, what_if_of
from .command_line import bindings_in, replacement_for, scheduler_options
from .jobs import TestJob
from .refusals import raise_if_refused
from .session import Session

Original = Callable[..., Any]


class _Resources(str):
    """Stands for a test's resources among the options of the job that ReFrame means them for."""

    test: Any
    stock_lines: Callable[[], list[str]]


def map_resources(session: Session, original: Original, test: Any) -> list[str]:
    """Leave the binding to `prepare`, which knows whether the build or the run is meant."""
    for kind in (type(test.build_job), type(test.job)):
        # A site's own kind of job may never call ReFrame's `prepare`.
        own = getattr(kind, 'prepare', None)
        if own and not hasattr(own, '__wrapped__'):
            kind.prepare = patches.wrapped(own, partial(prepare, session))
    resources = _Resources('#reframe_envres was not asked to write the resources of this job')
    resources.test, resources.stock_lines = test, partial(original, test)
    return [resources]


def prepare(
    session: Session, original: Original, job: Any, *arguments: Any, **keywords: Any
) -> Any:
    write_script = partial(original, job, *arguments, **keywords)
    commands = arguments[0] if arguments else keywords['commands']
    typed = _take_bindings_out(job, commands)
    resources = next((option for option in job.options if isinstance(option, _Resources)), None)
    if not resources:  # a job of no test
        return write_script()
    job.options = options = [text for text in job.options if not isinstance(text, _Resources)]
    test = resources.test
    partition = test.current_partition
    is_the_tests = job is test.job or job is test.build_job
    if is_the_tests and _runs_here_instead(test, job):
        if session.claims and test.current_partition.scheduler.is_local:
            _count_local_build(session, test, job)
        return write_script()
    if is_the_tests and type(job.scheduler) is type(partition.scheduler):
        script = _Script(session, test, job, commands, typed)
        result = script.write(write_script)
        if done := script.resolved:
            if session.collect:
                session.collect(test, done.spec, done.resolution.findings, done.resolution)
            return result

    job.options = resources.stock_lines() + options
    found = session.policy.finding(
        'unrecognised-job',
        'job',
        'reframe-envres does not recognise how this job is made, so it gets the header of stock '
        'ReFrame: nothing is merged, and the policy does not apply. Upgrade reframe-envres, or '
        "look for a hook that replaces the test's job or its scheduler.",
    )
    scope = _scope_of(test, job)
    if session.collect:
        session.collect(test, Job(scope), (found,), None)
    else:
        session.report([found], scope.label(test.display_name), scope.partition)
    return write_script()


def _take_bindings_out(job: Any, commands: list[str]) -> tuple[str, ...]:
    """Neither a scheduler nor a launcher knows them. Gives all of -J."""
    typed = tuple(job.cli_options)
    if (others := scheduler_options(typed)) != typed:
        before = job.launcher.run_command(job)
        job.cli_options[:] = others
        after = job.launcher.run_command(job)
        commands[:] = [command.replace(before, after) for command in commands]
    return typed


def _runs_here_instead(test: Any, job: Any) -> bool:
    """A local test on a cluster's partition asks nothing of it, and no local build does."""
    if not job.scheduler.is_local:
        return False
    is_local_build = job is test.build_job and (test.local or test.build_locally)
    return bool(is_local_build or not test.current_partition.scheduler.is_local)


def _count_local_build(session: Session, test: Any, job: Any) -> None:
    """As one job of one CPU. No rule applies to it."""
    spec = Job(_scope_of(test, job), 'local', num_tasks=1, time_limit=job.time_limit)
    quotas_alone = Policy(levels=session.policy.levels, quotas=session.policy.quotas)
    resolution = resolve(spec, quotas_alone, lambda _: ())
    session.jobs[id(job)] = build = TestJob(test.display_name, spec, resolution, test=test, job=job)
    raise_if_refused([f for f in resolution.findings if f.code == 'never-fits'], build.label)


def _scope_of(test: Any, job: Any) -> Scope:
    phase = 'build' if job is test.build_job else 'run'
    return scope_of(test, test.current_partition, test.current_environ, phase)


class _Script:
    def __init__(
        self, session: Session, test: Any, job: Any, commands: list[str], cli: tuple[str, ...]
    ) -> None:
        self._session, self._test, self._job, self._commands = session, test, job, commands
        self._emit = job.scheduler.emit_preamble
        self.resolved: TestJob | None = None  # unless ReFrame never asks us for the header
        scope, tasks = _scope_of(test, job), job.num_tasks
        bindings = bindings_of(test.current_environ, test)
        if cli and scope.phase == 'run':
            bindings += (
                *bindings_in(cli, scope.test.class_name, test.current_partition.resources),
            )
        self._spec = job_spec(job, test.current_partition)._replace(
            scope=scope,
            bindings=bindings,
            set_from_outside=replacement_for(session, test),
            fewest_tasks=-tasks if tasks is not None and tasks <= 0 else None,
            commands=tuple(map(str, commands)),
            states_time=bool(test.build_time_limit if scope.phase == 'build' else test.time_limit),
            is_distributed=hasattr(test, patches.DISTRIBUTED_NODE),
            kill_reasons=tuple(session.kill_reasons.get((test.unique_name, scope), ())),
        )

    def write(self, write_script: Callable[[], Any]) -> Any:
        """ReFrame sizes a flexible job first, and then asks its backend for the header."""
        job, fewest = self._job, self._spec.fewest_tasks
        if fewest is None or not self._session.claims:
            return self._write(write_script)
        # It may yet wait for its quota, and the nodes that it lacks now be free by then.
        least, count = fewest or job.num_tasks_per_node or 1, cache(job.guess_num_tasks)
        with patches.shadowed(job, 'guess_num_tasks', lambda: max(least, count())):
            result = self._write(write_script)
        if self.resolved:
            self.resolved.is_short = count() < least
            self.resolved.recount = partial(self._write_anew, write_script)
        return result

    def _write_anew(self, write_script: Callable[[], Any]) -> None:
        self._job.num_tasks = self._spec.num_tasks
        self._write(write_script)
        self._test.num_tasks = self._job.num_tasks

    def _write(self, write_script: Callable[[], Any]) -> Any:
        session, job, spec = self._session, self._job, self._spec
        if spec.fewest_tasks is not None:
            job.options = preview(spec, session.policy)[0].options
            session.being_sized[id(job)] = spec, spec.scope.label(self._test.display_name)
        try:
            with patches.shadowed(job.scheduler, 'emit_preamble', self._header):
                return write_script()
        finally:
            session.being_sized.pop(id(job), None)

    def _header(self, job: Any) -> list[str]:
        session, test = self._session, self._test
        spec = self._spec._replace(num_tasks=job.num_tasks)
        submits = not test.is_dry_run()
        policy, trials = session.policy, None
        may_die = submits or spec.kill_reasons
        if may_die and (policy.record or policy.settings_for(spec.scope).overrides):
            trials = what_if_of(session, spec, job, self._emit)
        lifted: tuple[Finding, ...] = ()
        if trials and spec.kill_reasons:
            retry, lifted = trials.for_retry()
            spec, policy = retry.job, retry.policy
        resolution = resolve_on_cluster(session, policy, spec, job, self._emit, submits)
        resolved = self.resolved or TestJob(test.display_name, spec, resolution, test=test, job=job)
        self.resolved, resolved.spec, resolved.resolution = resolved, spec, resolution
        resolved.trials = trials
        if not session.collect:
            findings = [*lifted, *resolution.findings, *nodes.check_pinned(session, resolved)]
            session.report(findings, resolved.label, spec.scope.partition)
        if submits:
            session.jobs[id(job)] = resolved
        if spec.launcher_options:
            self._replace(' '.join(spec.launcher_options), ' '.join(resolution.submit_arguments))
        elif resolution.dropped_attributes:
            self._launch_without(resolution.dropped_attributes)
        return [*resolution.header, *resolution.prologue]

    def _launch_without(self, attributes: Iterable[str]) -> None:
        """ReFrame has made the launcher's command already, but not yet written it."""
        job, spec = copy.copy(self._job), self._spec
        job.options, job.num_tasks = list(spec.options), spec.num_tasks  # as they were then
        before = job.launcher.run_command(job)
        for name in attributes:
            setattr(job, name, None)
        self._replace(before, job.launcher.run_command(job))

    def _replace(self, before: str, after: str) -> None:
        self._commands[:] = [command.replace(before, after) for command in self._commands]
