"""Each of these tests has a mistake in what it asks for. ReFrame's dry run accepts them all."""

import reframe as rfm
import reframe.utility.sanity as sn


class Hostname(rfm.RunOnlyRegressionTest):
    valid_systems = ['hpc:main']
    valid_prog_environs = ['*']
    executable = 'hostname'

    @sanity_function
    def has_finished(self):
        return sn.assert_found(r'\w', self.stdout)


@rfm.simple_test
class Soak(Hostname):
    valid_systems = ['hpc:small']
    time_limit = '2h'


@rfm.simple_test
class BigMatrix(Hostname):
    extra_resources = {'memory': {'size': '100G'}}


@rfm.simple_test
class Solver(Hostname):
    extra_resources = {'memroy': {'size': '8G'}}
