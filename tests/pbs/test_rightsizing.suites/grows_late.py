import reframe as rfm

from suites.base import Base, hold


@rfm.simple_test
class Late(Base):
    time_limit = '1h'
    extra_resources = {'memory': {'size': '4Gi'}}
    prerun_cmds = ['sleep 14']
    executable = hold(500, 4)
