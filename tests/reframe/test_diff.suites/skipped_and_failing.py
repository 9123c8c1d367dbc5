import reframe as rfm

from suites.base import Base


@rfm.simple_test
class Skips(Base):
    @run_after('setup')
    def leave(self):
        self.skip()


@rfm.simple_test
class Empty(Base):
    i = parameter([])


@rfm.simple_test
class Fails(Base):
    @run_before('run')
    def fail(self):
        return 1 / 0


@rfm.simple_test
class BadValue(Base):
    extra_resources = {'n': {'n': 'x'}}
