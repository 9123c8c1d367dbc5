"""Read the resource values of -J, and see what -S does to a test's own."""

import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from typing import Any

from reframe.core.exceptions import ReframeFatalError
from reframe.core.fields import remove_convertible
from reframe.core.runtime import runtime
from reframe.utility import typecheck

from ..model.findings import suggestion
from ..model.job import Replacement
from ..model.layers import Binding, Layer
from . import patches
from .session import Session

# ReFrame hands `-J resource.key=value` on in this form.
_BINDING = re.compile(r'--([^\s=]+)\.([^\s=.]+)=(.*)', re.DOTALL)
_VARIABLE = 'extra_resources'


@cache
def _parts_of(option: str) -> tuple[str, str, str] | None:
    """Split a resource value of -J. One that was typed with its dashes is the scheduler's own."""
    found = _BINDING.fullmatch(option)
    if not found or any(option in word for word in (*sys.argv, *_words_of_modes())):
        return None
    return found[1], found[2], found[3]


def _words_of_modes() -> list[str]:
    try:
        modes = runtime().site_config.get('modes')
    except ReframeFatalError:  # A command may be between two systems.
        return []
    return [word for mode in modes or () for word in mode['options']]


def scheduler_options(options: Iterable[str]) -> tuple[str, ...]:
    return tuple(option for option in options if not _parts_of(option))


def _class_and_resource(name: str, resources: Collection[str]) -> tuple[str, str]:
    """A resource's own name may have a dot."""
    test, dot, resource = name.partition('.')
    return (test, resource) if dot and name not in resources else ('', name)


def bindings_in(options: Iterable[str], test: str, resources: Collection[str]) -> Iterator[Binding]:
    """Give the resource values that -J sets for a run job of the class `test`."""
    position = 0
    for parts in map(_parts_of, options):
        if not parts:
            position += 1
            continue
        name, key, value = parts
        wanted, resource = _class_and_resource(name, resources)
        if wanted in ('', test):
            values = {key: None if value == '@none' else value}  # -S has the same word for None.
            yield Binding(resource, values, Layer.COMMAND_LINE, position=position)


def unmatched(
    options: Iterable[str], classes: Collection[str], resources: Collection[str]
) -> Iterator[tuple[str, str]]:
    """Give each class that -J names in vain, with a message."""
    for name, key, _ in filter(None, map(_parts_of, options)):
        test = _class_and_resource(name, resources)[0]
        if test and test not in classes:
            hint = suggestion(test, classes) or ' Correct it, or select that test too.'
            yield test, f'-J {name}.{key} has no effect: no test has the class {test!r}.{hint}'


def report_unmatched(session: Session, options: Iterable[str], cases: Iterable[Any]) -> None:
    classes = {type(case.check).__name__ for case in cases}
    resources = {name for partition in runtime().system.partitions for name in partition.resources}
    for test, message in unmatched(options, classes, resources):
        session.report([session.policy.finding('matches-nothing', test, message)], '-J', '')


def watch_variables(session: Session, variables: Collection[str]) -> None:
    """Watch -S only in a run that needs it, because every test is then made through us."""
    if session.replacements is None and any(name.endswith(_VARIABLE) for name in variables):
        session.replacements = {}
        patches.wrap(patches.SET_VARIABLE, partial(_set_variable, session.replacements))


def _set_variable(
    known: dict[type, Replacement], original: Callable[..., Any], test: Any, name: str, value: Any
) -> Any:
    if name == _VARIABLE and (text := remove_convertible(value)) is not value:
        with suppress(TypeError, ValueError):  # ReFrame itself reports a value that it can't read.
            after = typecheck.Dict[str, typecheck.Dict[str, object]](text)
            before = known[test].before if test in known else dict(test.extra_resources.items())
            known[test] = Replacement(before, after)
    return original(test, name, value)


def replacement_for(session: Session, test: Any) -> Replacement | None:
    """--repeat and its like derive a class of their own."""
    known = session.replacements or {}
    return next((known[kind] for kind in type(test).__mro__ if kind in known), None)
