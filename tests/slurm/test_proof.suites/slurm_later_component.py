import reframe as rfm

from suites.base import Base, hold


@rfm.simple_test
class Above(Base):
    extra_resources = {'memory': {'size': '100Mi', 'max': '400Mi'}}
    executable = f'srun --het-group=1 {hold(500, 120)}'

    @run_before('run')
    def ask(self):
        self.job.options = ['hetjob', '-n1', '--mem=400M']
