import reframe as rfm

from suites.noting import Noting


@rfm.simple_test
class T(Noting):
    i = parameter(range(2))
    num_tasks = 4
    num_gpus_per_node = 1
    seconds = 18.0
