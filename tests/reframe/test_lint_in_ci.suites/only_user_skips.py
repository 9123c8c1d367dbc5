import library
import reframe as rfm

from suites.base import Base

STAGE = 'init'
SKIPS = True  # Otherwise it is valid on no system.


@rfm.simple_test
class T(Base):
    pass


@rfm.simple_test
class Skips(Base):
    @run_after(STAGE)
    def leave(self):
        self.skip_if(SKIPS)
        self.valid_systems = []

    @run_before('run')
    def ask(self):
        library.ask(self)
