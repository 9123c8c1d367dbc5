import reframe as rfm
from reframe.core.backends import getlauncher, register_launcher

from suites.base import Base


@register_launcher('labelled')
class Labelled(getlauncher('mpirun')):
    def command(self, job):
        return [*super().command(job), '-l']


class Bound(Base):
    extra_resources = {'layout': {'task_per': 'node'}, 'binding': {'threads': 1}}
    executable = 'printenv OMP_NUM_THREADS OMP_PROC_BIND'
    postrun_cmds = ['echo "done ${OMP_NUM_THREADS:-unset}"']


@rfm.simple_test
class InHook(Bound):
    @run_before('run')
    def launch_more(self):
        launcher, self.prerun_cmds = self.job.launcher, ['cd /']
        self.prerun_cmds += [f'timeout 60 {launcher.run_command(self.job)} {self.executable}']
        tasks, self.job.num_tasks = self.job.num_tasks, 3
        self.prerun_cmds += [f': {launcher.run_command(self.job)}']
        self.job.num_tasks = tasks


@rfm.simple_test
class Derived(Bound):
    @run_before('run')
    def use_the_sites_launcher(self):
        self.job.launcher = Labelled()
        self.job.launcher.modifier = 'time'


@rfm.simple_test
class FromAModule(Bound):
    prerun_cmds = ['export OMP_NUM_THREADS=7 OMP_PROC_BIND=close']


@rfm.simple_test
class InAContainer(Bound):
    @run_before('run')
    def enter(self):
        self.job.launcher.modifier = 'enter'


@rfm.simple_test
class Here(Bound):
    local = True
