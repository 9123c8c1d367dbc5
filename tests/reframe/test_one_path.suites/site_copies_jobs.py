import copy

from reframe.core.pipeline import RegressionTest

RegressionTest.job = property(lambda self: copy.copy(self._job))
