import reframe as rfm

from suites.base import Base


class Shared(Base):
    pass


@rfm.simple_test
class A(Base):
    tags = {'x'}
    needs = fixture(Shared, scope='environment')


@rfm.simple_test
class B(Base):
    pass
