import reframe as rfm

from suites.base import Base

VALUE = '1'  # This is an expression, because its value may be too large to write down.


@rfm.simple_test
class T(Base):
    @run_before('run')
    def ask(self):
        self.extra_resources = {'r': {'v': eval(VALUE)}}
