"""Jobs that a real OpenPBS keeps waiting, and the cluster as it tells it."""

import pytest
from support.memory import record_of
from support.quotas import wait_until
from support.suites import asking, plain, suite
from support.waiting import (
    GIVE_UP,
    assert_ends_on_sigterm,
    assert_never_start,
    finish_after,
    line_about,
    read_until,
)


def test_with_give_up_a_suite_ends_by_itself(own_pbs, sites_on):
    own_pbs.manage("""
        set queue maxonly resources_available.ncpus=4
        set queue chunkdef max_run_res.ncpus="[u:PBS_GENERIC=4]"
    """)
    site = sites_on(own_pbs)
    site.configure(max_jobs=20, policy=GIVE_UP)
    site.checks(
        asking(
            Busy=['ncpus=16'],
            Behind=['ncpus=16'],
            Wide=['ncpus=17'],
            Model=['model=h100'],
            Total=['-q maxonly', 'ncpus=5'],
            User=['-q chunkdef', 'ncpus=5'],
        )
    )
    process = site.start_reframe('-r', '--exec-order=rname', PYTHONUNBUFFERED='1')
    assert_never_start(
        finish_after(site, process, 'FAIL ]', 4),
        Wide='has 16 CPUs',
        Model='h100',
        Total='(resources_available.ncpus)',
        User='(max_run_res.ncpus)',
    )
    assert own_pbs.call('qselect') == ''


def test_a_job_that_starts_while_we_give_it_up_runs_on(own_pbs, sites_on):
    site = sites_on(own_pbs)
    site.configure(policy={'rules': [{'give_up': {'any': '1s'}}]})
    site.checks(asking(Busy=['network=eth']))
    wait = 'touch $HOME/asked; until [ -e $HOME/runs ]; do sleep 0.2; done'
    site.program('qalter', f'{wait}\nPATH=${{PATH#*:}} exec qalter "$@"')
    process = site.start_reframe('-r')
    wait_until((site.folder / 'asked').exists)
    own_pbs.manage('set node cpu1 resources_available.network=eth')
    wait_until(lambda: own_pbs.call('qselect', '-s', 'R'))
    site.program('qrls', 'PATH=${PATH#*:} qrls "$@"; touch $HOME/released')
    site.write('runs', '')
    wait_until((site.folder / 'released').exists)
    assert own_pbs.job(own_pbs.call('qselect').strip())['Hold_Types'] == 'n'
    site.write('go', '')
    site.finish(process).passed()


@pytest.mark.parametrize('policy', [None, GIVE_UP], ids=['no policy', 'give_up'])
def test_a_job_that_a_routing_queue_takes_and_then_drops(own_pbs, sites_on, policy):
    own_pbs.manage('create queue drop queue_type=r, route_destinations=limited, enabled=true')
    site = sites_on(own_pbs)
    site.configure(policy=policy)
    site.checks(asking(Fat=['-q drop', 'ncpus=9']))
    process = site.start_reframe('-r', PYTHONUNBUFFERED='1')
    wait_until(lambda: own_pbs.call('qselect'))
    own_pbs.manage('set queue drop started=true')
    assert 'give_up' in line_about(read_until(process, 'ReFrame still waits', 1), 'Fat')
    if policy:
        assert 'never-starts: Fat on' in site.finish(process).cases['Fat']['fail_reason']
    else:
        assert_ends_on_sigterm(site, process)


def test_a_build_that_reframe_waits_for_in_one_call(pbs_site):
    pbs_site.configure(access=['ngpus=5'], policy=GIVE_UP)
    pbs_site.checks(suite('remote_build'))
    assert_never_start(pbs_site.reframe('-r', '--exec-policy=serial'), Build='has 4 GPUs')


def test_a_refusal_gets_our_explanation_beside_that_of_pbs(pbs_site):
    pbs_site.configure()
    pbs_site.checks(asking(Fat=['-q limited', 'mem=9gb']))
    reason = pbs_site.reframe('-r').cases['Fat']['fail_reason']
    assert 'resources_max.mem' in reason
    assert 'Job violates queue and/or server resource limits' in reason


def test_exclusive_access_keeps_the_default_placement_with_no_policy(own_pbs, sites_on):
    own_pbs.manage('set server resources_default.place=scatter')
    site = sites_on(own_pbs)
    site.configure()
    site.checks(plain(Whole={'num_tasks': 2, 'exclusive_access': True}))
    job_id = site.reframe('-r').passed().cases['Whole']['jobid']
    assert len(dict(own_pbs.allocation(job_id))) == 2
    assert own_pbs.job(job_id)['Resource_List']['place'] == 'scatter:excl'


def test_an_offline_host_is_waited_for(own_pbs, sites_on):
    own_pbs.manage('set node gpu0 state=offline')
    site = sites_on(own_pbs)
    rule = {'cluster': 'live', **GIVE_UP['rules'][0]}
    site.configure(policy={'rules': [rule], 'record': {'path': 'run.json'}})
    site.checks(asking(Gpu=['ngpus=1', '-q chunkdef']))
    process = site.start_reframe('-r', PYTHONUNBUFFERED='1')
    said = read_until(process, 'It cannot start for now', 1)
    own_pbs.manage('set node gpu0 state=free')
    site.finish(process).passed()
    jobs = {job['test']: job for job in record_of(site)['jobs']}
    assert 'nodes-unavailable: Gpu on site:part+env: it needs some of gpu0' in said
    assert jobs['Gpu']['allocation']['granted'] == {
        'nodes': 1,
        'cpus': 1,
        'gpus': 1,
        'memory': 2**29,
        'seconds': None,
        'is_exclusive': False,
        'partition': 'chunkdef',
        'qos': None,
    }
