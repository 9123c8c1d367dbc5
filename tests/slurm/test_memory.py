"""Test the watchdog, killed jobs and the record."""

import itertools

import pytest
from support.memory import (
    MIB,
    assert_reported_within_15_percent,
    bursting,
    record_of,
    recording,
)
from support.runs import WITH_CHECKS, Site
from support.suites import plain, suite


@pytest.mark.parametrize('array', [False, True])
def test_the_watchdog_stops_a_slurm_job_above_max(tmp_path, lenient_slurm, array):
    site = Site(tmp_path, lenient_slurm.environment, scheduler='squeue', launcher='srun')
    site.program('sstat', 'echo "$@" >>"$HOME/queries"; PATH=${PATH#*:} exec sstat "$@"')
    site.configure(policy=bursting())
    site.checks(suite('bursts'), plain(NoMax={'executable': 'sleep 3; echo done'}))
    run = site.reframe('-r', *['-J', 'array=0-1'] * array)
    unwatched = run.cases['NoMax']['jobid']
    assert run.results['NoMax'] == 'pass'
    assert run.results['Between'] == 'pass'
    assert 'above its hard limit of 400 MiB' in run.cases['Above']['fail_reason']
    queries = [
        line.split()[-1].split(',') for line in (tmp_path / 'queries').read_text().splitlines()
    ]
    assert max(map(len, queries)) == (4 if array else 2)
    assert not any(unwatched in ids for ids in queries)


def test_where_slurm_kills_at_the_reservation_a_job_reserves_its_max(slurm_site, slurm):
    slurm_site.configure(policy=bursting())
    slurm_site.checks(suite('bursts'))
    run = slurm_site.reframe('-r')
    assert run.results == {'Between': 'pass', 'Above': 'fail'}
    assert slurm.job(run.cases['Between']['jobid'])['MinMemoryNode'] == '400M'
    assert (run.output.count('OverMemoryKill'), run.output.count('RERUN')) == (1, 0)
    assert 'ran out of memory at its limit of 400 MiB' in run.cases['Above']['fail_reason']
    shown = slurm_site.tool('explain', '--cluster=live', files=WITH_CHECKS).output
    assert '400 MiB reserved per node; hard limit 400 MiB, left to the scheduler' in shown


def test_a_failing_sstat_warns_once_and_fails_no_test(lenient_slurm_site):
    site = lenient_slurm_site
    site.program('sstat', 'echo no plugin >&2; exit 1')
    site.configure(policy=bursting())
    site.checks(suite('slurm_two_with_a_max'))
    assert site.reframe('-r').passed().output.count('sstat failed with status 1: no plugin') == 1


def test_slurm_kills_a_test_that_outgrows_the_default_and_a_retry_grows(slurm_site, slurm):
    rule = {
        'portable': True,
        'defaults': {'memory': {'size': '100Mi'}},
        'limits': {'memory_per_node': '1Gi'},
        'grow_on_retry': {'memory': 4},
    }
    slurm_site.configure(policy={'rules': [rule]})
    slurm_site.program(
        'sbatch', 'echo "$PWD" >>"$HOME/submitted"; PATH=${PATH#*:} exec sbatch "$@"'
    )
    slurm_site.checks(suite('slurm_outgrows'))
    run = slurm_site.reframe('-r', '--max-retries=1')
    first, retry = run.attempts
    assert run.results == {'Outgrows': 'fail', 'Asks': 'pass', 'TooMuch': 'fail', 'Wrong': 'fail'}
    assert 'out of memory at its limit of 100 MiB per node' in first['Outgrows']['fail_reason']
    assert retry['Outgrows']['result'] == 'pass'
    assert slurm.job(retry['Outgrows']['jobid'])['MinMemoryNode'] == '400M'
    assert slurm.job(retry['Wrong']['jobid'])['MinMemoryNode'] == '100M'
    assert 'TooMuch' not in (slurm_site.folder / 'submitted').read_text()


def test_a_test_that_provokes_the_kill_with_its_own_request_still_passes(slurm_site):
    slurm_site.configure(access=['--mem=100M'])
    slurm_site.checks(suite('slurm_provokes_a_kill'))
    run = slurm_site.reframe('-r')
    assert run.results == {'Provokes': 'pass', 'Suffers': 'fail'}
    assert 'ran out of memory at its limit of 100 MiB' in run.cases['Suffers']['fail_reason']


def test_slurm_jobs_are_measured_per_node_in_one_query(tmp_path, lenient_slurm):
    site = Site(tmp_path, lenient_slurm.environment, scheduler='squeue', launcher='srun')
    site.program('sstat', 'date +%s.%N >>"$HOME/queries"; PATH=${PATH#*:} exec sstat "$@"')
    site.configure(policy=recording())
    site.checks(
        suite('holds_300'),
        suite('slurm_two_nodes'),
    )
    jobs = assert_reported_within_15_percent(site)
    spread = jobs['Spread']
    assert (spread['peak'] / MIB, len(spread['nodes'])) == (pytest.approx(300, rel=0.15), 2)
    assert spread['times']['ended'] - spread['times']['started'] >= 4
    (memory,) = (d for d in jobs['Holds']['directives'] if d['name'] == '--mem')
    assert (memory['sources'][0]['layer'], memory['value']) == ('extra_resources', '2G')
    assert {node['memory'] for node in record_of(site)['nodes']} == {65536 * MIB}
    times = list(map(float, (tmp_path / 'queries').read_text().split()))
    assert min(later - earlier for earlier, later in itertools.pairwise(times)) >= 1


def test_a_job_that_ends_before_its_first_sample_is_not_measured(slurm_site):
    slurm_site.configure(policy=recording(every='1h'))
    slurm_site.checks(plain(T={}))
    slurm_site.reframe('-r').passed()
    (job,) = record_of(slurm_site)['jobs']
    assert (job['peak'], job['samples'], len(job['nodes'])) == (None, [], 1)
    assert 'not measured' in slurm_site.tool('report', 'run.json', files=()).output


def test_the_record_has_the_peak_of_slurms_accounts(slurm_site):
    slurm_site.configure(scheduler='slurm', policy=recording(every='1h'))
    slurm_site.checks(suite('holds_300'))
    job = assert_reported_within_15_percent(slurm_site)['Holds']
    assert (job['peak_is_accounted'], len(job['samples']) < 2, len(job['nodes'])) == (True, True, 1)
