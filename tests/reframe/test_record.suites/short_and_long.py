import reframe as rfm

from suites.base import Base


@rfm.simple_test
class A(Base):
    pass


@rfm.simple_test
class B(Base):
    executable = 'while [ ! -e $HOME/stop ]; do sleep 0.2; done'
