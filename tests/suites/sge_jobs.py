import reframe as rfm

from .base import Base


class Telling(Base):
    executable = 'echo "done $NSLOTS $QUEUE $SGE_ACCOUNT $(ulimit -v) $A $B"'
    options = ()

    @run_before('run')
    def ask(self):
        self.job.options = list(self.options)


@rfm.simple_test
class Plain(Telling):
    num_tasks = 8


@rfm.simple_test
class Own(Telling):
    options = ('-pe mpi 4', '-q short.q', '-A own', '-l h_vmem=1G', '-v B=own')


@rfm.simple_test
class InCommands(Telling):
    prerun_cmds = ['#$ -pe smp 3 -q short.q']


@rfm.simple_test
class Slow(Telling):
    time_limit = '2m'
    prerun_cmds = ['sleep 5']
