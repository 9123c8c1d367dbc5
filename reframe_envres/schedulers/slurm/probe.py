"""Read the memory of a Slurm job exactly, and tell how Slurm itself measures it."""

import re
from functools import partial

from ...model.units import KIB, MIB
from ..commands import ClusterError
from ..control import MEMORY_PROBE, MemoryProbe
from ..status import AccountingMethod, JobRef, Usage
from .commands import SlurmCommands

_USUAL_INTERVAL = 30  # Slurm samples every so many seconds by default.
# Of the variables that srun reads, only these are not about a job or a step.
_TO_REACH_SLURM = ('SLURM_CONF', 'SLURM_CONF_SERVER', 'SLURM_JWT')
_PROBE_STEP = (
    *('--overlap', '--mem=0', '--gres=none', '--cpus-per-task=1', '--cpu-bind=none', '--mpi=none'),
    *('--ntasks-per-node=1', '--input=none', '--job-name=envres-memory'),
)
_MOST_PARTS = 4  # If no figure points to one part of a job, this many get an exact reading.


class SlurmProbe(MemoryProbe):
    def __init__(self, slurm: SlurmCommands) -> None:
        self._slurm = slurm

    def method(self) -> AccountingMethod:
        kind, settings = (
            self._slurm.setting('JobAcctGatherType'),
            self._slurm.setting('JobAcctGatherParams'),
        )
        if kind.endswith(('none', '(null)')):
            return AccountingMethod('Slurm has no JobAcctGatherType here', is_blind=True)
        frequency = re.match(r'(?:.*task=)?(\d+)', self._slurm.setting('JobAcctGatherFrequency'))
        method = partial(
            AccountingMethod, interval=int(frequency[1]) if frequency else _USUAL_INTERVAL
        )
        if kind.endswith('cgroup') and 'no_file_cache' not in settings.lower():
            return method('jobacct_gather/cgroup may count the page cache')
        if kind.endswith('linux') and 'usepss' not in settings.lower():
            return method('with no UsePss it counts a shared page once for each process')
        return method('that may take in mapped files', may_overcount=not kind)

    def measure(self, job: JobRef, usage: Usage, limit: float) -> int | None:
        """Read the memory in a step of our own, with one task on each node."""
        parts = self._slurm.running_parts([job])
        given = self._slurm.commands.environment
        own = (n for n in given if n in _TO_REACH_SLURM or not n.startswith(('SLURM', 'SRUN_')))
        srun = partial(self._slurm.commands.within({name: given[name] for name in own}).run, 'srun')
        script = f'{MEMORY_PROBE.read_text()}\nmeasure SLURM_JOB_ID SLURMD_NODENAME SLURM_CONF'
        sizes = []
        for part in [part for part in parts if part.id == usage.part] or parts[:_MOST_PARTS]:
            step = [f'--jobid={part.id}']
            if part.component:
                step = [f'--jobid={part.job}', f'--het-group={part.component}']
            step += [f'--nodes={part.nodes}', f'--ntasks={part.nodes}', *_PROBE_STEP]
            found = re.findall(r'^\d+$', srun(*step, '/bin/sh', '-c', script), re.MULTILINE)
            if len(found) < int(part.nodes):
                raise ClusterError('srun gave no reading for some of its nodes.')
            sizes += [int(size) * KIB for size in found]
        return max(sizes, default=None)

    def node_memory(self) -> dict[str, int]:
        listing = self._slurm.run('sinfo', '-a', '-h', '-N', '-o', '%N|%m')
        sizes = re.findall(r'^(\S+)\|(\d{2,12})$', listing, re.MULTILINE)
        return {name: int(size) * MIB for name, size in sizes}
