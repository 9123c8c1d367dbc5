"""Slurm's srun binds the tasks itself, once it is told to put them side by side."""

import re
from collections.abc import Sequence

from ..model.binding import Plan, Tasks
from ..model.units import divide_up
from .base import BoundByTheTest, Family, NotBound, Variables, check_count, values_of

_CPUS = ('-c', '--cpus-per-task')
# These bind a task to hardware threads already, and srun refuses --cpu-bind beside them.
_CHOOSING_THREADS = ('--hint', '--threads-per-core', '--ntasks-per-core', '--extra-node-info', '-B')
_GPU_OPTIONS = ('--gpu-bind', '--gpus-per-task', '--ntasks-per-gpu', '--tres-bind')
_GPU_COUNTS = ('--gres', '--gpus', '-G', '--gpus-per-node', '--tres-per-task')

_ONE_THREAD = re.compile(r'--hint[= ]nomultithread|--threads-per-core[= ]1(?!\d)')


def uses_one_thread(options: Sequence[str]) -> bool:
    """Tell whether these options of a launcher make a core count as one CPU."""
    return bool(_ONE_THREAD.search(' '.join(options)))


class Srun(Family):
    program = re.compile(r'(?:.*/)?srun')
    own_binding = re.compile(r'--cpu[-_]bind|--dist\w*|-m\S*|--multi-prog|--overcommit|-O')

    def check(self, words: Sequence[str], tasks: Tasks) -> None:
        super().check(words, tasks)
        check_count(words, tasks.total, '-n', '--ntasks')
        check_count(words, tasks.on_a_node, '--ntasks-per-node', '--tasks-per-node')
        check_count(words, tasks.cpus, *_CPUS)
        if tasks.total and tasks.on_a_node:
            check_count(words, divide_up(tasks.total, tasks.on_a_node), '-N', '--nodes')

    def variables(self, words: Sequence[str], plan: Plan) -> Variables:
        found: Variables = {}
        # srun refuses --cpus-per-task beside this, and then --cpu-bind would leave a task one CPU.
        has_cpus_by_gpu = any(values_of(words, '--cpus-per-gpu'))
        if not has_cpus_by_gpu and not any(values_of(words, *_CPUS)):
            found['SRUN_CPUS_PER_TASK'] = plan.cpus  # Slurm 22.05 does not take the job's.
        if not plan.tasks.own_order:
            is_dealt = plan.parts and plan.parts[0] == 'socket'
            found['SLURM_DISTRIBUTION'] = 'block:cyclic' if is_dealt else 'block:block'
        if not has_cpus_by_gpu and not any(values_of(words, *_CHOOSING_THREADS)):
            found['SLURM_CPU_BIND'] = 'threads'
        return found

    def gpu_variables(self, words: Sequence[str], tasks: Tasks) -> Variables:
        if own := tasks.own_gpus or next((x for x, _ in values_of(words, *_GPU_OPTIONS)), None):
            raise BoundByTheTest(f'it has {own}')
        gpus, on_a_node = tasks.gpus, tasks.on_a_node
        if not gpus:
            raise NotBound('it does not say how many GPUs a node has. Ask for them per node')
        if not on_a_node:
            raise NotBound('it does not say how many tasks a node gets. Set num_tasks_per_node')
        is_allocating = any(values_of(words, '--job-name'))  # Its options are the job's own.
        if not is_allocating and any(values_of(words, *_GPU_COUNTS)):
            raise BoundByTheTest('its launcher asks for GPUs itself')
        if gpus > on_a_node and not gpus % on_a_node:
            return {'SLURM_GPU_BIND': f'per_task:{gpus // on_a_node}'}
        if on_a_node % gpus:
            raise NotBound(f'{gpus} GPU(s) cannot be divided evenly among {on_a_node} tasks')
        return {'SLURM_GPU_BIND': f'single:{on_a_node // gpus}'}
