"""Give ReFrame's jobs merged and checked directives. Call `enable()` in a site file."""

# A site file may be read by any ReFrame that a site has. So this file runs on Python 3.6 too, and
# imports only the standard library until the plugin is known to be wanted.
import os
import sys
from collections.abc import Mapping

__all__ = ['enable']

SWITCH = 'REFRAME_ENVRES'
OFF, ON = ('off', '0', 'false', 'no'), ('', 'on', '1', 'true', 'yes')
_OLDEST_PYTHON = (3, 10)


def enable(policy: 'str | os.PathLike[str] | Mapping[str, object] | None' = None) -> None:
    """Switch the plugin on for this ReFrame process, unless `REFRAME_ENVRES=off`.

    `policy` is a dict, or the path of a YAML file, relative to the calling file. The rules of
    a further call's policy follow the earlier ones, and its other sections replace theirs.
    """
    if is_wanted():
        from .plugin.shortcuts import hide_imported_code

        hide_imported_code()
        from .plugin.activation import activate

        caller = sys._getframe(1)
        activate(policy, caller.f_code.co_filename, caller.f_lineno)


def is_wanted() -> bool:
    """Tell whether the plugin is to be switched on. If it then cannot run here, say why."""
    if os.environ.get(SWITCH, '').strip().lower() in OFF:
        return False
    problem = why_not_this_python()
    if problem:
        raise SystemExit(f'{problem} {SWITCH}=off runs without the plugin.')
    return True


def why_not_this_python() -> str:
    """Some of the packages that we need are compiled for one release of Python."""
    running = f'python{sys.version_info[0]}.{sys.version_info[1]}'
    made_for = [x for x in __file__.split(os.sep)[-4:-3] if x.startswith('python3.')]
    if sys.version_info[:2] < _OLDEST_PYTHON:
        return f'reframe-envres needs Python 3.10 or later, and ReFrame runs on {running}.'
    if made_for and made_for[0].rstrip('t') != running:
        return (
            f'reframe-envres was installed with {made_for[0]}, and ReFrame runs on {running}. '
            f'Install it again with {sys.executable}.'
        )
    return ''
