"""Tell where a test's num_tasks comes from: ReFrame's default, the test itself, or the user.

A layout replaces the first two and keeps the third. A default layout yields to the second.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any

from reframe.core.fields import remove_convertible
from reframe.core.pipeline import RegressionTest

from . import patches

NAME = 'num_tasks'
_BY_PARAMETER = f'.{NAME}'  # -P gives this parameter to the tests that it generates.
# For each class, this has what -S has set, and whether the class had a value of its own before.
_typed: dict[type, tuple[str, bool]] = {}


class _Default(int):
    """ReFrame's default of one task. A test that assigns 1 replaces it with a plain int."""


@cache
def mark_default() -> None:
    """This has to come before the tests are loaded, because each class copies its defaults."""

    def with_subclasses(kind: Any) -> Iterator[Any]:
        yield kind
        for subclass in kind.__subclasses__():
            yield from with_subclasses(subclass)

    for kind in with_subclasses(RegressionTest):
        if _default_of(kind) == 1:
            kind.setvar(NAME, _Default(1))


@cache
def watch_typed() -> None:
    patches.wrap(patches.SET_VARIABLE, _set_variable)


def _set_variable(original: Callable[..., Any], kind: Any, name: str, value: Any) -> Any:
    if name == NAME and (text := remove_convertible(value)) is not value:
        was_own = _typed[kind][1] if kind in _typed else _is_own(_default_of(kind))
        _typed[kind] = text, was_own
    return original(kind, name, value)


def _default_of(kind: Any) -> object:
    with suppress(AttributeError, ValueError):  # A class may require the variable.
        return kind.var_space[NAME].default_value
    return _Default(1)


def _is_own(tasks: object) -> bool:
    is_marked = mark_default.cache_info().currsize
    return tasks != 1 or (bool(is_marked) and not isinstance(tasks, _Default))


def origin_of(test: Any) -> tuple[bool, bool]:
    """Tell whether the user has typed the test's num_tasks, and whether the test has its own."""
    kinds = (_typed[kind] for kind in type(test).__mro__ if kind in _typed)
    text, is_own = next(kinds, (None, _is_own(_default_of(type(test)))))
    text = getattr(test, _BY_PARAMETER, text)
    if text is not None and str(text).strip() == str(test.num_tasks):
        return True, is_own
    return False, _is_own(test.num_tasks)
