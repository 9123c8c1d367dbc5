import sys

import reframe as rfm
import reframe.utility.sanity as sn


@rfm.simple_test
class T(rfm.RunOnlyRegressionTest):
    i = parameter(range(16))
    valid_systems = valid_prog_environs = ['*']
    time_limit = '2h'
    extra_resources = {'memory': {'size': '40Gi'}}
    executable = sys.executable
    executable_opts = ['-c', '"import time; b = bytes([1]) * (100 << 20); time.sleep(20);print(1)"']

    @sanity_function
    def has_ended(self):
        return sn.assert_found('1', self.stdout)
