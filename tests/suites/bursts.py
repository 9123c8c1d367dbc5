import reframe as rfm

from .base import Base, hold

SECONDS = 4
BEFORE_THE_BURST = 'echo done'


@rfm.simple_test
class Between(Base):
    extra_resources = {'memory': {'size': '100Mi', 'max': '400Mi'}}
    executable = hold(200, SECONDS)


@rfm.simple_test
class Above(Base):
    extra_resources = {'memory': {'size': '100Mi', 'max': '400Mi'}}
    prerun_cmds = [BEFORE_THE_BURST]
    executable = hold(500, 120)
