import time

import pytest
from support import quotas
from support.quotas import BOTH_POLICIES, events, peak, prepare, started, wait_until
from support.runs import Site
from support.slurm import Slurm
from support.suites import noting, suite


@pytest.mark.any_release
def test_a_pool_on_slurm_peaks_at_what_it_deserves(slurm_site):
    prepare(slurm_site, suite('slurm_pool'), {'pools': [{'deserved': {'gpus': 4}}]})
    slurm_site.reframe('-r').passed()
    assert (len(started(slurm_site)), peak(slurm_site)) == (7, 4)


@pytest.mark.any_release
def test_a_pool_on_slurm_borrows_and_gives_way(slurm_site):
    pools = [{'tags': 'a', 'deserved': {'gpus': 4}}, {'deserved': {'gpus': 12}}]
    prepare(slurm_site, suite('slurm_two_pools'), {'capacity': {'gpus': 16}, 'pools': pools})
    run = slurm_site.reframe('-r', '--exec-order=name').passed()
    order = ''.join(
        name[0] for name in sorted(run.cases, key=lambda name: int(run.cases[name]['jobid']))
    )
    assert (order[:4], order[4:8].count('B'), peak(slurm_site, 'A')) == ('AAAA', 2, 16)
    assert '12 GPUs' in run.output.partition('pool 1  ')[2].splitlines()[0]


@BOTH_POLICIES
def test_a_refused_submission_fails_its_own_test_and_waiting_is_not_pending(slurm_site, policy):
    prepare(slurm_site, suite('slurm_refused_in_a_pool'))
    run = slurm_site.reframe('-r', policy, '--exec-order=name')
    assert run.results == {'A': 'pass', 'Refused': 'fail', 'Z': 'pass'}
    assert 'invalid partition' in run.cases['Refused']['fail_reason']
    assert started(slurm_site) == ['A', 'Z']


@BOTH_POLICIES
def test_a_job_cancelled_from_outside_frees_its_share(slurm_site, slurm, policy):
    prepare(slurm_site, noting(A={'seconds': 600.0}, B={}))
    process = slurm_site.start_reframe('-r', policy, '--exec-order=name')
    wait_until(lambda: started(slurm_site))
    slurm.call('scancel', *slurm.call('squeue', '-h', '-o', '%A').split())
    slurm_site.finish(process)
    assert events(slurm_site)[-1] == ('end', 'B', 1)


@pytest.mark.any_release
def test_remote_builds_are_held_too(slurm_site):
    prepare(slurm_site, suite('slurm_remote_builds'))
    assert '(build job): it needs 1 job' in slurm_site.reframe('-r').passed().output
    assert (len(started(slurm_site)), peak(slurm_site)) == (2, 1)


def test_jobs_per_pinned_node(slurm_site):
    prepare(
        slurm_site,
        noting(T={'i': range(2), 'seconds': 1.0}),
        {'jobs_per_pinned_node': 1},
    )
    run = slurm_site.reframe('-r', '--distribute=all').passed()
    assert [run.output.count(f'the pinned node n{n} allows 1 job') for n in range(1, 5)] == [1] * 4
    assert (len(started(slurm_site)), peak(slurm_site)) == (8, 4)


@pytest.mark.parametrize(
    ('capacity', 'max_jobs', 'tasks'),
    [({'gpus': 99}, 1, 4), ({'nodes': 4}, 8, 4), ({'nodes': 3}, 8, 3)],
)
def test_a_flexible_test_counts_its_nodes_at_its_turn(slurm_site, capacity, max_jobs, tasks):
    pools = {'capacity': capacity, 'pools': [{'weight': 1}]}
    prepare(slurm_site, suite('slurm_flexible_gpus'), pools, max_jobs=max_jobs, access=['-p main'])
    run = slurm_site.reframe('-r').passed()
    assert run.output.count(f'tasks: {tasks}') == 3
    assert ('WAIT' in run.output, 'nodes-bounded' in run.output) == (max_jobs > 1, tasks < 4)


def test_a_flexible_test_that_finds_no_nodes_skips_as_in_stock(slurm_site):
    prepare(slurm_site, suite('slurm_flexible_gpus', TASKS=-5), {'capacity': {'gpus': 99}})
    assert set(slurm_site.reframe('-r').results.values()) == {'skip'}


