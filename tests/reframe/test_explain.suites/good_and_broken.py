import os

import reframe as rfm

from suites.base import Base


@rfm.simple_test
class Good(Base):
    sourcesdir = 'https://example.invalid/repo.git'
    num_tasks = -2

    @run_before('run')
    def ask(self):
        os.system('echo more noise')
        self.extra_resources = {'dir': {'path': self.stagedir}}


@rfm.simple_test
class BadInit(Base):
    @run_after('init')
    def fail(self):
        raise KeyError('a')


@rfm.simple_test
class BadHook(Base):
    @run_before('run')
    def fail(self):
        return 1 / 0


@rfm.simple_test
class Submits(Base):
    @run_before('run')
    def submit(self):
        self.job.submit()
