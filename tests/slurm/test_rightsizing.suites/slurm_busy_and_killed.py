import reframe as rfm

from suites.base import Base, hold, python


@rfm.simple_test
class Busy(Base):
    extra_resources = {'memory': {'size': '100Mi'}}
    spin = 'all(iter(lambda: time.process_time() < 4, False))'
    executable = python(f'import time; {spin}; print("done")')


@rfm.simple_test
class Dies(Base):
    extra_resources = {'memory': {'size': '100Mi'}}
    executable = hold(300, 30)
