import reframe as rfm
import reframe.utility.sanity as sn

from suites.base import Base


@rfm.simple_test
class Stream(Base):
    num_tasks = 8
    num_tasks_per_node = 4
    num_cpus_per_task = 2


@rfm.simple_test
class Train(Base):
    num_gpus_per_node = 2


@rfm.simple_test
class Solver(rfm.RegressionTest):
    valid_systems = valid_prog_environs = ['*']
    sourcesdir = None
    build_system = 'Make'
    build_locally = False
    executable = 'true'
    sanity_patterns = sn.assert_true(True)
