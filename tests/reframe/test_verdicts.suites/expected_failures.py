import reframe as rfm

from .ways_to_end import COMMANDS, Ends


@rfm.simple_test
@rfm.xfail('known')
class Known(Ends):
    prerun_cmds = [*COMMANDS, 'exit']


@rfm.simple_test
@rfm.xfail('known')
class KnownButPasses(Ends):
    prerun_cmds = COMMANDS
