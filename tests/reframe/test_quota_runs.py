"""Quotas through ReFrame itself."""

import json
import re
import signal
import time

import pytest
from support.quotas import BOTH_POLICIES, peak, prepare, started, wait_until
from support.suites import noting, plain, suite


@BOTH_POLICIES
def test_jobs_stay_within_the_quota_and_say_once_why_they_wait(site, policy):
    prepare(site, noting(T={'i': range(5)}), {'capacity': {'cpus': 2}})
    run = site.reframe('-r', policy).passed()
    waits = 3 if 'async' in policy else 0
    assert peak(site) == (2 if waits else 1)
    assert run.output.count('it needs 1 CPU, and the capacity allows 2 CPUs') == waits
    assert run.output.count('by 3 job(s)') == bool(waits)


def test_with_no_quotas_there_is_no_word_of_them(site):
    site.configure(scheduler='local', policy={'rules': []})
    site.checks(plain(T={}))
    assert 'uota' not in site.reframe('-r').passed().output.replace(str(site.folder), '')


def test_held_jobs_use_no_slot_and_max_jobs_holds_on_release(site):
    pools = [{'tags': 'a', 'deserved': {'gpus': 4}}, {'deserved': {'jobs': 9}}]
    prepare(
        site,
        suite('two_pools_and_slots'),
        {'pools': pools},
        max_jobs=2,
    )
    site.reframe('-r', '--exec-order=name').passed()
    assert set(started(site)[:2]) == {'A0', 'B'}
    assert peak(site, 'A1') == 2


def test_a_later_pool_gets_its_turn_when_max_jobs_is_full_too(site):
    pools = [{'tags': 'a', 'weight': 1}, {'weight': 1}]
    checks = noting(A={'i': range(6), 'tags': {'a'}}, B={})
    prepare(site, checks, {'capacity': {'cpus': 2}, 'pools': pools}, max_jobs=2)
    site.reframe('-r', '--exec-order=name').passed()
    assert started(site).index('B') <= 3


@BOTH_POLICIES
@pytest.mark.parametrize('hook', [('before', 'run'), ('after', 'run'), ('before', 'sanity')])
def test_a_failed_hook_leaks_nothing(site, policy, hook):
    checks = suite('failing_hook', HOOK=hook)
    prepare(site, checks, max_jobs=1)
    run = site.reframe('-r', policy, '--exec-order=name')
    assert list(run.results.values()) == ['fail', 'fail', 'pass']


@BOTH_POLICIES
def test_dependencies_fixtures_and_retries(site, policy):
    prepare(site, suite('dependencies_and_retries'))
    run = site.reframe('-r', policy, '--max-retries=1')
    assert run.status == 0, run.output
    assert (len(started(site)), peak(site)) == (5, 1)


@BOTH_POLICIES
def test_no_held_job_is_submitted_after_maxfail(site, policy):
    prepare(site, noting(T={'i': range(4), 'passes': False}))
    run = site.reframe('-r', policy, '--maxfail=1')
    assert 'maximum number of failures' in run.output
    # One more may go between the end of the failing job and its sanity check.
    assert len(started(site)) <= 2


@BOTH_POLICIES
def test_duration_ends_a_run_with_held_jobs(site, policy):
    prepare(site, noting(T={'i': range(3)}))
    run = site.reframe('-r', policy, '--duration=5s')
    assert 'maximum session duration exceeded' in run.output
    assert len(started(site)) > 3
    assert peak(site) == 1


@BOTH_POLICIES
@pytest.mark.parametrize('number', [signal.SIGINT, signal.SIGTERM])
def test_no_held_job_is_submitted_after_a_signal(site, policy, number):
    prepare(site, noting(T={'i': range(3), 'seconds': 20.0}))
    process = site.start_reframe('-r', policy)
    wait_until(lambda: started(site))
    time.sleep(0.5)
    process.send_signal(number)
    run = site.finish(process)
    assert run.status != 0
    assert len(list(site.folder.glob('stage/*/*/*/*/rfm_job.out'))) == 1
    assert 'time waited' in run.output


def test_a_quota_that_never_binds_prepares_no_test_early(site):
    prepare(
        site,
        suite('exports_in_a_hook'),
        {'capacity': {'cpus': 99}, 'pools': [{'weight': 1}]},
        max_jobs=1,
    )
    run = site.reframe('-r').passed()
    assert len(set(re.findall(r'prepared \d after (\d+)', run.output))) == 3
    assert 'WAIT' not in run.output
    assert 'site:part allows 1 job(s) at once (max_jobs), which kept 2 back' in run.output


def test_a_held_job_has_its_own_environment_and_its_wait_is_no_run_time(site):
    prepare(site, suite('exports_in_a_hook'))
    run = site.reframe('-r', '--exec-order=name').passed()
    assert run.output.count('WAIT') == 2 and 'max_jobs' not in run.output
    for index in range(3):
        variables = run.file(f'T %i={index}', 'rfm_job.out')
        assert f'MINE={index}\n' in variables and variables.count('SINCE_') == index + 1
    last = run.cases['T %i=2']
    assert last['time_total'] - last['time_run'] >= 2 * 1.5


def test_builds_on_a_local_partition_count_but_get_no_limit(site):
    prepare(site, suite('local_builds'), {'capacity': {'jobs': 1, 'memory': '1Gi'}})
    assert 'WARNING' not in site.reframe('-r').passed().output
    assert (len(started(site)), peak(site)) == (3, 1)


@pytest.mark.parametrize('encoding', ['utf-8', 'ascii'])
def test_a_pools_name_stays_text(site, encoding):
    pools = [{'name': '\x1b[31m%s\nlab \U0001f4bb', 'weight': 1}]
    prepare(site, noting(T={}))
    site.write('envres.json', json.dumps({'quotas': {'capacity': {'jobs': 1}, 'pools': pools}}))
    site.configure(policy='envres.json', scheduler='local')
    output = site.reframe('-r', PYTHONIOENCODING=encoding).passed().output
    laptop = '\U0001f4bb' if encoding == 'utf-8' else r'\U0001f4bb'
    assert rf'\x1b[31m%s\nlab {laptop}' in output
