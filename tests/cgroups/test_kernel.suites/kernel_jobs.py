"""Each of these tests runs one script of SCRIPTS, in which `hog` uses memory."""

import os

import reframe as rfm

from suites.base import Base

SCRIPTS = {}  # Each has its text, its memory, and perhaps more attributes for its test.


@rfm.simple_test
class T(Base):
    case = parameter(SCRIPTS)

    @run_after('init')
    def fill(self):
        script, memory, *more = SCRIPTS[self.case]
        self.executable = script.replace('hog ', f'{os.environ["HOG"]} ')
        self.extra_resources = {'memory': memory}
        for name, value in dict(*more).items():
            setattr(self, name, value)
