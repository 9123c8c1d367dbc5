"""Checks that run unchanged on each real scheduler."""

RELATIVE_CHECKS = """
class Share(Base):
    num_cpus_per_task = 4
    extra_resources = {'gpu': {'num_gpus_per_node': 'all'}, 'memory': {'size': 'proportional'}}

class Whole(Base):
    extra_resources = {'memory': {'size': 'all'}}
"""
