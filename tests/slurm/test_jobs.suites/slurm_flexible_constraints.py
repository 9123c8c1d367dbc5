import reframe as rfm

from suites.base import Base


@rfm.simple_test
class Precedence(Base):
    num_tasks = 0
    num_tasks_per_node = 1
    extra_resources = {'feature': {'name': 'amd|intel&eth'}}


@rfm.simple_test
class Excluded(Base):
    num_tasks = 0
    num_tasks_per_node = 1
    extra_resources = {'avoid': {'nodes': 'n1'}}

    @run_before('run')
    def ask(self):
        self.job.options = ['--exclude=n4']
