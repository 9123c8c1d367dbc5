import reframe as rfm

from .base import Base, hold

SECONDS = 4


@rfm.simple_test
class Holds(Base):
    extra_resources = {'memory': {'size': '2Gi'}}
    executable = hold(300, SECONDS)
