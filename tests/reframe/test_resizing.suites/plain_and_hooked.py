import reframe as rfm

from suites.base import Base


@rfm.simple_test
class Plain(Base):
    x = parameter(['a[0]', 'a0'])
    extra_resources = {'gpu': {'count': 1}, 'qos': {'name': 'q'}}


@rfm.simple_test
class Hooked(Base):
    @run_before('run')
    def ask(self):
        self.extra_resources = {'memory': {'size': '1G'}}
