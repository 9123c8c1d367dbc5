"""Jobs that a real Slurm keeps waiting."""

import re
import socket
import subprocess

import pytest
from support.quotas import wait_until
from support.runs import Site
from support.slurm import Slurm
from support.suites import asking, suite
from support.waiting import (
    GIVE_UP,
    assert_ends_on_sigterm,
    assert_never_start,
    finish_after,
    line_about,
    read_until,
)


def test_with_no_policy_a_job_is_explained_and_runs_once_an_admin_has_raised_its_limit(
    slurm_site, slurm
):
    slurm_site.configure()
    slurm_site.checks(asking(Long=['-p small', '-t 31']))
    process = slurm_site.start_reframe('-r', PYTHONUNBUFFERED='1')
    try:
        line = line_about(read_until(process, 'PENDING', 1), 'Long')
        slurm.call('scontrol', 'update', 'PartitionName=small', 'MaxTime=40')
        slurm_site.finish(process).passed()
    finally:
        slurm.call('scontrol', 'update', 'PartitionName=small', 'MaxTime=30')
    assert re.search(r'\(Partition\w+\). It cannot start on the cluster as it is now', line)
    assert re.search(r'allows 30m \(MaxTime\).*give_up: {never_starts: 10m}', line)


@pytest.mark.parametrize('backend', ['slurm', 'squeue'])
def test_with_give_up_a_suite_ends_by_itself(slurm_site, slurm, backend):
    slurm_site.configure(scheduler=backend, max_jobs=20, policy=GIVE_UP)
    slurm_site.checks(
        asking(
            Busy=['--qos=grp', '-c4'],
            Behind=['--qos=grp', '-c4'],
            Long=['-p small', '-t 31'],
            OverGroup=['--qos=grp', '-c5'],
            Account=['-p pacct'],
            Sized=['--qos=tight', '-c5', '-t 5'],
            Array=['-p small', '-t 31', '--array=1-2'],
            Whole=['--qos=deny', '--exclusive', '--mem=1G'],
        )
    )
    process = slurm_site.start_reframe('-r', '--exec-order=rname', PYTHONUNBUFFERED='1')
    run = finish_after(slurm_site, process, 'FAIL ]', 6)
    assert_never_start(
        run,
        Long='30m (MaxTime)',
        OverGroup='4 CPUs (GrpTRES)',
        Account='only other',
        Whole='deny',
        Sized='(MaxTRESPerJob)',
        Array='30m (MaxTime)',
    )
    assert 'The wait ends if that lasts for 1s' in line_about(run.output, 'OverGroup')
    assert 'allows (PartitionTimeLimit)' in run.output
    assert slurm.call('squeue', '-h') == ''


def test_a_drained_node_and_a_hold_are_waited_for(slurm_site, slurm):
    slurm.call('scontrol', 'update', 'NodeName=n4', 'State=DRAIN', 'Reason=test')
    try:
        # ReFrame itself gives up on a job whose node is drained, unless told otherwise.
        patient = {'slurm_job_cancel_reasons': []}
        slurm_site.configure(policy={'rules': [{'cluster': 'live'}]}, sched_options=patient)
        slurm_site.checks(asking(Drained=['-w n4'], Held=['--hold']))
        process = slurm_site.start_reframe('-r', PYTHONUNBUFFERED='1')
        said = read_until(process, '[ PENDING  ]', 2)
    finally:
        slurm.call('scontrol', 'update', 'NodeName=n4', 'State=RESUME')
    for job_id in slurm.call('squeue', '-h', '-t', 'PD', '-o', '%A').split():
        slurm.attempt('scontrol', 'release', job_id)
    slurm_site.finish(process).passed()
    assert 'nodes-unavailable: Drained on site:part+env: it needs some of n4' in said


def test_a_build_that_reframe_waits_for_in_one_call(slurm_site):
    slurm_site.configure(access=['-p small', '-t 31'], policy=GIVE_UP)
    slurm_site.checks(suite('remote_build'))
    assert_never_start(slurm_site.reframe('-r', '--exec-policy=serial'), Build='MaxTime')


