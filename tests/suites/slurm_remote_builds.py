import reframe as rfm
import reframe.utility.sanity as sn


@rfm.simple_test
class Built(rfm.RegressionTest):
    i = parameter(range(2))
    valid_systems = valid_prog_environs = ['*']
    build_locally, build_system, sourcesdir, executable = False, 'CustomBuild', None, 'true'
    sanity_patterns = sn.assert_true(1)

    @run_before('compile')
    def commands(self):
        note = 'build 1 $(date +%s.%N) >>$HOME/events'
        self.build_system.commands = [f'echo start {note}', 'sleep 1', f'echo end {note}']
