import reframe as rfm

from suites.base import Base


@rfm.simple_test
class Bad(Base):
    extra_resources = {'note': {'txet': 'x'}}
    executable = 'touch ran'


@rfm.simple_test
class Good(Base):
    extra_resources = {'note': {'text': 'x'}}
