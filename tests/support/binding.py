"""Run ReFrame beside a real Slurm and real MPIs, and read which CPUs each task has got.

`binding-sandbox` describes the two nodes. Their CPUs are faked, so a mask is what the launcher has
asked of the kernel. A job starts `$WHERE` to print its masks.
"""

import os
import re
import shutil
from pathlib import Path
from typing import NamedTuple

from .releases import CACHE
from .runs import Site

SANDBOX = Path(__file__).with_name('binding-sandbox')
NODE = {'cpus': 16, 'threads_per_core': 2, 'sockets': 2, 'numa_nodes': 4, 'gpus': 4}
CORES_OF = {'numa': 2, 'socket': 4}
AS_ROOT = {'OMPI_ALLOW_RUN_AS_ROOT': '1', 'OMPI_ALLOW_RUN_AS_ROOT_CONFIRM': '1'}
_FROM_DEBIAN = {'openmpi4': 'mpirun.openmpi', 'mpich': 'mpirun.mpich'}
_FROM_CONDA_FORGE = ('openmpi5', 'intelmpi')  # .ci/run installs these beside the unpacked Slurms.
MPIS = (*_FROM_DEBIAN, *_FROM_CONDA_FORGE)


def missing_needs():
    needed = ('gcc', 'lstopo-no-graphics', 'ip', 'unshare', *_FROM_DEBIAN.values())
    lacks = [name for name in needed if not shutil.which(name, path=f'{os.environ["PATH"]}:/sbin')]
    return lacks + ['root'] * bool(os.geteuid())


def folder_of(mpi, scratch):
    """Give a folder for the PATH that has the MPI's mpirun, or None if it is not installed."""
    if mpi in _FROM_CONDA_FORGE:
        folder = CACHE / mpi / 'bin'
        return folder if (folder / 'mpirun').exists() else None
    folder = scratch / mpi
    folder.mkdir(exist_ok=True)
    for name in ('mpirun', 'mpiexec'):
        (folder / name).write_text(f'#!/bin/sh\nexec {_FROM_DEBIAN[mpi]} "$@"\n')
        (folder / name).chmod(0o755)
    return folder


class BindingSite(Site):
    """Each call of `reframe` gets a new Slurm, which ends with it."""

    def __init__(self, folder, slurm_prefix):
        path = f'{slurm_prefix}/bin:{slurm_prefix}/sbin:' if slurm_prefix else ''
        variables = {**AS_ROOT, 'PATH': path + os.environ['PATH']}
        super().__init__(folder, variables, scheduler='squeue', launcher='srun', max_jobs=100)
        self.mpis = {mpi: str(x) for mpi in MPIS if (x := folder_of(mpi, folder))}
        self.before = ''  # The sandbox runs these commands first, such as jobs that hold cores.

    def call(self, *command, **variables):
        if command[0] == 'reframe':
            command = ('bash', SANDBOX, 'bash', '-c', f'{self.before}\n"$@"', 'bash', *command)
        return super().call(*map(str, command), **variables)


class Task(NamedTuple):
    host: str
    cpus: frozenset
    threads: int
    places: list  # Each thread has these CPUs. It is empty if all have the task's.
    gpus: str

    @property
    def cores(self):
        return {cpu // 2 for cpu in self.cpus}


def cpus_in(text):
    ranges = ([int(end) for end in part.split('-')] for part in text.split(','))
    return frozenset(cpu for ends in ranges for cpu in range(ends[0], ends[-1] + 1))


def tasks_in(output):
    """Read the lines of where.c, in the order of the ranks."""
    # Another task's errors may stand at the start of a line.
    lines = re.findall(r'where rank=.*', output.replace('\0', ''))
    found = [dict(word.split('=', 1) for word in line.split()[1:]) for line in lines]
    found.sort(key=lambda task: int(task['rank'].replace('-', '0')))
    return [
        Task(
            task['host'],
            cpus_in(task['cpus']),
            int(task['threads']),
            [cpus_in(x) for x in task['places'].split('|') if x != 'same'],
            task['cuda'],
        )
        for task in found
    ]


def faults_of(tasks, count, cores, unit):
    """Name what is wrong with `count` tasks that should have `cores` each, or 0 for one CPU."""
    held = [[(task.host, x) for x in sorted(task.cores if cores else task.cpus)] for task in tasks]
    every = [x for own in held for x in own]
    size = CORES_OF.get(unit)
    found = {
        'count': len(tasks) != count,
        'size': any(len(own) != (cores or 1) for own in held),
        'shared': len(set(every)) < len(every),
        'order': bool(cores) and every != sorted(every),
        'across': bool(size) and any(len({x // size for x in t.cores}) > 1 for t in tasks),
    }
    return [name for name, holds in found.items() if holds]
