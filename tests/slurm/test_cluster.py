"""Test the cluster as a real Slurm tells it."""

import json
import os
import shutil
from pathlib import Path

import pytest
import yaml
from support.clusters import GIB
from support.memory import record_of
from support.quotas import peak, prepare
from support.runs import Site
from support.slurm import Slurm
from support.suites import asking, suite

HANGS = 'echo >>"$HOME/asked"; exec sleep 120'
REAL = 'PATH=${PATH#*:} exec scontrol "$@"'
LIVE = {'rules': [{'cluster': 'live'}]}


def test_a_snapshot_has_no_passing_state(slurm_site, slurm):
    slurm_site.configure()
    before = slurm_site.tool('discover', '--snapshot').output
    slurm.call('sbatch', '--exclusive', '--gres=gpu:1', '-L', 'matlab', '--wrap=sleep 60')
    slurm.call('scontrol', 'update', 'NodeName=n4', 'State=DRAIN', 'Reason=test')
    try:
        assert slurm_site.tool('discover', '--snapshot').output == before
    finally:
        slurm.call('scontrol', 'update', 'NodeName=n4', 'State=RESUME')


def test_a_stale_snapshot_refuses_only_what_slurm_still_would(slurm_site):
    slurm_site.configure()
    snapshot = slurm_site.tool('discover', '--snapshot').json
    snapshot['slurm']['partitions']['small']['max_time'] = 60
    slurm_site.write('old.json', json.dumps(snapshot))
    slurm_site.configure(policy={'rules': [{'cluster': 'old.json'}]}, access=['-p small'])
    slurm_site.checks(asking(Five=['-t 5'], Ten=['-t 10'], Long=['-t 31']))
    run = slurm_site.reframe('-r')
    assert run.results == {'Five': 'pass', 'Ten': 'pass', 'Long': 'fail'}
    assert (run.output.count('WARNING'), run.output.count('stale-snapshot')) == (1, 1)
    assert 'allows 30m' in run.cases['Long']['fail_reason']


def test_the_queries_do_not_grow_with_the_jobs(slurm_site):
    for name in ('scontrol', 'sacctmgr'):
        slurm_site.program(name, f'echo >>"$HOME/asked"; PATH=${{PATH#*:}} exec {name} "$@"')
    slurm_site.configure(policy=LIVE)
    slurm_site.checks(asking(**{f'T{size}': [f'--mem={size}'] for size in range(1, 30)}))
    assert 'WARNING' not in slurm_site.reframe('--dry-run').passed().output
    assert len((slurm_site.folder / 'asked').read_text()) == 9


def test_without_accounting_there_is_no_warning(lenient_slurm_site):
    lenient_slurm_site.configure(policy=LIVE, access=['-p small'])
    lenient_slurm_site.checks(asking(Fine=['--qos=any', '-A any'], Long=['-t 31']))
    run = lenient_slurm_site.reframe('-r')
    assert (run.results, 'WARNING' in run.output) == ({'Fine': 'pass', 'Long': 'fail'}, False)


@pytest.mark.any_release
def test_when_only_our_queries_time_out(slurm_site):
    slurm_site.program('scontrol', f'case $* in *config) {HANGS};; esac; {REAL}')
    slurm_site.configure(policy=LIVE)
    slurm_site.checks(asking(A=['-t 5'], B=['-t 6'], C=['-t 7']))
    assert slurm_site.reframe('-r').passed().output.count('WARNING') == 1
    # It is asked once for the cluster, and once to learn whether a kill could go unseen.
    assert (slurm_site.folder / 'asked').read_text().count('\n') == 2


@pytest.fixture
def guarded_site(tmp_path, cluster, slurm_prefix):
    settings = 'PrivateData=nodes,jobs,usage,users\nJobSubmitPlugins=require_timelimit'
    slurm = cluster(Slurm, slurm_prefix, False, settings)
    Path(slurm.folder).chmod(0o755)
    return Site(tmp_path, slurm.environment, scheduler='squeue')


