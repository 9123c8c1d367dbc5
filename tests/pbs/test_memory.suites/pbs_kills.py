import reframe as rfm

from suites.base import Base, hold


@rfm.simple_test
class Memory(Base):
    extra_resources = {'memory': {'size': '100Mi'}}
    executable = hold(300, 15)


@rfm.simple_test
class Time(Base):
    time_limit = '2s'
    executable = hold(1, 15)
