import reframe as rfm

from suites.base import Base


class Wrong(Base):
    extra_resources = {'memory': {'size': 'lots'}}


@rfm.simple_test
class Inherits(Wrong):
    pass


@rfm.simple_test
class Long(Base):
    time_limit = '2h'


@rfm.simple_test
class BadInit(Base):
    @run_after('init')
    def fail(self):
        raise KeyError('init')


@rfm.simple_test
class BadHook(Base):
    @run_before('run')
    def fail(self):
        return 1 / 0
