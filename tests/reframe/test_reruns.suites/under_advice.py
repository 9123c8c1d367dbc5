"""These tests ask for an hour and 1 GiB. Their jobs note their names, for a fake Slurm."""

import os

import reframe as rfm
import reframe.utility.sanity as sn

from suites.base import Base

HOME = os.environ.get('HOME')


class Counted(Base):
    time_limit = '1h'
    extra_resources = {'memory': {'size': '1Gi'}}
    work = ':'

    @run_before('run')
    def count(self):
        name = type(self).__name__
        once = f'once() {{ mkdir {HOME}/{name}.once 2>/dev/null; }}'
        self.prerun_cmds = [f'echo {name} >>{HOME}/jobs', once, self.work]


class Tight(Counted):
    work = 'sleep 400'


@rfm.simple_test
class Long(Tight):
    pass


@rfm.simple_test
class Large(Counted):
    work = 'echo done size=20; hog 300 1; echo size=300'

    @performance_function('MiB')
    def largest(self):
        return sn.max(sn.extractall(r'size=(\d+)', self.stdout, 1, int))


@rfm.simple_test
class Raises(Tight):
    @run_after('run')
    def read(self):
        with open(f'{self.stagedir}/rfm_job.out') as file:
            assert 'done' in file.read()


@rfm.simple_test
class Skips(Tight):
    @run_after('run')
    def read(self):
        self.skip_if(self.job.state == 'TIMEOUT')


@rfm.simple_test
class Hangs(Counted):
    work = 'once && touch hung && sleep 99999'


@rfm.simple_test
class HangsAtItsEnd(Counted):
    work = 'echo done; once && sleep 99999'


@rfm.simple_test
class Hiccups(Counted):
    work = 'once && exit 1'


@rfm.simple_test
class Cancelled(Counted):
    work = 'once && scancel'


@rfm.simple_test
class LeavesAFile(Tight):
    work = 'once && echo done >result; sleep 400'
    executable = 'cat result'


@rfm.simple_test
class Steady(Counted):
    pass


class Reads(Counted):
    def check_output_of(self, other):
        assert (other.time_limit, other.extra_resources) == (3600, {'memory': {'size': '1Gi'}})
        self.executable = f'cat {other.stagedir}/rfm_job.out'


@rfm.simple_test
class Dependent(Reads):
    @run_after('init')
    def depend(self):
        self.depends_on('Long')

    @run_after('setup')
    def read(self):
        self.check_output_of(self.getdep('Long'))


@rfm.simple_test
class WithFixture(Reads):
    made, steady = fixture(Tight), fixture(Counted)

    @run_after('setup')
    def read(self):
        self.check_output_of(self.steady)
        self.check_output_of(self.made)
