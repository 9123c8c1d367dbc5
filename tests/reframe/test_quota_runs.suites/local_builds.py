import reframe as rfm

from suites.base import hold


@rfm.simple_test
class B(rfm.CompileOnlyRegressionTest):
    i = parameter(range(3))
    valid_systems = valid_prog_environs = ['*']
    build_system, sourcesdir = 'CustomBuild', None
    extra_resources = {'memory': {'size': '5Mi'}}

    @run_before('compile')
    def commands(self):
        note = 'build 1 $(date +%s.%N) >>$HOME/events'
        self.build_system.commands = [f'echo start {note}', hold(60, 1), f'echo end {note}']
