import reframe as rfm

from suites.base import Base


@rfm.simple_test
class T(Base):
    executable = 'printenv TOKEN OWN; echo done'

    @run_before('run')
    def ask(self):
        self.job.options = ['--export="OWN=sesame $(x)"']
