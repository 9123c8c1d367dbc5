import reframe as rfm

from suites.base import Base


@rfm.simple_test
class PerCpu(Base):
    num_tasks = 2
    num_cpus_per_task = 3
    extra_resources = {'memory': {'per_cpu': '100Mi'}}


@rfm.simple_test
class Shrinking(Base):
    @run_before('run')
    def ask(self):
        self.job.options = ['-l min_walltime=1:00:00,max_walltime=2:00:00', '-l mem=3gb']
