import reframe as rfm

from suites.base import Base


class Asks(Base):
    time_limit = '1h'
    extra_resources = {'ram': {'megabytes': 100}}


@rfm.simple_test
class Reads(Asks):
    other = fixture(Asks)

    @run_before('cleanup')
    def read(self):
        assert self.extra_resources == self.other.extra_resources == {'ram': {'megabytes': 100}}
