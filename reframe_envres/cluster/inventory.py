"""Ask a scheduler about its queues and nodes."""

from ..tools.pbs_limits import PbsCluster
from ..tools.slurm_limits import SlurmCluster
from .commands import Commands


def slurm(commands: Commands, cluster: str) -> SlurmCluster:
    scontrol = ('scontrol', *([f'--clusters={cluster}'] if cluster else []))
    return SlurmCluster.read(
        commands.run(*scontrol, '-a', '-o', 'show', 'partition'),
        commands.run(*scontrol, '-a', '-o', 'show', 'node'),
        commands.run(*scontrol, 'show', 'config'),
    )


def pbs(commands: Commands) -> PbsCluster:
    # With no names, as some releases print only the first of several as JSON.
    return PbsCluster.read(
        commands.run('qstat', '-Bf', '-F', 'json'),
        commands.run('qstat', '-Qf', '-F', 'json'),
        commands.run('pbsnodes', '-av', '-F', 'json'),
    )
