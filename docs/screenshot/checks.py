"""Tests with each kind of memory request, for the picture in the README."""

import sys

import reframe as rfm
import reframe.utility.sanity as sn
from reframe.core.builtins import run_after

GROW = (
    'import time; b = [(time.sleep(.5), bytes([1]) * ({} << 17)) for _ in range(8)]; time.sleep(2)'
)


class Grows(rfm.RunOnlyRegressionTest):
    valid_systems = valid_prog_environs = ['*']
    sourcesdir = None
    executable = sys.executable
    time_limit = '1h'
    sanity_patterns = sn.assert_true(True)

    @run_after('init')
    def ask(self):
        self.executable_opts = ['-c', repr(GROW.format(self.mib))]
        self.extra_resources = {'memory': self.memory}


@rfm.simple_test
class Solver(Grows):
    mib, memory = 800, {'size': '256Mi', 'max': '512Mi'}


@rfm.simple_test
class Fft(Grows):
    mib, memory = 400, {'size': '256Mi', 'max': '640Mi'}


@rfm.simple_test
class Stream(Grows):
    mib, memory = 300, {'size': '4Gi', 'max': '32Gi'}


@rfm.simple_test
class Halo(Grows):
    mib, memory = 150, {'size': '256Mi'}
