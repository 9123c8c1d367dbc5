import reframe as rfm

from suites.base import Base


@rfm.simple_test
class T(Base):
    # While it ignores the signal, Slurm is still requeuing it.
    prerun_cmds = ['trap "" TERM', 'echo $SLURM_JOB_ID >$HOME/id', 'sleep 60']
