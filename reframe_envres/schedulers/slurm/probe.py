"""Read the memory of a Slurm job exactly, and tell how Slurm itself measures it."""

import re
from functools import partial

from ...model.units import KIB, MIB
from ..commands import ClusterError
from ..control import MEMORY_PROBE, MemoryProbe
from ..status import AccountingMethod, JobRef, KernelReading, Usage
from . import kernel_peak
from .commands import SlurmCommands
from .settings import method_of

# Of the variables that srun reads, only these are not about a job or a step.
_TO_REACH_SLURM = ('SLURM_CONF', 'SLURM_CONF_SERVER', 'SLURM_JWT')
# A file in a RAM disk belongs to no process, so only the job's cgroup can tell of it.
_MEASURE = """
find_cgroup && read_cgroup && shared_kib=$((shared / 1024))
measure SLURM_JOB_ID SLURMD_NODENAME SLURM_CONF
"""
_MOST_PARTS = 4  # If no figure points to one part of a job, this many get an exact reading.


class SlurmProbe(MemoryProbe):
    def __init__(self, slurm: SlurmCommands) -> None:
        self._slurm = slurm

    def method(self) -> AccountingMethod:
        return method_of(self._slurm.settings())

    def prepare_kernel_reading(self, job: JobRef, interval: float) -> None:
        kernel_peak.prepare(job, interval)

    def kernel_reading(self, job: JobRef) -> KernelReading | None:
        return kernel_peak.read(job)

    def measure(self, job: JobRef, usage: Usage, limit: float) -> int | None:
        """Read the memory in a step of our own, with one task on each node."""
        parts = self._slurm.running_parts([job])
        given = self._slurm.commands.environment
        own = (n for n in given if n in _TO_REACH_SLURM or not n.startswith(('SLURM', 'SRUN_')))
        srun = partial(self._slurm.commands.within({name: given[name] for name in own}).run, 'srun')
        script = MEMORY_PROBE.read_text() + kernel_peak.JOB_CGROUP.read_text() + _MEASURE
        sizes = []
        for part in [part for part in parts if part.id == usage.part] or parts[:_MOST_PARTS]:
            step = [f'--jobid={part.id}']
            if part.component:
                step = [f'--jobid={part.job}', f'--het-group={part.component}']
            step += [f'--nodes={part.nodes}', f'--ntasks={part.nodes}', *kernel_peak.STEP_OPTIONS]
            found = re.findall(r'^\d+$', srun(*step, '/bin/sh', '-c', script), re.MULTILINE)
            if len(found) < int(part.nodes):
                raise ClusterError('srun gave no measurement for some of its nodes.')
            sizes += [int(size) * KIB for size in found]
        return max(sizes, default=None)

    def node_memory(self) -> dict[str, int]:
        listing = self._slurm.run('sinfo', '-a', '-h', '-N', '-o', '%N|%m')
        sizes = re.findall(r'^(\S+)\|(\d{2,12})$', listing, re.MULTILINE)
        return {name: int(size) * MIB for name, size in sizes}
