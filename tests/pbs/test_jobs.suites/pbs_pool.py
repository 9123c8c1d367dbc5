import reframe as rfm

from suites.noting import Noting


@rfm.simple_test
class T(Noting):
    gpus = parameter([1, 2, 3])
    seconds = 2.0

    @run_before('run')
    def ask(self):
        self.num_gpus_per_node = self.gpus
