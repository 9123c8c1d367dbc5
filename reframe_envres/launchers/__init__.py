"""All that we know about launchers. Each gives the variables that bind a job's tasks.

Only the running job knows its MPI, its modules' variables and whether it is confined to its CPUs.
So the variables go to bind.sh, which stands before the launcher and has the last word.
"""

from . import local, mpirun, srun
from .base import Family

HELPER_FILE = '.envres-bind.sh'  # The stage folders share a copy of bind.sh under this name.

# Each key is the name of one of ReFrame's launchers.
REGISTRY: dict[str, Family] = {
    'local': local.Local(),
    **dict.fromkeys(('srun', 'srunalloc'), srun.Srun()),
    **dict.fromkeys(('mpirun', 'mpiexec', 'mpirun-openmpi', 'mpirun-intelmpi'), mpirun.Mpirun()),
}
