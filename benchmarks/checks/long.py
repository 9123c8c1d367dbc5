"""Each of these tests runs for ten minutes."""

import reframe as rfm
import reframe.utility.sanity as sn


@rfm.simple_test
class T(rfm.RunOnlyRegressionTest):
    i = parameter(range(20))
    valid_systems = valid_prog_environs = ['*']
    executable = 'sleep 600'
    sanity_patterns = sn.assert_true(1)
    num_tasks_per_node = 1
    time_limit = '15m'

    @run_after('init')
    def ask(self):
        self.extra_resources = {'memory': {'size': f'{1000 + self.i}M'}}
