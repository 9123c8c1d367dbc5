import os
import sys

import reframe as rfm
import reframe.utility.sanity as sn


class Base(rfm.RunOnlyRegressionTest):
    valid_systems = valid_prog_environs = ['*']
    sourcesdir = None
    executable = 'echo done'

    @sanity_function
    def said_done(self):
        return sn.assert_found('done', self.stdout)


def hold(mib, seconds):
    code = f'b = bytes([1]) * ({mib} << 20); __import__("time").sleep({seconds}); print("done")'
    return python(code)


def python(code):
    return f"{os.environ.get('JOB_PYTHON', sys.executable)} -c '{code}'"
