"""Each test has a fate for each of ReFrame's runs. A mishap strikes only that run's first job."""

import os

import reframe as rfm
import reframe.utility.sanity as sn
from reframe.core.runtime import runtime

from .base import Base

FATES = {'T0': ['fine']}
DEPENDS_ON = {}
LIMIT = '2h'
LONG = 400
COMMANDS = {
    'broken': 'exit 1',
    'io-error': 'once && exit 1',
    'slow': 'once && speed=1',
    'hangs': 'once && sleep 99999',
    'skips': 'once && echo skip',
    # Slurm may signal the sleep before the shell, which must not go on to its last line then.
    'cancelled': 'once && { scancel $SLURM_JOB_ID; sleep 30; sleep 30; exit 1; }',
    'outgrows-time': f'sleep {LONG}',
    'outgrows-memory': 'hog 300 4',
    'outgrows-but-reports': 'echo done 10; hog 300 4',
    'outgrows-and-breaks': 'hog 300 4; exit 1',
}


@rfm.simple_test
class Fated(Base):
    case = parameter(FATES)
    time_limit = LIMIT
    extra_resources = {'memory': {'size': '1Gi'}}
    reference = {'*': {'speed': (10, -0.1, None, 'x')}}
    executable = 'echo done $speed'

    @run_after('init')
    def depend(self):
        if other := DEPENDS_ON.get(self.case):
            self.depends_on(type(self).variant_name(list(FATES).index(other)))

    @run_before('run')
    def meet_fate(self):
        fates, run = FATES[self.case], runtime().current_run
        fate, mark = fates[min(run, len(fates) - 1)], f'{os.environ["HOME"]}/{self.case}.{run}'
        once = f'once() {{ mkdir {mark} 2>/dev/null; }}'
        self.prerun_cmds = ['speed=10', once, COMMANDS.get(fate, ':')]
        if fate == 'never-starts' and not os.path.exists(mark):
            os.mkdir(mark)
            self.job.options, self.max_pending_time = ['--begin=now+1hour'], 0.3

    @run_after('run')
    def look(self):
        with open(os.path.join(self.stagedir, 'rfm_job.out')) as file:
            self.skip_if('skip' in file.read())

    @performance_function('x')
    def speed(self):
        return sn.extractsingle(r'done (\d+)', self.stdout, 1, int)
