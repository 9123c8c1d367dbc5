import reframe as rfm


@rfm.simple_test
class Build(rfm.CompileOnlyRegressionTest):
    valid_systems = valid_prog_environs = ['*']
    sourcesdir = None
    build_system = 'CustomBuild'
    build_locally = False

    @run_before('compile')
    def commands(self):
        self.build_system.commands = ['true']
