"""Slurm's entries in the registry."""

from ..base import Scheduler
from .control import SlurmControl
from .dialect import SlurmDialect
from .reader import SlurmReader
from .srunalloc import SrunAllocDialect

SLURM = Scheduler('slurm', SlurmDialect(), SlurmControl, SlurmReader(), 'Slurm')
# ReFrame knows no job id under this launcher, so we cannot ask Slurm about the job.
SRUNALLOC = Scheduler('srunalloc', SrunAllocDialect(), None, SlurmReader(), 'Slurm')
