import os

import reframe as rfm

from suites.base import Base


@rfm.simple_test
class First(Base):
    extra_resources = {'note': {'text': 'x'}}


@rfm.simple_test
class Second(Base):
    @run_after('init')
    def ask(self):
        self.depends_on('First')
        self.extra_resources = {'note': {os.environ['KEY']: 'x'}}
