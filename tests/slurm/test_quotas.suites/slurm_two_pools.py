import reframe as rfm

from suites.noting import Noting


@rfm.simple_test
class A(Noting):
    i = parameter(range(8))
    tags, num_gpus_per_node, seconds = {'a'}, 4, 2.0


@rfm.simple_test
class B(Noting):
    i = parameter(range(2))
    num_gpus_per_node, seconds = 4, 2.0
