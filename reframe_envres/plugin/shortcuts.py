"""Spare ReFrame work whose result it throws away, or knows already.

No shortcut may change what a user sees. Each is right only for the text of ReFrame's function that
the table of patches names by its checksum. A function with any other text is left alone.
"""

import atexit
import functools
import gc
import sys
import warnings
from collections.abc import Callable
from typing import Any

from reframe.core.warnings import ReframeDeprecationWarning

from . import patches
from .patches import Original


def install() -> None:
    for patch, shortcut in SHORTCUTS.items():
        if patches.is_unchanged(patch):
            patches.wrap(patch, shortcut)


@functools.cache
def hide_imported_code() -> None:
    """Nearly all that exists by now is code, which the garbage collector would search many times.

    Call this before the rest of the plugin is imported, because that sets off such a search.
    """
    gc.freeze()
    atexit.register(gc.unfreeze)  # Otherwise a file could stay unflushed.


def _warn_unless_ignored(warn: Original, *arguments: Any, **keywords: Any) -> None:
    """ReFrame reads the source of the whole stack to find the user's line, and warns only then.

    It does that for each deprecated attribute of a test, for each line of its log, although it has
    just told Python to ignore those warnings. In looking for the user's line it passes over all
    modules whose names start with `reframe`, and so over ours too.
    """
    ignores_all = ('ignore', None, ReframeDeprecationWarning, None, 0)
    # With this flag of Python 3.14, the filters that are in force are not in `warnings.filters`.
    is_in_force = not getattr(sys.flags, 'context_aware_warnings', False)
    if not (is_in_force and warnings.filters and warnings.filters[0] == ignores_all):
        warn(*arguments, **keywords)


def _format_field(format_field: Original, value: object) -> object:
    """ReFrame turns every attribute of a test into JSON for each line of its log.

    Most of them are None, False or a small number.
    """
    if value is None or type(value) in (bool, int):
        return _format_once(format_field, value)
    return format_field(value)


@functools.lru_cache(maxsize=256, typed=True)
def _format_once(format_field: Original, value: object) -> object:
    return format_field(value)


def _select_partition(
    select: Original, config: Any, system_fullname: str | None = None, *more: Any, **keywords: Any
) -> Any:
    """For each partition, ReFrame copies all systems and partitions, and then drops the others."""
    system, _, partition = (system_fullname or '').partition(':')
    if not partition or system_fullname in (patches.read(config, patches.SELECTED) or ()):
        return select(config, system_fullname, *more, **keywords)
    whole = patches.read(config, patches.WHOLE_CONFIG)
    systems = [entry for entry in whole['systems'] if entry['name'] == system]
    if systems:
        own = [entry for entry in systems[0]['partitions'] if entry['name'] == partition]
        systems[0] = {**systems[0], 'partitions': own}
    with patches.shadowed(config, patches.WHOLE_CONFIG, {**whole, 'systems': systems}):
        return select(config, system_fullname, *more, **keywords)


SHORTCUTS: dict[patches.Patch, Callable[..., Any]] = {
    **dict.fromkeys(patches.DEPRECATION_WARNINGS, _warn_unless_ignored),
    patches.FORMAT_FIELD: _format_field,
    patches.SELECT_PARTITION: _select_partition,
}
