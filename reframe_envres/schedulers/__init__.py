"""All that we know about schedulers, with one folder or file for each."""

from functools import cache
from pkgutil import resolve_name

from .base import Scheduler

__all__ = ['Scheduler', 'scheduler_named']

# By the name of ReFrame's backend. A site imports only those that it uses.
_SCHEDULERS = {
    'local': 'local:Local',
    'pbs': 'pbs:Pbs',
    'pbspro': 'pbs:Pbs',
    'sge': 'sge:Sge',
    'slurm': 'slurm:Slurm',
    'squeue': 'slurm:Slurm',
    'srunalloc': 'slurm.srunalloc:SrunAlloc',
    'torque': 'pbs:Torque',
}


@cache
def scheduler_named(name: str) -> Scheduler:
    """The lines of a scheduler that we don't know pass through."""
    kind = resolve_name(f'{__name__}.{_SCHEDULERS.get(name, "generic:Generic")}')
    scheduler: Scheduler = kind()
    return scheduler
