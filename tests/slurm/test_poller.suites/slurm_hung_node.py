import reframe as rfm

from suites.base import Base, hold


@rfm.simple_test
class Between(Base):
    extra_resources = {'memory': {'size': '100Mi', 'max': '400Mi'}}
    prerun_cmds = ['echo $SLURM_JOB_ID >$HOME/hung', 'echo done']
    executable = 'sh -c "until [ -e $HOME/stopped ]; do sleep 0.5; done"'


@rfm.simple_test
class Above(Base):
    extra_resources = {'memory': {'size': '100Mi', 'max': '400Mi'}}
    prerun_cmds = ['trap "touch $HOME/stopped" EXIT', 'sleep 3']
    executable = hold(500, 40)
