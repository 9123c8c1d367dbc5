import reframe as rfm

from suites.base import Base


@rfm.simple_test
class T(Base):
    num_cpus_per_task = 3
    executable = "sh -c 'echo done $SLURM_JOB_ID'"

    @run_before('run')
    def ask(self):
        self.job.options = ['--mem-per-cpu=8G', '--time=2:00:00']
