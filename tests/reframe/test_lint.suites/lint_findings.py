import reframe as rfm

from suites.base import Base


@rfm.simple_test
class T(Base):
    i = parameter(range(30))
    tags = {'nightly'}
    num_gpus_per_node = 1
    extra_resources = {'memory': {'sise': '4G'}, 'image': {'b': 2}}

    @run_before('run')
    def ask(self):
        self.job.options = ['--exclusiv', '--contraint=a']
