"""Load the tests for one system after another, and keep what is known of those that make no job."""

import inspect
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from reframe.core import backends
from reframe.core.logging import getlogger
from reframe.core.pipeline import RegressionTest
from reframe.frontend.loader import RegressionCheckLoader

from ...model.findings import CommandError
from .. import patches
from .frontend import describe, lines_of
from .outcomes import FileLine, TestSource
from .selection import may_be_selected
from .site import Site

# It gets a code, a test, the reason why that could not be made, and the lines that are at fault.
Tell = Callable[[str, TestSource, str, tuple[FileLine, ...]], None]

_ABSTRACT = re.compile(r"skipping test '([\w.]+)': (.*(?:undefined param|parameters are undef).*)")
_NOT_MADE = re.compile(r'skipping test|not copyable')


def source_of(test: Any) -> TestSource:
    return _source_of_class(type(test))._replace(name=test.display_name)


def _source_of_class(kind: type) -> TestSource:
    bases = [base for base in kind.__mro__[:-1] if not base.__module__.startswith('reframe.')]
    files = [getattr(sys.modules.get(base.__module__), '__file__', None) for base in bases]
    classes = [(file, base.__name__) for file, base in zip(files, bases, strict=True) if file]
    return TestSource(kind.__name__, kind.__name__, classes[0][0] if classes else '', (*classes,))


class Suite:
    def __init__(self, site: Site, tell: Tell) -> None:
        self._site, self._tell = site, tell
        self._defined: dict[str, type] = {}
        self._modules: set[str] = set()  # The modules of test files.
        self._files: set[str] = set()  # The test files, and the files that they import.
        self.idle: set[str] = set()  # These classes made no job on some system, or only some.
        self.reached: set[str] = set()  # These classes made a job on the system that is entered.
        self.bases: set[str] = set()  # The classes of the test files, and all of their bases.
        self.paths: list[str] = []
        self.unset_variables: Callable[[str], list[str]] = lambda _: []

    @contextmanager
    def on_one_system(self) -> Iterator[None]:
        """A test's class may depend on the system, so the next one imports it again."""
        before = set(sys.modules)
        self._defined, self.reached = {}, set()
        try:
            yield
        finally:
            self.idle |= self._defined.keys() - self.reached
            new = sys.modules.keys() - before
            self._files.update(filter(None, (getattr(sys.modules[n], '__file__', '') for n in new)))
            gone = self._modules | {name for name in new if '@' in name}
            for name in gone:
                sys.modules.pop(name, None)
            # Otherwise ReFrame would refuse them when their file registers them again.
            for registry in (patches.read(backends, name) for name in patches.BACKENDS):
                for name in [n for n, (kind, _) in registry.items() if kind.__module__ in gone]:
                    del registry[name]

    def may_use(self, word: str) -> bool:
        """Tell whether a test that made no job here might use this name elsewhere."""
        return bool(self.idle) and word in self._words

    @cached_property
    def _words(self) -> set[str]:
        words = set()
        for file in (file for file in self._files if file.endswith('.py')):
            with suppress(OSError):
                text = Path(file).read_text(errors='replace')
                words.update(re.findall(r"""(?<=['"])[\w.:/-]+(?=['"])|num_gpus_per_node""", text))
        return words

    def load(self, session: Any) -> list[Any]:
        """Load the tests. `session` is the one that --restore-session names, if any."""
        site, options = self._site, self._site.options
        variables = dict(text.split('=', 1) for text in options.vars if '=' in text)
        site.warnings += (
            f'-S {text} sets nothing. Write it as VAR=VALUE.'
            for text in options.vars
            if '=' not in text
        )
        paths = site.config.get('general/0/check_search_path')
        if session and not site.config.is_sticky_option('general/check_search_path'):
            paths = list(session.slice('filename', unique=True))
        loader = RegressionCheckLoader(
            paths,
            site.config.get('general/0/check_search_recursive'),
            variables | {patches.DRY_RUN.name: '1'},
            options.skip_system_check,
            options.skip_prgenv_check,
        )
        self.paths, self.unset_variables = loader.load_path, loader.unset_vars
        if absent := [path for path in self.paths if not os.path.exists(path)]:
            raise CommandError(f'there are no tests at {absent[0]}. Check the path of -c.')
        patches.wrap(patches.LOAD_FILE, self._load_file, loader)
        patches.wrap(patches.LOAD_MODULE, self._load_module, loader)
        return list(loader.load_all(force=True))

    def _load_module(self, load: Callable[..., list[Any]], module: Any) -> list[Any]:
        self._modules.add(module.__name__)
        for kind in filter(inspect.isclass, list(vars(module).values())):
            if issubclass(kind, RegressionTest) and kind.__module__ == module.__name__:
                self._defined[kind.__name__] = kind
                self.bases.update(base.__name__ for base in kind.__mro__)
        return load(module)

    def _load_file(
        self, load: Callable[..., list[Any]], file: str, force: bool = True
    ) -> list[Any]:
        whole, warn = (
            TestSource(os.path.relpath(file), file=os.path.abspath(file)),
            getlogger().warning,
        )

        def fail(source: TestSource, reason: str, error: BaseException | str) -> None:
            self.idle.add(source.name)
            self._files.add(whole.file)
            self._tell('test-failed', source._replace(name=whole.name), reason, lines_of(error))

        def take_warning(text: str, *_: object, **__: object) -> None:
            """ReFrame only warns of a test that it could not make, while it handles the error."""
            named, error = re.match(r"skipping test '(\w+)'", text), sys.exc_info()[1]
            kind = self._defined.get(named[1]) if named else None
            source = _source_of_class(kind) if kind else whole
            # That happens on a machine that has none of its modules.
            if abstract := _ABSTRACT.match(text):
                name = abstract[1]  # Its module is still being imported.
                source = TestSource(name, name, whole.file, ((whole.file, name),))
                if may_be_selected(name, self._site.options):
                    self._tell('test-skipped', source, f'it is skipped: {abstract[2]}', ())
            elif not _NOT_MADE.search(text):
                warn(text)
            elif error and named:
                fail(source, f'{named[1]} cannot be made: {describe(error)}', error)
            else:
                fail(source, text.split("rerun with '-v'")[0].rstrip('( \n'), text)

        try:
            with patches.shadowed(getlogger(), patches.LOG_WARNING, take_warning):
                return load(file, force)
        except (Exception, SystemExit) as error:
            fail(whole, describe(error), error)
            return []
