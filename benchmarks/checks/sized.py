"""No two of these tests ask for the same memory."""

import os

import reframe as rfm
import reframe.utility.sanity as sn


@rfm.simple_test
class T(rfm.RunOnlyRegressionTest):
    i = parameter(range(int(os.environ['BENCHMARK_JOBS'])))
    valid_systems = valid_prog_environs = ['*']
    executable = f'sleep {os.environ["BENCHMARK_SECONDS"]}'
    sanity_patterns = sn.assert_true(1)
    num_tasks_per_node = 1
    time_limit = '15m'

    @run_after('init')
    def ask(self):
        self.extra_resources = {'memory': {'size': f'{1000 + self.i}M'}}
