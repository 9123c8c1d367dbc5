"""These tests fail in several ways unless their jobs get the hour that they ask for."""

import os
from pathlib import Path

import reframe as rfm
import reframe.utility.sanity as sn

from .base import Base


class Counted(Base):
    time_limit = '1h'

    @property
    def is_cut(self):
        return self.job.time_limit < 3600

    @run_before('run')
    def count(self):
        with Path(os.environ['HOME'], 'jobs').open('a') as file:
            print(type(self).__name__, file=file)


class Tight(Counted):
    @sanity_function
    def has_its_time(self):
        return sn.assert_false(self.is_cut)


@rfm.simple_test
class FailsSanity(Tight):
    pass


@rfm.simple_test
class Slow(Counted):
    reference = {'*': {'speed': (10, -0.1, None, 'x')}}

    @performance_function('x')
    def speed(self):
        return 1 if self.is_cut else 10


@rfm.simple_test
class Raises(Counted):
    @run_after('run')
    def read(self):
        assert not self.is_cut


@rfm.simple_test
class Skips(Counted):
    @run_after('run')
    def read(self):
        self.skip_if(self.is_cut)


@rfm.simple_test
class Steady(Counted):
    pass


@rfm.simple_test
class Broken(Counted):
    executable = 'echo wrong'


class Reads(Counted):
    def check_output_of(self, other):
        assert other.job.time_limit == 3600
        self.executable = f'cat {other.stagedir}/rfm_job.out'


@rfm.simple_test
class Dependent(Reads):
    @run_after('init')
    def depend(self):
        self.depends_on('FailsSanity')

    @run_after('setup')
    def read(self):
        self.check_output_of(self.getdep('FailsSanity'))


@rfm.simple_test
class WithFixture(Reads):
    made = fixture(Tight)

    @run_after('setup')
    def read(self):
        self.check_output_of(self.made)
