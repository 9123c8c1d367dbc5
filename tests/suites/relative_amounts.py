import reframe as rfm

from .base import Base


@rfm.simple_test
class Share(Base):
    num_cpus_per_task = 4
    extra_resources = {'gpu': {'num_gpus_per_node': 'all'}, 'memory': {'size': 'proportional'}}


@rfm.simple_test
class Whole(Base):
    extra_resources = {'memory': {'size': 'all'}}
