import reframe as rfm

from suites.noting import Noting


@rfm.simple_test
class A(Noting):
    i = parameter(range(6))
    tags, num_gpus_per_node, seconds = {'a'}, 2, 4.0


@rfm.simple_test
class B(Noting):
    tags, num_gpus_per_node = {'b'}, 2
