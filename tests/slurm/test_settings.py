"""Slurms that use their job ids again, or that don't track memory."""

import shutil
import tempfile

import pytest
from support.memory import assert_only_the_job_above_max_is_stopped, bursting, record_of, recording
from support.quotas import wait_until
from support.runs import Site
from support.slurm import Slurm
from support.suites import plain, suite

FEW_IDS = 'FirstJobId=100\nMaxJobId=106\nMaxJobCount=6\nMaxArraySize=3\nMinJobAge=2'
HOG = """python3 -c 'import time; held = b"x" * (300 << 20); time.sleep(60)'"""


@pytest.fixture
def slurm_with(slurm_prefix):
    """No other test has a use for these settings, so the cluster ends with its test."""
    slurm = Slurm(tempfile.mkdtemp(prefix='envres-', dir='/tmp'))

    def start(settings, accounting=False):
        slurm.start(slurm_prefix, accounting, settings)
        return slurm

    yield start
    slurm.stop()
    shutil.rmtree(slurm.folder)


@pytest.mark.parametrize(
    'settings',
    ['SelectTypeParameters=CR_Core', 'PartitionName=cores Nodes=n1 SelectTypeParameters=CR_Core'],
    ids=['the cluster', 'one partition'],
)
def test_the_watchdog_enforces_max_where_slurm_tracks_no_memory(slurm_with, tmp_path, settings):
    site = Site(tmp_path, slurm_with(settings).environment, scheduler='squeue')
    site.configure(policy=bursting(), access=['-p cores'] if 'cores' in settings else [])
    site.checks(suite('bursts'))
    run = site.reframe('-r')
    assert_only_the_job_above_max_is_stopped(run)
    assert 'WARNING' not in run.output


def test_a_kill_in_an_earlier_array_with_the_same_id_is_not_ours(slurm_with, tmp_path):
    slurm = slurm_with(FEW_IDS, accounting=True)
    submit = ('sbatch', '--parsable', '-o', '/dev/null')
    slurm.attempt(*submit, '--wait', '-a', '0-1', '--mem=60M', '--wrap', f'srun {HOG}')
    for _ in range(102, 106):
        slurm.call('scancel', slurm.call(*submit, '--hold', '--wrap', 'true').strip())
    wait_until(lambda: not slurm.call('squeue', '-h', '-t', 'all'))

    # ReFrame's `slurm` backend would itself take an array of the same day for its job.
    site = Site(tmp_path, slurm.environment, scheduler='squeue')
    site.configure(policy=recording())
    modest = {'executable': 'sleep 3 2>errors; echo done'}
    site.checks(plain(T=modest | {'extra_resources': {'memory': {'size': '200Mi'}}}))
    run = site.reframe('-r').passed()
    assert run.cases['T']['jobid'] in ('100', '101')  # The array's two tasks had these.
    assert 'WARNING' not in run.output
    (job,) = record_of(site)['jobs']
    assert job['times']['started'] >= job['times']['submitted'] - 5
