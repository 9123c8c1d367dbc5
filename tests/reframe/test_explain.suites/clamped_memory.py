import reframe as rfm

from suites.base import Base


@rfm.simple_test
class T(Base):
    extra_resources = {'memory': {'size': '9Gi', 'max': '10Gi'}, 'qos': {'name': None}}