@pytest.mark.skipif(os.geteuid() != 0, reason="Slurm hides nothing from the sandbox's own user")
def test_private_data_costs_one_warning(guarded_site):
    real = shutil.which('scontrol', path=guarded_site.variables['PATH'])
    guarded_site.program('scontrol', f'cd /; exec setpriv --reuid nobody {real} "$@"')
    guarded_site.configure(policy=LIVE, access=['-p small'])
    guarded_site.checks(asking(A=['-t 5'], B=['-t 6'], Long=['-t 31']))
    run = guarded_site.reframe('-r')
    assert run.results == {'A': 'pass', 'B': 'pass', 'Long': 'fail'}
    assert (run.output.count('WARNING'), 'its nodes cannot be read' in run.output) == (1, True)


def test_lint_lets_a_submit_filter_have_its_say(guarded_site):
    guarded_site.configure()
    guarded_site.checks(asking(Timed=['-t 5'], Endless=['--mem=1G']))
    done = guarded_site.tool('lint', '--cluster=live', '-c', 'checks.py', '--format=json')
    (found,) = done.json['findings']
    assert (found['code'], found['where']) == ('cannot-run', ['Endless on site:part+env'])
    assert 'Time limit specification required' in found['message']


@pytest.mark.parametrize(
    ('access', 'limits', 'runs', 'refused'),
    [
        ('-p small', (32, 4, '8Gi', 2), '--qos=long;-t 300;-n2;-N2', '--mem=9G'),
        ('-p ptight', (4, 1, '4Gi', 4, '10m'), '-c4;-t 10', '--qos=long;-t 11'),
        ('-A lim', (32, 4, '64Gi', 4), '--qos=long;-t 11', '-c33'),
        ('-C amd*1', (32, 4, '64Gi', 4), '-n4;-N4;--exclusive;--mem=0', '-n5;-N5'),
    ],
)
def test_a_discovered_policy_refuses_no_job_that_runs(slurm_site, access, limits, runs, refused):
    slurm_site.configure(access=[access])
    found = slurm_site.write('found.yaml', slurm_site.tool('discover').output)
    assert tuple(yaml.safe_load(found.read_text())['rules'][0]['limits'].values()) == limits
    slurm_site.configure(access=[access], policy='found.yaml')
    slurm_site.checks(asking(Runs=runs.split(';'), Refused=refused.split(';')))
    run = slurm_site.reframe('-r')
    assert run.results == {'Runs': 'pass', 'Refused': 'fail'}
    assert 'over-limit' in run.cases['Refused']['fail_reason']


@pytest.mark.parametrize('accounting', [True, False])
def test_the_record_and_the_report_take_slurms_figures(request, slurm_prefix, accounting):
    site = request.getfixturevalue('slurm_site' if accounting else 'lenient_slurm_site')
    site.configure(policy={'record': {'path': 'run.json'}}, processor={'arch': 'zen3'})
    site.checks(asking(Whole=['--exclusive', '--mem-per-cpu=256M']))
    site.reframe('-r').passed()
    (job,) = record_of(site)['jobs']
    assert job['allocation']['most']['cpus'] == 'all'
    granted = {'nodes': 1, 'cpus': 32, 'gpus': 4 if accounting else None, 'memory': 8 * GIB}
    assert granted.items() <= job['allocation']['granted'].items()
    assert '8 GiB (left to the scheduler)' in site.tool('report', 'run.json', files=()).output


def test_a_quota_gets_back_what_a_running_job_did_not_take(slurm_site):
    prepare(slurm_site, suite('slurm_takes_less'), {'capacity': {'gpus': 5}})
    assert 'it needs 4 GPUs' in slurm_site.reframe('-r').passed().output
    assert peak(slurm_site) == 2


def test_srun_as_the_one_that_allocates(slurm_site):
    limits = {'cpus_per_node': 32, 'nodes': 2, 'time': '10m'}
    rule = {'portable': True, 'cluster': 'live', 'limits': limits, 'over_limit': 'clamp'}
    slurm_site.configure(scheduler='local', launcher='srunalloc', policy={'rules': [rule]})
    slurm_site.checks(suite('slurm_srun_allocates'))
    run = slurm_site.reframe('-r')
    assert run.results == {'Fits': 'pass', 'Wide': 'fail', 'Fat': 'fail', 'Portable': 'pass'}
    assert 'over-limit' in run.cases['Wide']['fail_reason']
    assert 'cannot-run' in run.cases['Fat']['fail_reason']
    assert run.file('Portable', 'rfm_job.out') == 'done 1 10:00,1.50G\n'
