"""Tests with many faults, all of which the baselines beside them accept."""

import reframe as rfm
import reframe.utility.sanity as sn


class Base(rfm.RunOnlyRegressionTest):
    valid_systems = ['site:gpu']
    valid_prog_environs = ['plain']
    sourcesdir = None
    executable = 'true'
    sanity_patterns = sn.assert_true(1)


@rfm.simple_test
class Overridden(Base):
    pass


@rfm.simple_test
class Optioned(Base):
    pass


@rfm.simple_test
class Defaulted(Base):
    tags = {'defaulted'}


@rfm.simple_test
class Misspelt(Base):
    num_gpus_per_node = 1
    extra_resources = {'memory': {'sise': '4G'}, 'memroy': {'size': '1G'}}


@rfm.simple_test
class TooLarge(Base):
    size = parameter(['20G', '30G'])

    @run_before('run')
    def ask(self):
        self.job.options = [f'--mem={self.size}', '--export=TOKEN=$SECRET', '--time="5']


@rfm.simple_test
class Fails(Base):
    @run_before('run')
    def fail(self):
        raise KeyError('in a hook')
