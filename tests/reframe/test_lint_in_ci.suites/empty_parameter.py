import reframe as rfm

from suites.base import Base


@rfm.simple_test
class T(Base):
    pass


@rfm.simple_test
class Empty(Base):
    module = parameter([])
    tags = {'modules'}
    extra_resources = {'memory': {'size': '1G'}}
