import reframe as rfm

from suites.base import Base


@rfm.simple_test
class Fits(Base):
    num_tasks, num_tasks_per_node = 34, 17


@rfm.simple_test
class Wide(Base):
    num_tasks, num_tasks_per_node = 4, 1


@rfm.simple_test
class Fat(Base):
    extra_resources = {'memory': {'size': '65Gi'}}


@rfm.simple_test
class Portable(Base):
    extra_resources, num_gpus_per_node = {'memory': {'size': '1.5Gi'}}, 1
    time_limit = '1h'
    executable = "sh -c 'echo done $SLURM_GPUS_ON_NODE $(squeue -hj $SLURM_JOB_ID -o%l,%m)'"
