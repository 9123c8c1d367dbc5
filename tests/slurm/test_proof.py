"""A kill needs proof, and so does a cause of death."""

import re

import pytest
from support.memory import (
    MIB,
    assert_only_real_use_counts,
    assert_only_the_job_above_max_is_stopped,
    bursting,
    record_of,
)
from support.runs import Site
from support.slurm import Slurm
from support.suites import suite

RECORD = {'record': {'path': 'run.json'}}


@pytest.fixture
def blind_site(tmp_path, cluster, slurm_prefix):
    """Slurm measures nothing by default."""
    settings = 'JobAcctGatherType=jobacct_gather/none\nJobAcctGatherParams=""'
    slurm = cluster(Slurm, slurm_prefix, False, settings)
    yield Site(tmp_path, slurm.environment, scheduler='squeue')
    slurm.drain()


def assert_shown_as_not_enforced(site, why):
    (job,) = record_of(site)['jobs']
    assert (job['memory']['hard'], job['memory']['enforced_by']) == (None, 'nothing')
    assert why in job['not_enforced']
    assert '(not enforced)' in site.tool('report', 'run.json', files=()).output


def test_shared_pages_threads_and_mapped_files_kill_no_job(lenient_slurm_site):
    lenient_slurm_site.configure(policy={**bursting(), **RECORD})
    lenient_slurm_site.checks(suite('overcounted'), suite('above_512'))
    assert_only_real_use_counts(lenient_slurm_site.reframe('-r'))
    peaks = {job['test']: job['peak'] / MIB for job in record_of(lenient_slurm_site)['jobs']}
    assert 150 < peaks['Forks'] < 512


def test_the_limit_holds_for_each_node_of_a_step(lenient_slurm_site):
    lenient_slurm_site.configure(policy=bursting())
    lenient_slurm_site.checks(suite('slurm_steps_on_two_nodes'))
    assert_only_the_job_above_max_is_stopped(lenient_slurm_site.reframe('-r'))


def test_a_later_component_is_read_exactly_too(slurm_site):
    slurm_site.configure(scheduler='slurm', policy=bursting())
    slurm_site.checks(suite('slurm_later_component'))
    slurm_site.program('sbatch', 'PATH=${PATH#*:} exec sbatch --mem=2G "$@"')  # Slurm kills later.
    slurm_site.program('scontrol', 'PATH=${PATH#*:} scontrol "$@" | sed s/OverMemoryKill//')
    assert 'the watchdog stopped' in slurm_site.reframe('-r').cases['Above']['fail_reason']


def test_an_excess_that_cannot_be_confirmed_only_warns(lenient_slurm_site):
    site = lenient_slurm_site
    site.program('srun', 'echo steps are not allowed >&2; exit 1')
    site.configure(launcher='local', policy={**bursting(), **RECORD})
    site.checks(suite('overcounted'))
    output = site.reframe('-r', '-n', 'Forks').passed().output
    (warning,) = re.findall('WARNING: (.*)', output)
    assert re.match('unconfirmed-excess: .*no UsePss.*not allowed.*trust: scheduler', warning)
    assert_shown_as_not_enforced(site, 'steps are not allowed')


def test_a_policy_may_accept_the_schedulers_figure(lenient_slurm_site):
    site = lenient_slurm_site
    site.program('srun', 'touch "$HOME/probed"; exit 1')
    site.configure(launcher='local', policy=bursting(trust='scheduler'))
    site.checks(suite('overcounted'))
    assert 'the watchdog stopped' in site.reframe('-r', '-n', 'Forks').cases['Forks']['fail_reason']
    assert not (site.folder / 'probed').exists()


def test_a_slurm_that_measures_nothing_is_read_directly(blind_site):
    blind_site.configure(policy=bursting())
    blind_site.checks(suite('bursts'))
    run = blind_site.reframe('-r')
    assert_only_the_job_above_max_is_stopped(run)
    assert 'WARNING' not in run.output


def test_with_no_figure_and_no_reading_we_say_once_that_nothing_is_enforced(blind_site):
    blind_site.program('srun', 'exit 1')
    blind_site.configure(policy={**bursting(), **RECORD})
    blind_site.checks(suite('overcounted'))
    blind_site.reframe('-r', '-n', 'Forks').passed()
    assert_shown_as_not_enforced(blind_site, 'no JobAcctGatherType')
    output = blind_site.reframe('-r').passed().output
    (warning,) = re.findall('WARNING: (.*)', output)
    assert re.match('not-measured: .*not enforced: Slurm has no JobAcctGatherType', warning)


@pytest.mark.parametrize('backend', ['slurm', 'squeue'])
def test_a_log_that_a_job_prints_is_no_cause_of_death(slurm_site, backend):
    slurm_site.configure(scheduler=backend)
    slurm_site.checks(suite('slurm_quotes_a_kill'))
    run = slurm_site.reframe('-r').passed()
    assert len(run.results) == 4
    assert 'WARNING' not in run.output