@pytest.mark.any_release
def test_the_level_skip(slurm_site):
    slurm_site.configure(policy=GIVE_UP | {'diagnostics': {'never-starts': 'skip'}})
    slurm_site.checks(asking(Long=['-p small', '-t 31'], Short=['-p small']))
    assert slurm_site.reframe('-r').results == {'Long': 'skip', 'Short': 'pass'}


@pytest.mark.any_release
def test_reframes_own_ways_to_give_up_keep_their_effect(slurm_site, slurm):
    slurm_site.configure(sched_options={'slurm_job_cancel_reasons': ['JobHeldUser']})
    slurm_site.checks(
        asking(Held=['--hold'], Down={'options': ['-p pdown'], 'max_pending_time': 8})
    )
    run = slurm_site.reframe('-r')
    assert slurm.job(run.cases['Down']['jobid'])['JobState'] == 'CANCELLED'
    assert 'JobHeldUser' in run.cases['Held']['fail_reason']
    assert 'never-starts' not in run.output


def test_a_refusal_gets_our_explanation_beside_slurms(slurm_site):
    slurm_site.configure()
    slurm_site.checks(asking(Fat=['--mem=65G']))
    reason = slurm_site.reframe('-r').cases['Fat']['fail_reason']
    assert 'has 64 GiB of memory' in reason
    assert 'Requested node configuration is not available' in reason


@pytest.mark.any_release
def test_any_ends_every_wait_that_has_no_limit_of_its_own(slurm_site, slurm):
    slurm_site.configure(policy={'rules': [{'give_up': {'any': '3s'}}]})
    patient = {'options': ['--begin=now+12'], 'max_pending_time': 99}
    slurm_site.checks(asking(Held=['--hold'], Patient=patient))
    run = slurm_site.reframe('-r')
    assert run.results == {'Held': 'fail', 'Patient': 'pass'}
    assert 'waited-too-long: Held on' in run.cases['Held']['fail_reason']


@pytest.mark.parametrize('backend', ['slurm', 'squeue'])
def test_exclusive_tests_take_turns_on_one_healthy_node(slurm_site, backend):
    options = {'slurm_pending_job_reason_poll_freq': 1}
    slurm_site.configure(scheduler=backend, sched_options=options)
    pinned = {'options': ['-w n3', '--exclusive'], 'prerun_cmds': ['sleep 4'], 'i': range(4)}
    slurm_site.checks(asking(T=pinned))
    output = slurm_site.reframe('-r').passed().output
    assert 'ReqNodeNotAvail' in output
    assert 'down' not in output


@pytest.mark.parametrize(('level', 'result'), [('warning', 'fail'), ('skip', 'skip')])
def test_reframe_still_gives_up_on_a_drained_node(slurm_site, slurm, level, result):
    slurm.call('scontrol', 'update', 'NodeName=n4', 'State=DRAIN', 'Reason=test')
    try:
        slurm_site.configure(policy={'diagnostics': {'nodes-unavailable': level}})
        slurm_site.checks(asking(Drained=['-w n4']))
        run = slurm_site.reframe('-r')
    finally:
        slurm.call('scontrol', 'update', 'NodeName=n4', 'State=RESUME')
    assert (run.results, 'ReqNodeNotAvail' in run.output) == ({'Drained': result}, True)
    assert slurm.job(run.cases['Drained']['jobid'])['JobState'] == 'CANCELLED'


def test_a_deadline_is_named_as_the_cause(slurm_site, slurm):
    slurm_site.configure()
    slurm_site.checks(asking(Late=['--hold', '-t 1', '--deadline=now+63']))
    process = slurm_site.start_reframe('-r', PYTHONUNBUFFERED='1')
    job_id = re.search(r'job (\d+)', line_about(read_until(process, 'PENDING', 1), 'Late'))[1]
    slurm.attempt('scontrol', 'release', job_id)
    reason = slurm_site.finish(process).cases['Late']['fail_reason']
    assert re.search('deadline-missed: Late on .*--deadline=now', reason)


