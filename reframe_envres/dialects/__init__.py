"""Each scheduler's grammar: how it quotes, parses, merges, measures and spells directives."""

from functools import cache
from pkgutil import resolve_name

from .base import Dialect

__all__ = ['Dialect', 'dialect_named']

# By the name of ReFrame's backend. A site imports only those that it uses.
_DIALECTS = {
    'local': 'passthrough:Local',
    'pbs': 'pbs:Pbs',
    'pbspro': 'pbs:Pbs',
    'slurm': 'slurm:Slurm',
    'squeue': 'slurm:Slurm',
    'torque': 'pbs:Torque',
}


@cache
def dialect_named(backend: str) -> Dialect:
    """The lines of a backend that we don't know pass through."""
    kind = resolve_name(f'{__name__}.{_DIALECTS.get(backend, "passthrough:Passthrough")}')
    dialect: Dialect = kind()
    return dialect
