import reframe as rfm

from suites.base import Base


class Needed(Base):
    pass


@rfm.simple_test
class Gpu(Base):
    tags = {'nightly', 'gpu'}
    maintainers = ['ops']
    num_gpus_per_node = 1
    needs = fixture(Needed, scope='environment')


@rfm.simple_test
class Cpu(Base):
    tags = {'nightly'}
    size = variable(int, value=1)

    @run_before('run')
    def ask(self):
        self.job.options = [f'--mem={self.size}G']


@rfm.simple_test
class Weekly(Base):
    i = parameter([1, 2])
    executable = 'false'


@rfm.simple_test
class Elsewhere(Base):
    valid_systems = ['other']
