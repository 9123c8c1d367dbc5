import reframe as rfm
import reframe.utility.sanity as sn
from reframe.core.builtins import sanity_function


@rfm.simple_test
class NodeShareCheck(rfm.RunOnlyRegressionTest):
    """One request for every machine: all of a node's GPUs, and its CPUs' share of the memory."""

    valid_systems = ['*']
    valid_prog_environs = ['plain']
    tags = {'gpu'}
    num_tasks_per_node = 1
    num_cpus_per_task = 2
    extra_resources = {'gpu': {'num_gpus_per_node': 'all'}, 'memory': {'size': 'proportional'}}
    prerun_cmds = ['python3 count_gpus.py']
    executable = 'python3'
    executable_opts = ['hold_memory.py', '64', '2']

    @sanity_function
    def got_its_share(self):
        checks = [sn.assert_found(r'^held: 64', self.stdout)]
        if not self.current_partition.scheduler.is_local:
            checks += [
                sn.assert_found(r'^gpus: [1-9]', self.stdout, msg='the job sees no GPU'),
                sn.assert_found(r'^granted: [1-9]', self.stdout, msg='no memory is reserved'),
            ]
        return sn.all(checks)
