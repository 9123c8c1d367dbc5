import reframe as rfm

from .base import Base, hold


@rfm.simple_test
class Big(Base):
    x = parameter(['a[0]', 'b*', 'it\'s "c"'])
    mib = variable(int, value=100)
    time_limit = '50m'
    extra_resources = {'memory': {'size': '2Gi'}}

    @run_before('run')
    def fill(self):
        self.executable = hold(self.mib if self.x == 'b*' else 100, 10)


@rfm.simple_test
class Short(Base):
    extra_resources = {'memory': {'size': '2Gi'}}
