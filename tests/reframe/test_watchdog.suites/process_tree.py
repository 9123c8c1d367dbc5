import reframe as rfm

from suites.base import Base, hold


@rfm.simple_test
class T(Base):
    extra_resources = {'memory': {'size': '250Mi'}}
    prerun_cmds = [f'({hold(100, 120)} &)', f'setsid -w {hold(100, 120)} &']
    executable = hold(100, 120)
