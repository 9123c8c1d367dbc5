import os

import reframe as rfm
import reframe.utility.sanity as sn


class Noting(rfm.RunOnlyRegressionTest):
    valid_systems = valid_prog_environs = ['*']
    sourcesdir = None
    seconds = variable(float, value=0.4)
    executable = 'echo done'
    passes = True

    @sanity_function
    def as_planned(self):
        return sn.assert_true(self.passes)

    @run_before('run', always_last=True)
    def note(self):
        name = self.display_name.replace(' ', '')
        line = f'{name} {self.num_gpus_per_node or 1} $(date +%s.%N) >>{os.environ["HOME"]}/events'
        self.prerun_cmds = [f'echo start {line}', f'sleep {self.seconds}']
        self.postrun_cmds = [f'echo end {line}']
