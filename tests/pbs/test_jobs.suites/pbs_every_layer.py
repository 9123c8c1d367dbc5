import reframe as rfm

from suites.base import Base


@rfm.simple_test
class T(Base):
    num_tasks, num_tasks_per_node = 3, 2
    executable = 'echo done $A $B'

    @run_before('run')
    def ask(self):
        self.job.options = ['-v B=2', 'ncpus=3', '-l walltime=5m']
