import reframe as rfm
import reframe.utility.sanity as sn

from suites.base import Base


@rfm.simple_test
class T(Base):
    @run_before('run')
    def ask(self):
        self.job.options += ['-C b']

    @run_after('run')
    def fail(self):
        sn.assert_true(False).evaluate()
