import reframe as rfm
import reframe.utility.sanity as sn

from suites.base import Base, hold


@rfm.simple_test
class Speed(Base):
    time_limit = '1h'
    extra_resources = {'memory': {'size': '16Gi'}}
    executable = hold(100, 3)

    @performance_function('x')
    def speed(self):
        """A test's own code still finds what the test has set."""
        sn.evaluate(sn.assert_eq(self.extra_resources['memory']['size'], '16Gi'))
        return 1
