"""Which ends of a job prove that advice has killed it. The messages are real schedulers'."""

from types import SimpleNamespace

import pytest
from support.inprocess import script

from reframe_envres.monitor import kills
from reframe_envres.monitor.run import JobRun, Submission
from reframe_envres.schedulers.commands import ClusterError
from reframe_envres.schedulers.status import Ending

OVER = (
    'slurmstepd: error: StepId={}.0 exceeded memory limit (315666432 > 134217728), being killed\n'
)
CANCELLED = 'slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2027-01-02T08:55:52 ***\n'
REFUSED = 'srun: error: Unable to create step for job {}: Memory required by task is not available'
PBS = '=>> PBS: job killed: {}\n'


class Silent:
    """These are the commands of a scheduler that remembers nothing of the job."""

    environment, closed = {}, None

    def within(self, environment):
        return self

    def run(self, *command, **keywords):
        raise ClusterError('accounting is disabled')


@pytest.mark.parametrize(
    ('scheduler', 'state', 'errors', 'lacked'),
    [
        ('slurm', 'TIMEOUT', '', 'time'),
        ('slurm', 'FAILED', '', None),
        ('slurm', 'COMPLETED', OVER.format(7), 'memory'),
        ('slurm', 'COMPLETED', OVER.format(8), None),
        ('slurm', 'COMPLETED', OVER.format(7) + CANCELLED, None),
        ('slurm', 'COMPLETED', REFUSED.format(7), 'memory'),
        ('slurm', 'COMPLETED', REFUSED.format(8), None),
        ('slurm', 'TIMEOUT,COMPLETED', '', 'time'),
        ('slurm', 'TIMEOUT,FAILED', '', None),
        ('slurm', 'FAILED,FAILED', OVER.format(7) + OVER.format(8), 'memory'),
        ('slurm', 'FAILED,FAILED', OVER.format(7), None),
        ('pbs', 'COMPLETED', PBS.format('walltime 310 exceeded limit 300'), 'time'),
        ('pbs', 'COMPLETED', PBS.format('walltime 70 exceeded limit 60'), None),
        ('pbs', 'COMPLETED', PBS.format('mem 310000kb exceeded limit 131072kb'), 'memory'),
        ('pbs', 'COMPLETED', PBS.format('mem 310000kb exceeded limit 102400kb'), None),
    ],
)
def test_what_counts(scheduler, state, errors, lacked):
    advice = {
        'overrides': {'memory': {'size': '128Mi'}, 'time': {'limit': '5m'}},
        'advice_for': {'memory': '1Gi', 'time': '1h', 'nodes': 1, 'tasks': 1, 'cpus': 1},
    }
    policy, own = {'rules': [{'portable': True}, advice]}, {'memory': {'size': '1Gi'}}
    job = script(own, {'time_limit': '1h'}, policy=policy, scheduler=scheduler)
    run = JobRun('T', job.resolution, Submission(), SimpleNamespace(now=float, wall=float))
    run.note_submission('7', (), None)
    control, ending = run.scheduler.control(Silent()), Ending(state, None, '', errors)
    kills.ask_for_cause(run, kills.plain_cause(run, ending, control), ending, control)
    assert kills.lacked_through_us(run) == lacked
