from reframe.core.backends import getlauncher

from suites.base import Base

MPIS = {}


class Bound(Base):
    """One job starts its tasks with each launcher in turn, and each writes a file of its own."""

    ways = ('srun',)
    setting = ':'
    job_options = launcher_options = ()

    @run_after('setup')
    def add_options(self):
        self.job.options = list(self.job_options)

    @run_before('run')
    def start_each(self):
        self.prerun_cmds = [self.setting, '$WHERE >job.txt']
        for way in self.ways:
            self.job.launcher = getlauncher('srun' if way == 'srun' else 'mpirun')()
            self.job.launcher.options = list(self.launcher_options)
            # On two nodes of the sandbox, Open MPI 5 often fails to end, bound or not.
            self.job.launcher.modifier = 'timeout' if way == 'openmpi5' else ''
            self.job.launcher.modifier_options = ['45']
            line = self.job.launcher.run_command(self.job)
            self.prerun_cmds.append(f'(PATH={MPIS.get(way)}:$PATH; {line} $WHERE) &>{way}.txt')
        self.job.launcher = getlauncher('srun')()
