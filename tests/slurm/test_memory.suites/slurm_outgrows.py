import reframe as rfm

from suites.base import Base, hold


@rfm.simple_test
class Outgrows(Base):
    executable = hold(300, 4)


@rfm.simple_test
class Asks(Base):
    extra_resources = {'memory': {'size': '400Mi'}}
    executable = hold(300, 4)


@rfm.simple_test
class TooMuch(Base):
    extra_resources = {'memory': {'size': '2Gi'}}


@rfm.simple_test
class Wrong(Base):
    executable = 'true'
