import reframe as rfm

from suites.noting import Noting


@rfm.simple_test
class A(Noting):
    seconds = 5.0


@rfm.simple_test
class Refused(Noting):
    @run_before('run')
    def ask(self):
        self.job.options = ['--partition=nowhere']


@rfm.simple_test
class Z(Noting):
    max_pending_time = '4s'
