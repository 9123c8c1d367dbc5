import os

import reframe as rfm

from .noting import Noting

SECONDS = 3


@rfm.simple_test
class T(Noting):
    i = parameter(range(4))
    num_gpus_per_node = 2

    @run_after('init')
    def linger(self):
        self.seconds = float(os.environ.get('SECONDS_EACH', SECONDS))
