"""These tests' options collide with their site's. No two ask for the same memory."""

import reframe as rfm
import reframe.utility.sanity as sn

CASES = 1


@rfm.simple_test
class T(rfm.RunOnlyRegressionTest):
    i = parameter(range(CASES))
    valid_systems = valid_prog_environs = ['*']
    executable = 'true'
    sanity_patterns = sn.assert_true(1)
    num_tasks_per_node = 1
    time_limit = '10m'

    @run_after('init')
    def ask(self):
        self.num_gpus_per_node = 1 + self.i % 4
        self.tags = {'large'} if self.i % 10 == 0 else set()
        self.extra_resources = {'memory': {'size': f'{1000 + self.i}Mi'}}

    @run_before('run')
    def options(self):
        self.job.options = ['--constraint=rack1|rack2']
