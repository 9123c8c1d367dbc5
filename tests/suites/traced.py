import os

import reframe as rfm
import reframe.utility.sanity as sn

from .base import Base, hold

KINDS = {}
CASES = []


class Traced(Base):
    prerun_cmds = ['date +started=%s']
    executable = 'sleep 1; echo done'

    def trace(self, hook):
        with open(os.environ['HOME'] + '/hooks', 'a') as file:
            print(self.display_name, hook, file=file)

    @run_before('run')
    def ask(self):
        for item in KINDS[self.case.partition('-')[0]]:
            if isinstance(item, str):
                self.job.options += [item]
            else:
                setattr(self, *item)
        if self.case.startswith('killed'):
            self.prerun_cmds = ['date +started=%s', 'echo done']
            self.executable = hold(200, 30)
        self.trace('before run')

    @run_after('run')
    def tidy_up(self):
        self.trace('after run')

    @run_before('sanity')
    def before_sanity(self):
        self.trace('before sanity')
        # After a skip in a post-run hook, stock ReFrame loses a slot, and at last it hangs.
        self.skip_if(self.case.endswith('skips'), 'as planned')

    @sanity_function
    def said_done(self):
        return sn.assert_found('never' if self.case.endswith('xfails') else 'done', self.stdout)


@rfm.simple_test
@rfm.xfail('as planned', lambda test: test.case.endswith('xfails'))
class T(Traced):
    case = parameter(CASES)
