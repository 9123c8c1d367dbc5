"""Test the watchdog, killed jobs and the record."""

from support.memory import (
    assert_only_the_job_above_max_is_stopped,
    assert_reported_within_15_percent,
    bursting,
    record_of,
    recording,
)
from support.suites import suite


def test_the_watchdog_stops_a_job_above_max(lenient_pbs_site):
    lenient_pbs_site.configure(policy=bursting(), templates={'memory': ['mem={size}']})
    lenient_pbs_site.checks(suite('bursts'))
    assert_only_the_job_above_max_is_stopped(lenient_pbs_site.reframe('-r'))


def test_a_job_that_pbs_kills_below_its_max_runs_again_and_reserves_that(pbs_site, pbs):
    pbs_site.configure(policy=bursting())
    pbs_site.checks(suite('bursts', SECONDS=8))
    run = pbs_site.reframe('-r', '--exec-policy=serial', '--exec-order=rname')
    assert run.results == {'Between': 'pass', 'Above': 'fail'}
    assert pbs.allocation(run.cases['Between']['jobid'])[0][1]['mem'] == 400
    assert (run.output.count('max-reserved'), run.output.count('It runs again')) == (1, 1)


def test_a_job_is_recorded(pbs_site, pbs):
    pbs_site.configure(policy=recording(), access=['host=cpu0'])
    pbs_site.checks(suite('holds_300', SECONDS=8))
    job = assert_reported_within_15_percent(pbs_site)['Holds']
    assert job['nodes'] == ['cpu0']
    assert job['times']['ended'] - job['times']['started'] >= 8
    assert record_of(pbs_site)['nodes'] == [{'name': 'cpu0', 'scheduler': 'pbs', 'memory': 8 << 30}]


def test_jobs_that_pbs_kills_say_why_and_grow_on_a_retry(pbs_site, pbs):
    rule = {'portable': True, 'grow_on_retry': {'memory': 8, 'time': 30}}
    pbs_site.configure(policy={'rules': [rule]})
    pbs_site.checks(suite('pbs_kills'))
    first, retry = pbs_site.reframe('-r', '--max-retries=1').attempts
    assert 'out of memory at its limit of 100 MiB per node' in first['Memory']['fail_reason']
    assert 'killed at its time limit of 2s' in first['Time']['fail_reason']
    assert [case['result'] for case in retry.values()] == ['pass', 'pass']
    assert pbs.allocation(retry['Memory']['jobid'])[0][1]['mem'] == 800
    assert pbs.job(retry['Time']['jobid'])['Resource_List']['walltime'] == '00:01:00'
