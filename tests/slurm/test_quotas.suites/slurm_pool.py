import reframe as rfm

from suites.noting import Noting


@rfm.simple_test
class T(Noting):
    shape = parameter(enumerate([1, 3, 4, 2, 1, 2, 3]), fmt=lambda shape: shape[0])
    seconds = 2.0

    @run_before('run')
    def ask(self):
        self.num_gpus_per_node = self.shape[1]
