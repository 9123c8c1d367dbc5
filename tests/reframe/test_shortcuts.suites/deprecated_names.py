import warnings

import reframe as rfm
import reframe.utility.sanity as sn
from reframe.core.builtins import deprecate
from reframe.core.warnings import ReframeDeprecationWarning

from suites.base import Base


class Library(Base):
    old = deprecate(variable(int, value=1), 'old is deprecated')


@rfm.simple_test
class Uses(Library):
    size = parameter([0, 1, True, None, 1.0], fmt=repr)
    flag = variable(bool, value=True)
    one = variable(int, value=1)
    ratio = variable(float, value=1.0)
    old = 2

    @run_after('init')
    def at_the_start(self):
        self.variables = {'A': '1'}

    @run_after('setup')
    def while_ignored(self):
        with warnings.catch_warnings():
            warnings.simplefilter('ignore', ReframeDeprecationWarning)
            self.old = 3

    @run_before('run')
    def while_others_are_ignored(self):
        with warnings.catch_warnings():
            warnings.filterwarnings('ignore', 'other words', ReframeDeprecationWarning)
            self.old = 4
        with warnings.catch_warnings():
            warnings.simplefilter('ignore', ReframeDeprecationWarning)
            warnings.simplefilter('error')
            try:
                self.old = 5
            except ReframeDeprecationWarning:
                print('raised as an error')

    @performance_function('s')
    def seconds(self):
        return sn.getattr(self, 'one') * self.old
