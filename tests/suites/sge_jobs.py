class Told(Base):
    executable = 'echo "got $NSLOTS $QUEUE $SGE_ACCOUNT $(ulimit -v) $A$B"'
    options = ()

    @run_before('run')
    def ask(self):
        self.job.options = list(self.options)


@rfm.simple_test
class Plain(Told):
    num_tasks = 8


@rfm.simple_test
class Own(Told):
    options = ('-pe mpi 4', '-q short.q', '-A own', '-l h_vmem=1G', '-v B=own')


@rfm.simple_test
class InCommands(Told):
    prerun_cmds = ['#$ -pe mpi 3 -q short.q']


@rfm.simple_test
class Slow(Told):
    time_limit = '2m'
    prerun_cmds = ['sleep 4']
