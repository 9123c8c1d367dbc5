import reframe as rfm

from suites.base import Base


@rfm.simple_test
class Shaped(Base):
    @run_after('setup')
    def shape(self):
        self.extra_resources = {'layout': {'task_per': 'node'}}
