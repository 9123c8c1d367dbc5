import reframe as rfm

from suites.base import Base


@rfm.simple_test
class T(Base):
    i = parameter(range(41))
    extra_resources = {'memory': {'size': '100Mi', 'max': '400Mi'}}

    @run_before('run')
    def ask(self):
        self.job.options = ['--licenses=ansys:2']
        self.prerun_cmds = ['until [ -e $HOME/stop ]; do sleep 0.5; done']
