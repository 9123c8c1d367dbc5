import reframe as rfm
import reframe.utility.sanity as sn
from reframe.core.builtins import run_after, sanity_function, variable


@rfm.simple_test
class MemoryCheck(rfm.RunOnlyRegressionTest):
    """The scheduler grants the memory that the test asks for, and the job can fill most of it."""

    request_mib = variable(int, value=256)
    valid_systems = ['*']
    valid_prog_environs = ['*']
    num_tasks_per_node = 1
    executable = 'python3'

    @run_after('setup')
    def ask_for_memory(self):
        self.extra_resources = {'memory': {'size': f'{self.request_mib}Mi'}}
        self.executable_opts = ['hold_memory.py', str(self.request_mib * 3 // 4), '2']

    @sanity_function
    def got_its_memory(self):
        reserves = not self.current_partition.scheduler.is_local
        granted = sn.extractsingle(r'^granted: (\w+)', self.stdout, 1)
        return sn.all(
            [
                sn.assert_eq(granted, str(self.request_mib) if reserves else 'unreserved'),
                sn.assert_found(r'^held: ', self.stdout, msg='the job could not fill its memory'),
            ]
        )


@rfm.simple_test
class MemoryBurstCheck(rfm.RunOnlyRegressionTest):
    """With memory_oversubscription in the policy, a job may use more than it reserves."""

    valid_systems = ['+oversubscription']
    valid_prog_environs = ['*']
    num_tasks_per_node = 1
    extra_resources = {'memory': {'size': '64Mi', 'max': '512Mi'}}
    executable = 'python3'
    executable_opts = ['hold_memory.py', '200', '2']

    @sanity_function
    def survived(self):
        return sn.assert_found(r'^held: 200', self.stdout)
