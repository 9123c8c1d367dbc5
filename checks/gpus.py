import reframe as rfm
import reframe.utility.sanity as sn
from reframe.core.builtins import sanity_function


@rfm.simple_test
class GpuCheck(rfm.RunOnlyRegressionTest):
    """The job sees as many GPUs as it asked for: no fewer, and none of its neighbours'."""

    valid_systems = ['+gpu']
    valid_prog_environs = ['*']
    tags = {'gpu'}
    num_tasks_per_node = 1
    num_gpus_per_node = 2
    executable = 'python3'
    executable_opts = ['count_gpus.py']

    @sanity_function
    def sees_its_gpus(self):
        found = sn.extractsingle(r'^gpus: (\d+)$', self.stdout, 1, int)
        return sn.assert_eq(found, self.num_gpus_per_node, msg='the job sees {0} GPU(s), not {1}')
