"""Which dialect a scheduler backend speaks, and how to call it."""

import copy
import functools
import os
from collections.abc import Iterable
from typing import Any

from ..dialects import Dialect, dialect_named
from ..layers import Layer, Line, Origin
from . import seams


def dialect_of(scheduler: Any) -> Dialect:
    # The nearest of ReFrame's own classes decides: SGE, LSF and OAR derive from PBS's.
    stock = next(cls for cls in type(scheduler).__mro__ if cls.__module__.startswith('reframe.'))
    name = stock.__name__.removesuffix('JobScheduler').lower()
    dialect = dialect_named(name)
    # A subclass with another prefix only borrows the code, for another scheduler.
    prefix = seams.read(scheduler, seams.PREFIX) or ''
    return dialect if prefix == dialect.prefix else dialect_named('')


@functools.cache
def submit_variables(scheduler: Any) -> frozenset[str]:
    """ReFrame 4.10 keeps these from sbatch, but for those on a list; earlier ones pass them all."""
    passed = seams.read(scheduler, seams.PASSED_VARIABLES)
    own = (name for name in os.environ if name.startswith('SBATCH_'))
    kept = frozenset(name for name in own if passed is None or name in passed)
    return kept.union(os.environ.keys() & {'SLURM_CLUSTERS'})


def option_lines(job: Any, resources: Iterable[Line]) -> tuple[Line, ...]:
    """All of a job's options with their layers, in the order in which stock writes them."""

    def lines(texts: list[str], layer: Layer) -> list[Line]:
        return [Line(text, Origin(layer)) for text in texts]

    return (
        *lines(job.sched_access, Layer.ACCESS),
        *resources,
        *lines(job.options, Layer.JOB_OPTIONS),
        *lines(job.cli_options, Layer.COMMAND_LINE),
    )


def with_options(job: Any, options: list[str]) -> Any:
    """A stand-in for `job` that has no options but these."""
    stand_in = copy.copy(job)
    stand_in.options = options
    seams.write(stand_in, seams.ACCESS, [])
    seams.write(stand_in, seams.CLI_OPTIONS, [])
    return stand_in
