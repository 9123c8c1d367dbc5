import reframe as rfm

from suites.base import Base


@rfm.simple_test
class Same(Base):
    i = parameter(range(20))


@rfm.simple_test
class Merged(Base):
    i = parameter(range(20))

    @run_before('run')
    def ask(self):
        self.job.options = ['--gres=gpu:1']


@rfm.simple_test
class Mended(Base):
    extra_resources = {'r': {'x': None, 'name': 'a'}}