def spreading(tasks):
    return noting(T={'i': range(2), 'num_tasks': tasks, 'num_gpus_per_node': 2})


@pytest.mark.parametrize(('busy_cpus', 'nodes'), [(0, '1'), (24, '2'), (28, None)])
def test_a_job_spreads_no_further_than_its_quota_or_than_it_would(
    slurm_site, slurm, busy_cpus, nodes
):
    prepare(slurm_site, spreading(16), {'capacity': {'gpus': 4}})
    for node in ('n1', 'n2', 'n3', 'n4') if busy_cpus else ():
        slurm.call(
            'sbatch', '-w', node, f'-c{busy_cpus}', '--mem=1G', '-o/dev/null', '--wrap=sleep 12'
        )
    run = slurm_site.reframe('-r', '-J', 'mem=1G').passed()
    assert run.output.count('nodes-bounded') == 1
    got = {slurm.job(case['jobid'])['NumNodes'] for case in run.cases.values()}
    assert got <= {'1', '2'} and (not nodes or nodes in got)
    assert busy_cpus or got == {'1'}


def test_no_bound_passes_a_partitions_max_nodes(slurm_site, slurm):
    """Slurm would never start it."""
    prepare(slurm_site, spreading(3), {'capacity': {'gpus': 4}})
    slurm.call('scontrol', 'create', 'PartitionName=narrow', 'Nodes=n[1-4]', 'MaxNodes=1')
    try:
        run = slurm_site.reframe('--dry-run')
        assert 'nodes-bounded' in run.output
        if slurm.version < (26, 5):  # It counts a node for each task, also without the plugin.
            assert (
                'WARNING' not in slurm_site.reframe('-r', '-J', 'partition=narrow').passed().output
            )
    finally:
        slurm.drain()
        slurm.call('scontrol', 'delete', 'PartitionName=narrow')


def test_a_job_that_gets_more_than_it_asked_for_stops_the_admissions(slurm_site):
    checks = noting(T={'i': range(5), 'seconds': 4.0})
    prepare(slurm_site, checks, {'capacity': {'cpus': 3}}, access=['-p pmpc', '--mem=2G'])
    run = slurm_site.reframe('-r').passed()
    assert run.output.count('over-quota') == 1 and 'cluster: live' in run.output
    assert '6 CPUs' in run.output.partition('(no pool)')[2].splitlines()[0]
    assert [kind for kind, *_ in events(slurm_site)[6:]] == ['start', 'end'] * 2


@pytest.mark.any_release
def test_a_failed_query_frees_no_claim(slurm_site):
    prepare(slurm_site, noting(T={'i': range(3), 'seconds': 6.0}))
    real = slurm_site.call('sh', '-c', 'command -v squeue').output.strip()
    slurm_site.program('squeue', f'[ -e $HOME/down ] && exit 1\nexec {real} "$@"')
    process = slurm_site.start_reframe('-r')
    wait_until(lambda: started(slurm_site))
    down = slurm_site.write('down', '')
    time.sleep(4)
    down.unlink()
    slurm_site.finish(process)
    assert (len(started(slurm_site)), peak(slurm_site)) == (3, 1)


@pytest.mark.any_release
def test_three_runs_share_a_quota_and_one_is_killed(slurm_site):
    quotas.three_runs_share_a_quota_and_one_is_killed(slurm_site)


@pytest.mark.any_release
def test_a_run_is_killed_while_it_submits(slurm_site):
    quotas.a_run_is_killed_while_it_submits(slurm_site, 'sbatch')


def test_a_job_on_another_cluster_has_not_ended(slurm_site, cluster, slurm_prefix):
    prepare(slurm_site, quotas.suite('two_gpus_each'), quotas.SHARED)
    doomed = quotas.start_run(slurm_site, 'doomed', SECONDS_EACH='60')
    wait_until(lambda: len(started(slurm_site)) == 2)
    doomed.kill()
    slurm_site.finish(doomed)
    other = cluster(Slurm, slurm_prefix, False, 'JobAcctGatherParams=""')
    elsewhere = Site(slurm_site.folder, other.environment)
    (run,) = quotas.shown(elsewhere)['runs']
    assert [claim['scheduler_says'] for claim in run['claims']] == ['hidden', 'hidden']
    assert quotas.shown(elsewhere, '--release', run['run'])['runs'] == []
