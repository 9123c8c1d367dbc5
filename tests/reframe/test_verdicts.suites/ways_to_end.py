import reframe as rfm

from suites.base import Base

COMMANDS = []
OPTIONS = []


class Ends(Base):
    @run_before('run')
    def ask(self):
        self.job.options = OPTIONS

    @run_after('run')
    def tidy_up(self):
        print('tidied up after', self.name)


@rfm.simple_test
class Passes(Ends):
    prerun_cmds = COMMANDS


@rfm.simple_test
class Fails(Ends):
    prerun_cmds = [*COMMANDS, 'exit']


@rfm.simple_test
class Skips(Ends):
    prerun_cmds = COMMANDS

    @run_after('run')
    def too_slow(self):
        self.skip_if(True, 'too slow here')


@rfm.simple_test
class Stumbles(Ends):
    prerun_cmds = COMMANDS

    @run_after('run', always_last=True)
    def parse(self):
        int('no number')
