import reframe as rfm
import reframe.utility.sanity as sn
from reframe.core.builtins import run_after, sanity_function


@rfm.simple_test
class LayoutCheck(rfm.RunOnlyRegressionTest):
    """A task for each GPU on half of a node, whatever the node has."""

    valid_systems = ['+gpu']
    valid_prog_environs = ['plain']
    tags = {'gpu'}
    extra_resources = {'layout': {'task_per': 'gpu', 'share': '50%'}}
    prerun_cmds = [
        'python3 count_gpus.py',
        'echo "tasks: ${SLURM_NTASKS:-$(wc -l <"$PBS_NODEFILE")}"',
    ]
    executable = 'true'

    @run_after('setup')
    def use_the_cpus_of_a_task(self):
        self.env_vars['OMP_NUM_THREADS'] = self.num_cpus_per_task

    @sanity_function
    def has_a_task_for_each_gpu(self):
        gpus = sn.extractsingle(r'^gpus: (\d+)$', self.stdout, 1, int)
        tasks = sn.extractsingle(r'^tasks: (\d+)$', self.stdout, 1, int)
        return sn.all(
            [
                sn.assert_eq(gpus, self.num_gpus_per_node, msg='the job sees {0} GPU(s), not {1}'),
                sn.assert_eq(tasks, self.num_tasks, msg='the job has {0} task(s), not {1}'),
            ]
        )
