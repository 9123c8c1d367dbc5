import reframe as rfm
from reframe.core.builtins import run_after, run_before

from suites.base import Base


class PerGpu(Base):
    extra_resources = {'layout': {'nodes': 2, 'task_per': 'gpu'}}


@rfm.simple_test
class BindsLate(Base):
    @run_before('run')
    def lay_out(self):
        self.extra_resources = {'layout': {'nodes': 2, 'task_per': 'gpu'}}


@rfm.simple_test
class ChangesIt(PerGpu):
    @run_before('run')
    def change(self):
        self.extra_resources = {'layout': {'nodes': 3, 'task_per': 'socket'}}


@rfm.simple_test
class AssignsCpus(PerGpu):
    @run_after('setup')
    def halve(self):
        self.num_cpus_per_task //= 2


@rfm.simple_test
class AssignsTasks(PerGpu):
    @run_before('run')
    def fewer(self):
        self.num_tasks = 6


@rfm.simple_test
class AssignsTasksPerNode(PerGpu):
    @run_before('run')
    def double(self):
        self.num_tasks_per_node *= 2


@rfm.simple_test
class Skips(Base):
    extra_resources = {'layout': {'task_per': 'numa'}}

    @run_after('setup')
    def skip_it(self):
        self.skip('not here')


@rfm.simple_test
class ReadsWhatIsUnknown(Base):
    extra_resources = {'layout': {'task_per': 'numa'}}

    @run_after('setup')
    def read(self):
        self.executable_opts = [str(self.num_cpus_per_task * 2)]


@rfm.simple_test
class AssignsTheSame(Base):
    extra_resources = {'layout': {'task_per': 'core'}}

    @run_after('setup')
    def assign(self):
        self.num_tasks, self.num_cpus_per_task = 32, 4
