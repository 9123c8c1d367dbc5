import reframe as rfm

from suites.base import Base, hold


@rfm.simple_test
class Spread(Base):
    num_tasks, num_tasks_per_node = 4, 2
    executable = hold(150, 4)
