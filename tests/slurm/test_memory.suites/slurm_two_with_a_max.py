import reframe as rfm

from suites.base import Base, hold


@rfm.simple_test
class T(Base):
    extra_resources = {'memory': {'size': '100Mi', 'max': '400Mi'}}
    executable = hold(1, 4)
