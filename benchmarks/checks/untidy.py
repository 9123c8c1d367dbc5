"""The benchmark repeats what follows the imports, with another number in the place of 0000."""

import reframe as rfm
import reframe.utility.sanity as sn


class Input0000(rfm.RunOnlyRegressionTest):
    executable = 'true'
    sanity_patterns = sn.assert_true(1)
    time_limit = '5m'


@rfm.simple_test
class Solver0000(rfm.RunOnlyRegressionTest):
    data = fixture(Input0000, scope='session')
    valid_systems = valid_prog_environs = ['*']
    executable = 'true'
    sanity_patterns = sn.assert_true(1)
    tags = {'team0000'}
    time_limit = '5h'
    extra_resources = {'memory': {'size': '3Gi'}, 'scrach': {'disks': 2}}

    @run_before('run')
    def options(self):
        self.job.options = ['--mem=5G', '--exclusiv', '--comment=case0000']
