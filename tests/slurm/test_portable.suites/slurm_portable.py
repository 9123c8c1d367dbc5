import reframe as rfm

from suites.base import Base


@rfm.simple_test
class Odd(Base):
    num_cpus_per_task = 3
    extra_resources = {'memory': {'size': '1000M'}}


@rfm.simple_test
class Half(Base):
    @run_before('run')
    def ask(self):
        self.job.options = ['-C intel', '--mem=50%', '--gpus-per-node=50%', '-c 25%']


@rfm.simple_test
class Exclusive(Base):
    exclusive_access = True
    extra_resources = {'memory': {'size': '8G'}}
