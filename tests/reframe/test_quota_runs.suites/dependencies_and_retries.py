import reframe as rfm
import reframe.utility.sanity as sn

from suites.noting import Noting


class Shared(Noting):
    pass


@rfm.simple_test
class Flaky(Noting):
    needs = fixture(Shared, scope='session')

    @run_after('run')
    def fail_once(self):
        sn.assert_true('retry' in self.stagedir).evaluate()


@rfm.simple_test
class Other(Noting):
    pass


@rfm.simple_test
class Last(Noting):
    @run_after('init')
    def order(self):
        self.depends_on('Other')
