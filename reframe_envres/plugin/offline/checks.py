"""Take tests through their hooks as a dry run does, in a folder that is thrown away."""

import copy
import inspect
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from reframe.core import runtime
from reframe.core.exceptions import ReframeError, SkipTestError
from reframe.frontend import dependencies, filters
from reframe.frontend.executors import generate_testcases
from reframe.frontend.loader import RegressionCheckLoader

from ...model.diagnostics import CommandError, Diagnostic
from ...model.job import JobSpec
from ...model.resolution import Resolution
from ...model.selectors import Scope, TestName
from .. import internals
from ..backends import name_of, scope_of
from .frontend import describe
from .outcomes import Outcome, Stock, TestSource
from .site import Site

Progress = Callable[[list[Any]], Iterable[Any]]

_NO_SCOPE = Scope('', '')


class Checks:
    def __init__(self, site: Site, with_stock: bool = False) -> None:
        self._site, self._with_stock = site, with_stock
        self.outcomes: list[Outcome] = []
        self.tags: set[str] = set()
        self.names: set[TestName] = set()
        # For each throwaway stage folder, the one that a run would use.
        self.stage_folders: dict[str, str] = {}
        internals.wrap(internals.PREPARE, self._prepare)

    def run(self, progress: Progress) -> None:
        """On the system that is entered."""
        config, context, loaded = self._site.config, runtime.runtime(), set(sys.modules)
        with tempfile.TemporaryDirectory(prefix='envres-', ignore_cleanup_errors=True) as folder:
            real = context.stage_prefix
            for option in ('stagedir', 'outputdir'):
                config.add_sticky_option(f'systems/{option}', os.path.join(folder, option))
            self.stage_folders[context.stage_prefix] = real
            try:
                for case in progress(self._cases()):
                    self._walk(case)
            finally:
                # A test's class may depend on the system, so the next one imports it anew.
                for name in [name for name in sys.modules.keys() - loaded if '@' in name]:
                    del sys.modules[name]
                for option in ('stagedir', 'outputdir'):
                    config.remove_sticky_option(f'systems/{option}')

    def _prepare(
        self,
        prepare: Callable[..., Any],
        job: Any,
        commands: Any,
        _: Any = None,
        *more: Any,
        **keywords: Any,
    ) -> Any:
        """A run's own path, but with no environments, as loading them asks the modules system."""
        self._site.session.collect = partial(self._collect, self._with_stock and copy.copy(job))
        return prepare(job, commands, None, *more, **keywords)

    def _collect(
        self,
        untouched: Any,
        test: Any,
        spec: JobSpec,
        findings: tuple[Diagnostic, ...],
        resolution: Resolution | None,
    ) -> None:
        stock = (
            Stock.of(spec, test.current_partition, untouched) if untouched and resolution else None
        )
        self.outcomes.append(Outcome(spec, _source_of(test), findings, resolution, stock))

    def _cases(self) -> list[Any]:
        options = self._site.options
        tests = list(self._load())
        self.tags.update(tag for test in tests for tag in test.tags)
        self.names.update(map(name_of, tests))
        every = [
            case
            for test in tests
            for case in self._guarded(test.display_name, generate_testcases, [test])
        ]
        chosen: Iterable[Any] = (case for case in every if not case.check.is_fixture())
        try:
            if options.names:
                chosen = filter(filters.have_any_name(options.names), chosen)
            for tag in options.tags:
                chosen = filter(filters.have_tag(tag), chosen)
            graph, _ = dependencies.build_deps(every)
            dependencies.validate_deps(graph)
            wanted = dependencies.prune_deps(graph, [case for case in chosen if case in graph])
            return list(dependencies.toposort(wanted))
        except ReframeError as error:
            raise CommandError(str(error)) from None

    def _load(self) -> Iterator[Any]:
        site, get = self._site, self._site.config.get
        if wrong := [text for text in site.options.vars if '=' not in text]:
            raise CommandError(f'-S {wrong[0]} sets nothing. Write it as VAR=VALUE.')
        variables = dict(text.split('=', 1) for text in site.options.vars) | {
            internals.DRY_RUN.name: '1'
        }
        loader = RegressionCheckLoader(
            get('general/0/check_search_path'), get('general/0/check_search_recursive'), variables
        )
        if absent := [path for path in loader.load_path if not os.path.exists(path)]:
            raise CommandError(f'there are no tests at {absent[0]}. Check the path of -c.')
        load_file, warnings = loader.load_from_file, site.warnings

        def load_guarded(file: str, force: bool = True) -> list[Any]:
            before = len(warnings)
            tests = self._guarded(file, load_file, file, force)
            # ReFrame only warns of a test that it could not make.
            for text in [
                text
                for text in warnings[before:]
                if 'skipping test' in text or 'not copyable' in text
            ]:
                warnings.remove(text)
                reason = text.split("rerun with '-v'")[0].rstrip('( \n')
                self._fail('test-failed', _NO_SCOPE, _file_source(file), reason)
            return tests

        loader.load_from_file = load_guarded
        yield from loader.load_all(force=True)

    def _guarded(self, name: str, load: Callable[..., list[Any]], *arguments: Any) -> list[Any]:
        try:
            return load(*arguments)
        except (Exception, SystemExit) as error:
            source = _file_source(name) if os.path.isfile(name) else TestSource(name)
            self._fail('test-failed', _NO_SCOPE, source, describe(error))
            return []

    def _walk(self, case: Any) -> None:
        partition, environ, stage = case.partition, case.environ, 'setup'
        try:
            case.prepare()
            internals.write(case.check, internals.DRY_RUN, True)
            with runtime.temp_config(partition.fullname):
                case.check.setup(
                    partition,
                    environ,
                    sched_flex_alloc_nodes='idle',
                    sched_options=self._site.job_options,
                )
                for stage in ('compile', 'compile_wait', 'run'):
                    getattr(case.check, stage)()
                # No job is left to explain, but a dependent test may read what these hooks set.
                if case.num_dependents:
                    with suppress(Exception):
                        case.check.run_wait()
                        case.check.sanity()
        except (Exception, SystemExit) as error:
            scope = scope_of(case.check, partition, environ)
            source = _source_of(case.check)
            if isinstance(error, SkipTestError):
                self._fail('test-skipped', scope, source, f'it is skipped: {error}')
            else:
                self._fail('test-failed', scope, source, f'it fails in {stage}: {describe(error)}')

    def _fail(self, code: str, scope: Scope, source: TestSource, reason: str) -> None:
        subject, message = source.class_name or source.name, ' '.join(reason.split())
        found = self._site.policy.diagnostic(code, subject, message)
        self.outcomes.append(Outcome(JobSpec(scope), source, (found,)))


def _source_of(test: Any) -> TestSource:
    return TestSource(test.display_name, type(test).__name__, inspect.getfile(type(test)))


def _file_source(file: str) -> TestSource:
    return TestSource(os.path.relpath(file), file=os.path.abspath(file))
