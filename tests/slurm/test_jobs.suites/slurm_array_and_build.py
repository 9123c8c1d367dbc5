import reframe as rfm

from suites.base import Base


@rfm.simple_test
class Array(Base):
    extra_resources = {'array': {'tasks': [0, 1, 5]}}
    executable = 'echo done $SLURM_ARRAY_TASK_ID $SLURM_MEM_PER_NODE'


@rfm.simple_test
class Build(rfm.CompileOnlyRegressionTest):
    valid_systems = valid_prog_environs = ['*']
    build_locally = False
    build_system = 'CustomBuild'
    sourcesdir = None

    @run_before('compile')
    def commands(self):
        self.build_system.commands = ['echo built $SLURM_MEM_PER_NODE']
