import reframe as rfm

from suites.base import Base


@rfm.simple_test
class Wrong(Base):
    size = parameter(['1.5 GiB', 'a+b'])
    executable = 'echo secret'


class Broken(rfm.CompileOnlyRegressionTest):
    sourcesdir = None
    build_system = 'CustomBuild'

    @run_before('compile')
    def fail(self):
        self.build_system.commands = ['echo secret >&2', 'false']


@rfm.simple_test
class User(Base):
    built = fixture(Broken, scope='environment')
