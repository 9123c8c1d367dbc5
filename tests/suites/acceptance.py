import json
import pathlib

import reframe as rfm
import reframe.utility.sanity as sn

CASES = json.loads(pathlib.Path(__file__).with_name('cases.json').read_text())


@rfm.simple_test
class T(rfm.RegressionTest):
    i = parameter(range(len(CASES)))
    build_system = 'CustomBuild'
    sourcesdir = None
    executable = 'true'
    sanity_patterns = sn.assert_true(1)

    @run_after('init')
    def select(self):
        self.valid_systems, self.valid_prog_environs = [f'site:p{self.i}'], ['*']
        self.build_system.commands = ['true']
        self.build_locally = CASES[self.i].get('script') != 'build'
        self.extra_resources = CASES[self.i].get('extra_resources', {})
        for name, value in CASES[self.i].get('test', {}).items():
            setattr(self, name, value)

    @run_after('setup')
    def read(self):
        self.seen = CASES[self.i].get('reads', '').format(self=self)

    @run_before('run')
    def options(self):
        self.job.options = [*CASES[self.i].get('job_options', []), *filter(None, [self.seen])]
