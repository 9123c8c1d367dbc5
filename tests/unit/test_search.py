"""Trials work on copies of ReFrame's job, and the winner is written to the job once."""

from unittest import mock

import pytest
from reframe.core.schedulers.slurm import SlurmJobScheduler
from support.clusters import SNAPSHOTS
from support.inprocess import script

ADVICE = {
    'overrides': {'time': {'limit': '5m'}},
    'advice_for': {'time': '2h', 'nodes': 1, 'tasks': 1, 'cpus': 1},
}
FIRST_FIT = {'cluster': str(SNAPSHOTS / 'v1-slurm.json'), 'first_fit': ['-p small', '-p main']}


@pytest.fixture
def headers():
    """This backend changes the job that it is given, as a site's own may."""
    seen, usual = [], SlurmJobScheduler.emit_preamble

    def emit(backend, job):
        seen.append(job)
        job.limits_seen = [*getattr(job, 'limits_seen', ()), job.time_limit]
        job.sched_access.append('--comment=again')
        return usual(backend, job)

    with mock.patch.object(SlurmJobScheduler, 'emit_preamble', emit):
        yield seen


@pytest.mark.parametrize(
    ('rules', 'count', 'options'),
    [([], 1, []), ([ADVICE], 2, ['--time=5m']), ([FIRST_FIT], 4, ['-p main'])],
)
def test_the_job_is_as_the_winning_trial_has_left_its_copy(headers, rules, count, options):
    job = script(test={'time_limit': '2h'}, policy={'rules': rules}).test.job
    assert len(headers) == count and not any(trial is job for trial in headers)
    assert (job.options, job.sched_access) == (options, ['--comment=again'])
    assert len(job.limits_seen) == 1


def test_a_lapsed_advice_leaves_the_job_as_an_earlier_trial_has_made_it(headers):
    advice = ADVICE | {'overrides': {'time': {'limit': '9h'}}}
    outcome = script(
        test={'time_limit': '2h'}, policy={'rules': [{'limits': {'time': '3h'}}, advice]}
    )
    assert len(headers) == 2 and '--time=2:0:0' in outcome.lines
    assert outcome.test.job.options == []
