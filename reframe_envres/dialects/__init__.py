"""Each scheduler's grammar: how it quotes, parses, merges and spells directives."""

from .base import Dialect
from .passthrough import Local, Passthrough
from .pbs import Pbs, Torque
from .slurm import Slurm

__all__ = ['DIALECTS', 'PASSTHROUGH', 'Dialect']

PASSTHROUGH = Passthrough()

# By the name of ReFrame's backend.
DIALECTS: dict[str, Dialect] = {
    'local': Local(),
    'slurm': Slurm(),
    'squeue': Slurm(),
    'pbs': Pbs(),
    'pbspro': Pbs(),
    'torque': Torque(),
}
