import reframe as rfm

from suites.base import Base


@rfm.simple_test
class Any(Base):
    num_tasks = 0
    num_tasks_per_node = 2


@rfm.simple_test
class AtLeastThree(Base):
    num_tasks = -6
    num_tasks_per_node = 2
