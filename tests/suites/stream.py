import reframe as rfm

from .base import Base


@rfm.simple_test
class Stream(Base):
    num_tasks = 8
    num_tasks_per_node = 4
    num_cpus_per_task = 2
