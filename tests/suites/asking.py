import os

from .base import Base


class Asking(Base):
    options = ()

    @run_before('run')
    def ask(self):
        self.job.options = list(self.options)
        if self.name == 'Busy':
            self.prerun_cmds = [f'until [ -e {os.environ["HOME"]}/go ]; do sleep 0.5; done']
