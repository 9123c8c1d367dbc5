"""Work out what a job gets. A run, `explain` and `lint` all go through `resolve`.

Nothing here reads a file, runs a command or looks at a clock. The caller hands in the two things
that may: ReFrame's backend, and the cluster.
"""

from .context import Backend
from .layout import with_shape
from .search import lay_out, resolve
from .steps import preview

__all__ = ['Backend', 'lay_out', 'preview', 'resolve', 'with_shape']
