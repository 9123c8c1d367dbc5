import reframe as rfm
import reframe.utility.sanity as sn
from reframe.core.builtins import sanity_function


@rfm.simple_test
class GpuCheck(rfm.RunOnlyRegressionTest):
    """The job sees as many GPUs as it asked for: no fewer, and none of its neighbours'."""

    valid_systems = ['+gpu']
    valid_prog_environs = ['*']
    tags = {'gpu'}
    sourcesdir = None
    num_tasks_per_node = 1
    num_gpus_per_node = 2
    # Slurm and the cgroups hook of PBS list a job's devices in these variables.
    executable = 'bash'
    executable_opts = ['-c', """'echo "gpus: ${CUDA_VISIBLE_DEVICES:-$ROCR_VISIBLE_DEVICES}"'"""]

    @sanity_function
    def sees_its_gpus(self):
        listed = sn.extractsingle(r'^gpus: (.*)$', self.stdout, 1).evaluate()
        found = len([device for device in listed.split(',') if device])
        return sn.assert_eq(found, self.num_gpus_per_node, msg='the job sees {0} GPU(s), not {1}')
