import os

import reframe as rfm

from suites.noting import Noting


@rfm.simple_test
class T(Noting):
    i = parameter(range(3))
    seconds = 1.5

    @run_before('run')
    def export(self):
        with open(os.environ['HOME'] + '/events', 'a+') as events:
            print('prepared', self.i, 'after', events.tell())
        os.environ['MINE'] = str(self.i)
        os.environ[f'SINCE_{self.i}'] = 'x'
        self.executable = 'env'
