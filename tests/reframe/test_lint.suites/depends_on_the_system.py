import reframe as rfm
from reframe.core.runtime import runtime

from suites.base import Base


@rfm.simple_test
class T(Base):
    extra_resources = {'memory': {'size': f'{runtime().system.name}-sized'}}
