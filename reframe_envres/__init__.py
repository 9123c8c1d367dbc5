"""Give ReFrame's jobs merged and checked directives. Call `enable()` in a site file."""

import os
import sys
from collections.abc import Mapping

__all__ = ['enable']


def enable(policy: str | os.PathLike[str] | Mapping[str, object] | None = None) -> None:
    """Switch the plugin on for this ReFrame process, unless `REFRAME_ENVRES=off`.

    `policy` is a dict, or the path of a YAML file, relative to the calling file. The rules of
    a further call's policy follow the earlier ones, and its other sections replace theirs.
    """
    from .plugin.activation import activate  # To import the package must not import ReFrame.

    caller = sys._getframe(1)
    activate(policy, caller.f_code.co_filename, caller.f_lineno)
