import reframe as rfm

from suites.base import Base


@rfm.simple_test
class T(Base):
    @run_before('run')
    def ask(self):
        self.job.options = ['--gres=gpu:a100:2', '-C rack2']
