"""Take tests through their hooks as a dry run does, in a folder that is thrown away."""

import copy
import glob
import os
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

from reframe.core import runtime
from reframe.core.exceptions import ReframeError, SkipTestError
from reframe.frontend import dependencies
from reframe.frontend.executors import generate_testcases

from ...model.findings import CommandError, Finding
from ...model.job import Job
from ...model.resolution import Resolution
from ...model.selectors import Scope, TestName
from .. import layout, patches
from ..backends import name_of, scope_of
from . import selection
from .frontend import describe, lines_of
from .loading import Suite, source_of
from .outcomes import FileLine, Outcome, Stock, TestSource, variables_of
from .site import BrokenSystem, Site

Progress = Callable[[list[Any]], Iterable[Any]]

_NO_SCOPE = Scope('', '')


class Checks:
    """Collects an `Outcome` for each job of the selected tests, on one system after another.

    Each case goes through ReFrame's own stages up to `run`, marked as a dry run, so its hooks set
    what they would set in a run. When ReFrame writes a job's script, the plugin resolves the job as
    always, and hands the result to `_collect` instead of reporting it. A test that fails or is
    skipped before that gets an outcome with no resolution, and the others go on.
    """

    def __init__(self, site: Site, with_stock: bool = False) -> None:
        self._site, self._with_stock = site, with_stock
        self.outcomes: list[Outcome] = []
        self._told: set[object] = set()
        self.tags: set[str] = set()
        self.names: set[TestName] = set()
        # For each throwaway stage folder, the one that a run would use.
        self.stage_folders: dict[str, str] = {}
        self.output_folders: list[str] = []
        self.suite, self._has_cases = Suite(site, partial(self._fail, _NO_SCOPE)), False
        patches.wrap(patches.PREPARE, self._prepare)

    def run(self, progress: Progress) -> None:
        """Take the tests through their hooks, on the system that has been entered."""
        if self._site.lacks_mode:
            return
        config, context = self._site.config, runtime.runtime()
        with tempfile.TemporaryDirectory(prefix='envres-', ignore_cleanup_errors=True) as folder:
            real = context.stage_prefix
            for option in ('stagedir', 'outputdir'):
                config.add_sticky_option(f'systems/{option}', os.path.join(folder, option))
            self.stage_folders[context.stage_prefix] = real
            self.output_folders.append(context.output_prefix)
            try:
                with self.suite.on_one_system():
                    for case in progress(self._cases()):
                        self._walk(case)
            finally:
                for option in ('stagedir', 'outputdir'):
                    config.remove_sticky_option(f'systems/{option}')

    def none_found(self) -> Finding | None:
        """Call this after all systems. A check of no test at all must not pass."""
        self._site.require_mode()
        # What is skipped or fails has a finding of its own.
        if self._has_cases or (self.outcomes and not self.names) or not self.suite.paths:
            return None
        paths = ', '.join(map(os.path.relpath, self.suite.paths))
        problem = f'there is no test in {paths}. Check the path of -c.'
        if self.names:
            problem = (
                f'none of the {len(self.names)} test(s) in {paths} is both selected and valid '
                'here. Check the options that select tests, and their valid_systems.'
            )
        elif any(glob.glob(f'{glob.escape(path)}/*/') for path in self.suite.paths):
            problem += ' To search its folders too, add -R.'
        return self._site.policy.finding('no-tests', '-c', problem)

    def _prepare(
        self,
        prepare: Callable[..., Any],
        reframe_job: Any,
        commands: Any,
        _: Any = None,
        *more: Any,
        **keywords: Any,
    ) -> Any:
        """Take a run's own path, but load no environment, because that asks the modules system."""
        self._site.session.command.collect = partial(
            self._collect, self._with_stock and copy.copy(reframe_job)
        )
        return prepare(reframe_job, commands, None, *more, **keywords)

    def _collect(
        self,
        untouched: Any,
        test: Any,
        job: Job,
        findings: tuple[Finding, ...],
        resolution: Resolution | None,
    ) -> None:
        stock = (
            Stock.of(job, test.current_partition, untouched) if untouched and resolution else None
        )
        variables = variables_of(test) if job.scope.phase == 'run' else ()
        self.outcomes.append(
            Outcome(job, source_of(test), findings, resolution, stock, variables=variables)
        )

    def _cases(self) -> list[Any]:
        site, options = self._site, self._site.options
        try:
            session = selection.restored_session(options, site.config)
            tests = self.suite.load(session)
            every = [case for test in tests for case in self._cases_of(test)]
            chosen, every = selection.select(every, options, session, site.warnings.append)
        except ReframeError as error:
            raise CommandError(str(error)) from None
        tests += (case.check for case in chosen if options.parameterize)
        self.tags.update(tag for test in tests for tag in test.tags)
        self.names.update(map(name_of, tests))
        try:
            graph, _ = dependencies.build_deps(every)
            dependencies.validate_deps(graph)
            wanted = dependencies.prune_deps(graph, [case for case in chosen if case in graph])
            cases = list(dependencies.toposort(wanted))
        except ReframeError as error:
            system = runtime.runtime().system.name
            raise BrokenSystem(f'run the tests on {system!r}', str(error)) from None
        for name in sorted({type(case.check).__name__ for case in cases}):
            if unset := ', '.join(map(repr, self.suite.unset_variables(name))):
                site.warnings.append(
                    f'test {name!r}: the following variables were not set: {unset}'
                )
        self._has_cases |= bool(cases)
        return cases

    def _cases_of(self, test: Any) -> list[Any]:
        try:
            return list(generate_testcases([test]))
        except (Exception, SystemExit) as error:
            self._fail(_NO_SCOPE, 'test-failed', source_of(test), describe(error), lines_of(error))
            return []

    def _walk(self, case: Any) -> None:
        partition, environ, stage = case.partition, case.environ, 'setup'
        options = self._site.options
        nodes = options.flex_alloc_nodes or 'idle'
        try:
            for hook in options.hooks:
                case.check.disable_hook(hook)
            case.prepare()
            patches.write(case.check, patches.DRY_RUN, True)
            with runtime.temp_config(partition.fullname):
                case.check.setup(
                    partition,
                    environ,
                    sched_flex_alloc_nodes=int(nodes) if nodes.isdecimal() else nodes,
                    sched_options=self._site.job_options,
                )
                for stage in ('compile', 'compile_wait', 'run'):
                    getattr(case.check, stage)()
                # No job is left to explain, but a dependent test may read what these hooks set.
                if case.num_dependents:
                    with suppress(Exception):
                        case.check.run_wait()
                        case.check.sanity()
            self.suite.reached.update(kind.__name__ for kind in type(case.check).__mro__)
        except (Exception, SystemExit) as error:
            scope, source = scope_of(case.check, partition, environ), source_of(case.check)
            self.suite.idle.add(source.class_name)
            if isinstance(error, SkipTestError):
                self._fail(scope, 'test-skipped', source, f'it is skipped: {error}')
            elif faults := layout.faults_of(self._site.session, case.check):
                self.outcomes.append(Outcome(Job(scope), source, tuple(faults)))
            else:
                reason = f'it fails in {stage}: {describe(error)}'
                self._fail(scope, 'test-failed', source, reason, lines_of(error))

    def _fail(
        self,
        scope: Scope,
        code: str,
        source: TestSource,
        reason: str,
        lines: tuple[FileLine, ...] = (),
    ) -> None:
        subject, message = source.class_name or source.name, ' '.join(reason.split())
        found = self._site.policy.finding(code, subject, message)
        if (scope, source, found) not in self._told:  # A file fails again for each system.
            self._told.add((scope, source, found))
            self.outcomes.append(Outcome(Job(scope), source, (found,), failed_at=lines))
