import reframe as rfm

from suites.base import Base


@rfm.simple_test
class T(Base):
    tags = {'mpi'}


@rfm.simple_test
class Other(Base):
    valid_systems = []
