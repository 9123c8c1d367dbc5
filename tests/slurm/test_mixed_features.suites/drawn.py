from reframe.core.backends import getlauncher

from suites.base import Base

MPIS = {}


class Drawn(Base):
    """It notes its grant and its tasks' masks, and whether its launcher works unbound."""

    has_layout = variable(bool, value=False, loggable=True)
    way = 'srun'
    job_options = ()
    assigned = {}
    executable = '$WHERE >tasks.txt 2>launcher.txt'

    @property
    def on_two_nodes(self):
        return self.way.replace('openmpi5', 'openmpi4')

    @run_after('setup')
    def add_options(self):
        self.job.options = list(self.job_options)
        self.job.launcher = getlauncher('srun' if self.way == 'srun' else 'mpirun')()
        self.job.launcher.modifier, self.job.launcher.modifier_options = 'timeout', ['40']

    @run_before('run')
    def assign(self):
        for name, value in self.assigned.items():
            setattr(self, name, value)
        self.prerun_cmds = [
            f'PATH={MPIS.get(self.way)}:$PATH',
            # On two nodes of the sandbox, Open MPI 5 often fails to end, bound or not.
            f'((SLURM_JOB_NUM_NODES == 1)) || PATH={MPIS.get(self.on_two_nodes)}:$PATH',
            'scontrol -d show job $SLURM_JOB_ID >grant.txt',
        ]
        self.postrun_cmds = ['echo done']

    @run_after('run')
    def note_layout(self):
        from reframe_envres.plugin.activation import session

        placed = session.placed.get(id(self.job))
        self.has_layout = bool(placed and placed.shape and placed.shape.attributes)
