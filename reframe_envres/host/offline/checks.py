"""Take tests through their hooks as a dry run does, in a folder that is thrown away."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from reframe.core import runtime
from reframe.core.exceptions import ConfigError, ReframeError, SkipTestError
from reframe.frontend import autodetect, dependencies, filters
from reframe.frontend.executors import generate_testcases
from reframe.frontend.loader import RegressionCheckLoader

from ...diagnostics import Findings
from ...policy.selectors import Scope
from ...tools.facts import Outcome, TestSource, ToolError
from .. import seams
from . import jobs
from .frontend import describe
from .site import Site

Progress = Callable[[list[Any], str], Iterable[Any]]

_NO_SCOPE = Scope('', '')


class Checks:
    def __init__(self, site: Site) -> None:
        self._site = site
        self.tags: set[str] = set()
        # For each throwaway stage folder, the one that a run would use.
        self.stage_folders: dict[str, str] = {}

    @property
    def are_wanted(self) -> bool:
        config = self._site.config
        return bool(config.is_sticky_option('general/check_search_path') or self.are_filtered)

    @property
    def are_filtered(self) -> bool:
        return bool(self._site.options.names or self._site.options.tags)

    def outcomes(self, system: str, progress: Progress) -> list[Outcome]:
        found = jobs.collector.outcomes = []
        loaded = set(sys.modules)
        with tempfile.TemporaryDirectory(prefix='envres-', ignore_cleanup_errors=True) as folder:
            self._start_runtime(system, folder)
            try:
                cases = self._cases(found)
                for case in progress(cases, system):
                    found += self._walk(case)
            finally:
                # A test's class may depend on the system, so the next one imports it anew.
                for name in [name for name in sys.modules.keys() - loaded if '@' in name]:
                    del sys.modules[name]
                for option in ('stagedir', 'outputdir'):
                    self._site.config.remove_sticky_option(f'systems/{option}')
        return found

    def _start_runtime(self, system: str, folder: str) -> None:
        site, config = self._site, self._site.config
        site.select(system)
        config.add_sticky_option('general/remote_detect', False)
        try:
            context = runtime.RuntimeContext(config)
        except ConfigError as error:
            site.select(system)
            if config.get('systems/0/modules_system') == 'nomod':
                raise ToolError(f'cannot load the configuration: {error}') from None
            site.listener.warning(f'going on without a modules system: {error}')
            config.add_sticky_option('systems/modules_system', 'nomod')
            self._start_runtime(system, folder)
            return
        seams.replace(seams.RUNTIME, context)
        real = context.stage_prefix
        for option in ('stagedir', 'outputdir'):
            config.add_sticky_option(f'systems/{option}', os.path.join(folder, option))
        self.stage_folders[context.stage_prefix] = real
        with suppress(ReframeError):
            autodetect.detect_topology()
            runtime.loadenv(context.system.preload_environ)

    def _cases(self, found: list[Outcome]) -> list[Any]:
        options = self._site.options
        tests = list(self._load(found))
        self.tags.update(tag for test in tests for tag in test.tags)
        every = [
            case
            for test in tests
            for case in self._guarded(found, test.display_name, generate_testcases, [test])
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
            raise ToolError(str(error)) from None

    def _load(self, found: list[Outcome]) -> Iterator[Any]:
        site, get = self._site, self._site.config.get
        if wrong := [text for text in site.options.vars if '=' not in text]:
            raise ToolError(f'-S {wrong[0]} sets nothing. Write it as VAR=VALUE.')
        variables = dict(text.split('=', 1) for text in site.options.vars) | {seams.DRY_RUN[1]: '1'}
        loader = RegressionCheckLoader(
            get('general/0/check_search_path'), get('general/0/check_search_recursive'), variables
        )
        if absent := [path for path in loader.load_path if not os.path.exists(path)]:
            raise ToolError(f'there are no tests at {absent[0]}. Check the path of -c.')
        load_file, warnings = loader.load_from_file, site.listener.warnings

        def load_guarded(file: str, force: bool = True) -> list[Any]:
            before = len(warnings)
            tests = self._guarded(found, file, load_file, file, force)
            # ReFrame only warns of a test that it could not make.
            for text in [
                text
                for text in warnings[before:]
                if 'skipping test' in text or 'not copyable' in text
            ]:
                warnings.remove(text)
                reason = text.split("rerun with '-v'")[0].rstrip('( \n')
                found.append(self._failure('test-failed', _NO_SCOPE, _file_source(file), reason))
            return tests

        loader.load_from_file = load_guarded
        yield from loader.load_all(force=True)

    def _guarded(
        self, found: list[Outcome], name: str, load: Callable[..., list[Any]], *arguments: Any
    ) -> list[Any]:
        try:
            return load(*arguments)
        except (Exception, SystemExit) as error:
            source = _file_source(name) if os.path.isfile(name) else TestSource(name)
            found.append(self._failure('test-failed', _NO_SCOPE, source, describe(error)))
            return []

    def _walk(self, case: Any) -> list[Outcome]:
        """The jobs' outcomes go to the collector; the result tells of a failure."""
        partition, environ, stage = case.partition, case.environ, 'setup'
        try:
            case.prepare()
            seams.write(case.check, seams.DRY_RUN, True)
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
                with suppress(Exception):
                    for later in ('run_wait', 'sanity') * bool(case.num_dependents):
                        getattr(case.check, later)()
        except (Exception, SystemExit) as error:
            scope = Scope(partition.fullname, environ.name, frozenset(case.check.tags))
            source = jobs.source_of(case.check)
            if isinstance(error, SkipTestError):
                return [self._failure('test-skipped', scope, source, f'it is skipped: {error}')]
            return [
                self._failure(
                    'test-failed', scope, source, f'it fails in {stage}: {describe(error)}'
                )
            ]
        return []

    def _failure(self, code: str, scope: Scope, source: TestSource, reason: str) -> Outcome:
        findings = Findings(self._site.policy.levels)
        findings.add(code, source.class_name or source.name, ' '.join(reason.split()))
        return Outcome(scope, source, tuple(findings))


def _file_source(file: str) -> TestSource:
    return TestSource(os.path.relpath(file), file=os.path.abspath(file))
