"""Test the watchdog and killed jobs, on this machine."""

import pytest
from support.memory import (
    assert_only_real_use_counts,
    assert_only_the_job_above_max_is_stopped,
    bursting,
)
from support.suites import plain, suite


@pytest.mark.parametrize('policy', ['async', 'serial'])
def test_the_watchdog_stops_a_local_job_above_max(site, policy):
    site.configure(scheduler='local', policy=bursting())
    site.checks(suite('bursts'))
    assert_only_the_job_above_max_is_stopped(site.reframe('-r', f'--exec-policy={policy}'))


def test_without_oversubscription_a_local_job_is_stopped_at_size(site):
    site.configure(scheduler='local', policy=bursting(on=False))
    site.checks(suite('bursts'))
    run = site.reframe('-r', '-n', 'Between')
    assert 'above its hard limit of 100 MiB' in run.cases['Between']['fail_reason']
    assert 'is ignored, because memory_oversubscription is off' in run.output


def test_the_watchdog_adds_up_a_process_tree_with_its_orphans(site):
    site.configure(scheduler='local', policy=bursting())
    site.checks(suite('process_tree'))
    assert 'the watchdog stopped' in site.reframe('-r').cases['T']['fail_reason']


def test_a_local_job_that_runs_out_of_time_grows_on_a_retry(site):
    site.configure(scheduler='local', policy={'rules': [{'grow_on_retry': {'time': 30}}]})
    site.checks(plain(T={'time_limit': '1s', 'executable': 'sleep 3; echo done'}))
    first, retry = site.reframe('-r', '--max-retries=1').attempts
    assert 'killed at its time limit of 1s' in first['T']['fail_reason']
    assert retry['T']['result'] == 'pass'


def test_shared_pages_threads_and_mapped_files_kill_no_local_job(site):
    site.configure(scheduler='local', policy=bursting())
    site.checks(suite('overcounted'), suite('above_512'))
    assert_only_real_use_counts(site.reframe('-r'))
