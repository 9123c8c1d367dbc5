"""Jobs that a real Slurm keeps waiting, with no policy."""

import pytest
from support.waiting import REMOTE_BUILD, asking, assert_never_start, finish_after, read_until


@pytest.mark.parametrize('backend', ['slurm', 'squeue'])
def test_a_suite_ends_by_itself(slurm_site, slurm, backend):
    slurm_site.configure(scheduler=backend, max_jobs=20)
    slurm_site.checks(
        asking(
            Busy='--qos=grp;-c4',
            Behind='--qos=grp;-c4',
            Long='-p small;-t 31',
            OverGroup='--qos=grp;-c5',
            Account='-p pacct',
            Whole='--qos=deny;--exclusive;--mem=1G',
        )
    )
    process = slurm_site.start_reframe('-r', '--exec-order=rname', PYTHONUNBUFFERED='1')
    run = finish_after(slurm_site, process, 'FAIL ]', 4)
    assert_never_start(
        run,
        Long='30m (MaxTime)',
        OverGroup='4 CPU(s) (GrpTRES)',
        Account='only other',
        Whole='deny',
    )
    assert run.output.count('Long on site:part+env: job') == 2  # why it waits, and its failure
    assert 'allows (PartitionTimeLimit)' in run.output
    assert slurm.call('squeue', '-h') == ''


def test_a_drained_node_and_a_hold_are_waited_for(slurm_site, slurm):
    slurm.call('scontrol', 'update', 'NodeName=n4', 'State=DRAIN', 'Reason=test')
    try:
        # ReFrame itself gives up on a job whose node is drained, unless told otherwise.
        patient = {'slurm_job_cancel_reasons': []}
        slurm_site.configure(policy={'rules': [{'cluster': 'live'}]}, sched_options=patient)
        slurm_site.checks(asking(Drained='-w n4', Held='--hold'))
        process = slurm_site.start_reframe('-r', PYTHONUNBUFFERED='1')
        said = read_until(process, '[ PENDING  ]', 2)
    finally:
        slurm.call('scontrol', 'update', 'NodeName=n4', 'State=RESUME')
    for job_id in slurm.call('squeue', '-h', '-t', 'PD', '-o', '%A').split():
        slurm.attempt('scontrol', 'release', job_id)
    slurm_site.finish(process).passed()
    assert 'nodes-unavailable: Drained on site:part+env: it needs some of n4' in said


def test_a_build_that_reframe_waits_for_in_one_call(slurm_site):
    slurm_site.configure(access=['-p small', '-t 31'])
    slurm_site.checks(REMOTE_BUILD)
    assert_never_start(slurm_site.reframe('-r', '--exec-policy=serial'), Build='MaxTime')


def test_the_level_skip(slurm_site):
    slurm_site.configure(policy={'diagnostics': {'never-starts': 'skip'}})
    slurm_site.checks(asking(Long='-p small;-t 31', Short='-p small'))
    assert slurm_site.reframe('-r').results == {'Long': 'skip', 'Short': 'pass'}


def test_reframes_own_ways_to_give_up_keep_their_effect(slurm_site, slurm):
    slurm_site.configure(sched_options={'slurm_job_cancel_reasons': ['JobHeldUser']})
    checks = asking(Held='--hold', Down='-p pdown')
    slurm_site.checks(
        checks.replace('class Down(Base):', 'class Down(Base):\n    max_pending_time = 8')
    )
    run = slurm_site.reframe('-r')
    assert slurm.job(run.cases['Down']['jobid'])['JobState'] == 'CANCELLED'
    assert 'JobHeldUser' in run.cases['Held']['fail_reason']
    assert 'never-starts' not in run.output


def test_a_refusal_gets_our_explanation_beside_slurms(slurm_site):
    slurm_site.configure()
    slurm_site.checks(asking(Fat='--mem=65G'))
    reason = slurm_site.reframe('-r').cases['Fat']['fail_reason']
    assert 'has 64 GiB of memory' in reason
    assert 'Requested node configuration is not available' in reason
