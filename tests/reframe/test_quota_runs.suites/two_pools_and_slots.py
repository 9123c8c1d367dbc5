import reframe as rfm

from suites.noting import Noting


@rfm.simple_test
class A0(Noting):
    tags, num_gpus_per_node, seconds = {'a'}, 4, 2.0


@rfm.simple_test
class A1(Noting):
    i = parameter(range(4))
    tags, num_gpus_per_node = {'a'}, 1


@rfm.simple_test
class B(Noting):
    pass
