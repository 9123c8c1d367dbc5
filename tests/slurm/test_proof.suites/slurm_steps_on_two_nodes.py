import reframe as rfm

from suites.base import Base, hold


class Spread(Base):
    num_tasks, num_tasks_per_node = 3, 1
    extra_resources = {'memory': {'size': '100Mi', 'max': '400Mi'}}


@rfm.simple_test
class Between(Spread):
    executable = hold(200, 6)


@rfm.simple_test
class Above(Spread):
    executable = hold('(250 * int(__import__("os").environ["SLURM_PROCID"]))', 120)
