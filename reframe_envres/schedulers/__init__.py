"""This folder has all that we know about schedulers, with one folder or file for each."""

from functools import cache
from pkgutil import resolve_name

from .base import Scheduler

__all__ = ['REGISTRY', 'Scheduler', 'scheduler_named']

# The keys are the names of ReFrame's backends. A site imports only the schedulers that it uses.
REGISTRY = {
    'local': f'{__name__}.local:THIS_MACHINE',
    'pbs': f'{__name__}.pbs.scheduler:PBS',
    'pbspro': f'{__name__}.pbs.scheduler:PBS',
    'sge': f'{__name__}.sge.dialect:SGE',
    'slurm': f'{__name__}.slurm.scheduler:SLURM',
    'squeue': f'{__name__}.slurm.scheduler:SLURM',
    'srunalloc': f'{__name__}.slurm.scheduler:SRUNALLOC',
    'torque': f'{__name__}.pbs.scheduler:TORQUE',
}


@cache
def scheduler_named(name: str) -> Scheduler:
    """Find a scheduler. The lines of one that we don't support are copied unchanged."""
    scheduler: Scheduler = resolve_name(REGISTRY.get(name, f'{__name__}.generic:UNSUPPORTED'))
    return scheduler
