import reframe as rfm
import reframe.utility.sanity as sn

from suites.base import Base, hold


@rfm.simple_test
class Provokes(Base):
    executable = hold(300, 60)

    @sanity_function
    def said_done(self):
        return sn.assert_found('memory limit', self.stderr)


@rfm.simple_test
class Suffers(Base):
    executable = hold(300, 60)
