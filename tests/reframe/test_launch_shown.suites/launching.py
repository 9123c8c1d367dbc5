import getpass

from reframe.core.builtins import run_before

from suites.base import Base


class Launching(Base):
    options = launcher_options = ()
    mails = False

    @run_before('run')
    def set_options(self):
        self.job.options = [*self.options, *[f'--mail-user={getpass.getuser()}'] * self.mails]
        self.job.launcher.options = list(self.launcher_options)
