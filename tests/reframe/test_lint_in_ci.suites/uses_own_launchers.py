import library  # noqa: F401  It registers a launcher.
import reframe as rfm
from reframe.core.backends import getlauncher

from suites.base import Base


@rfm.simple_test
class T(Base):
    @run_before('run')
    def launch(self):
        self.job.launcher = getlauncher('own')()
        getlauncher('shared')
