import reframe as rfm
import reframe.utility.sanity as sn

from suites.noting import Noting

HOOK = 'before', 'run'


@rfm.simple_test
class Bad(Noting):
    i = parameter(range(2))

    @(run_before if HOOK[0] == 'before' else run_after)(HOOK[1])
    def fail(self):
        sn.assert_true(False).evaluate()


@rfm.simple_test
class Good(Noting):
    pass
