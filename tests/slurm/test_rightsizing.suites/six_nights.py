"""Each of these tests does something that advice from the nights before does not expect."""

import os

import reframe as rfm

from suites.base import Base, hold

NIGHT = int(os.environ.get('NIGHT', 1))


class Nightly(Base):
    time_limit = '20m'
    extra_resources = {'memory': {'size': '4Gi'}}
    mib = 60

    @run_before('run')
    def fill(self):
        self.executable = hold(self.mib, 6)


@rfm.simple_test
class Steady(Nightly):
    pass


@rfm.simple_test
class Grows(Nightly):
    mib = 60 * NIGHT**2 // 3 + 40


@rfm.simple_test
class Edited(Nightly):
    extra_resources = {'memory': {'size': '4Gi' if NIGHT < 3 else '6Gi'}}
    mib = 60 if NIGHT < 3 else 400


@rfm.simple_test
class OneLargeNight(Nightly):
    mib = 400 if NIGHT == 4 else 60


@rfm.simple_test
class OwnStep(Nightly):
    @run_before('run')
    def ask(self):
        self.job.launcher.options = ['--mem=1G']


@rfm.simple_test
class Dependent(Nightly):
    @run_after('init')
    def depend(self):
        self.depends_on('OneLargeNight')