@pytest.mark.parametrize('policy', [None, GIVE_UP], ids=['no policy', 'give_up'])
def test_a_job_that_is_cancelled_while_it_is_requeued(slurm_site, slurm, policy):
    slurm_site.configure(scheduler='slurm', policy=policy)
    slurm_site.checks(suite('slurm_ignores_sigterm'))
    process, file = slurm_site.start_reframe('-r', PYTHONUNBUFFERED='1'), slurm_site.folder / 'id'
    wait_until(lambda: file.exists() and file.read_text())
    slurm.call('sh', '-c', 'scontrol requeue $0 && scancel $0', file.read_text().strip())
    line = line_about(read_until(process, 'ReFrame still waits', 1), 'T')
    assert ('REQUEUED' in line, 'give_up' in line) == (True, True)
    if policy:
        assert 'never-starts: T on' in slurm_site.finish(process).cases['T']['fail_reason']
    else:
        assert_ends_on_sigterm(slurm_site, process)


@pytest.mark.parametrize('policy', [None, GIVE_UP], ids=['no policy', 'give_up'])
def test_a_job_on_another_cluster(slurm_site, slurm, policy):
    slurm.add_cluster()
    slurm_site.configure(sched_options={'slurm_multi_cluster_mode': ['other']}, policy=policy)
    slurm_site.checks(asking(Long=['-t 31']))
    process = slurm_site.start_reframe('-r', PYTHONUNBUFFERED='1')
    assert 'allows 30m (MaxTime)' in line_about(read_until(process, 'PENDING', 1), 'Long')
    if policy:
        assert_never_start(slurm_site.finish(process), Long='30m (MaxTime)')
        assert 'rfm_' not in slurm.call('squeue', '-M', 'other', '-h')
    else:
        assert_ends_on_sigterm(slurm_site, process)
        slurm.call('scancel', '-M', 'other', '--state=PENDING')


def test_a_job_on_another_cluster_that_reframe_cannot_see(slurm_site, slurm):
    slurm.add_cluster()
    slurm_site.configure(scheduler='slurm', policy=GIVE_UP)
    slurm_site.checks(asking(Long=['-M other', '-t 31'], Short=['-M other', '-t 5']))
    run = slurm_site.reframe('-r')
    assert_never_start(run, Long='30m (MaxTime)')
    assert 'only with its slurm_multi_cluster_mode' in run.output


def test_a_job_waits_for_a_dynamic_node(cluster, slurm_prefix, tmp_path):
    with socket.create_server(('127.0.0.1', 0)) as server:
        port = server.getsockname()[1]
    settings = f'MaxNodeCount=8\nTreeWidth=65533\nSlurmdPort={port}\nPartitionName=all Nodes=ALL'
    slurm = cluster(Slurm, slurm_prefix, False, settings)
    if slurm.version == (24, 11):
        pytest.skip('Slurm 24.11 rejects a job with more nodes than its partition has')
    site = Site(tmp_path, slurm.environment, scheduler='squeue')
    site.configure()
    site.checks(asking(Wide=['-p all', '-N5', '-n5', '--mem=10']))
    process = site.start_reframe('-r', PYTHONUNBUFFERED='1')
    assert "partition 'all' has 4" in line_about(read_until(process, 'PENDING', 1), 'Wide')
    path = f'{site.variables["PATH"]}:/usr/sbin'
    command = ('slurmd', '-D', '-Z', '-N', 'd1', '--conf', 'CPUs=1 RealMemory=100')
    node = subprocess.Popen(command, env=site.variables | {'PATH': path}, stderr=subprocess.DEVNULL)
    try:
        site.finish(process).passed()
    finally:
        node.terminate()
        node.wait()
