import reframe as rfm

from suites.base import Base


@rfm.simple_test
class T(Base):
    extra_resources = {'memory': {'size': '100Mi', 'max': '400Mi'}}
    time_limit = '30s'
    prerun_cmds = ['sleep 1 &', 'wait']
