"""first_fit passes over what is full or closed on a real OpenPBS, or waits for room."""

from collections import Counter

import pytest
from support.suites import plain

QUEUES = {
    'users': 'acl_user_enable=true, acl_users=daemon',
    'groups': 'acl_group_enable=true, acl_groups=daemon',
    'hosts': 'acl_host_enable=true, acl_hosts=localhost',
    'off': 'enabled=false',
    'routed': 'from_route_only=true',
    'zero': 'max_queued="[u:PBS_GENERIC=0]"',
    'idle': 'max_run="[u:PBS_GENERIC=0]"',
    'one': 'max_queued="[u:PBS_GENERIC=1]"',
    'cpus': 'max_queued_res.ncpus="[o:PBS_ALL=8]"',
    'gpus': 'resources_default.place=free',
}
WAIT = '[ WAIT     ]'


@pytest.fixture
def site(own_pbs, sites_on):
    for name, settings in QUEUES.items():
        own_pbs.manage(f'create queue {name} queue_type=e, enabled=true, started=true')
        own_pbs.manage(f'set queue {name} {settings}')
    return sites_on(own_pbs)


def run_on(site, pbs, queues, **tests):
    rule = {'cluster': 'live', 'first_fit': [f'-q {name}' for name in queues.split()]}
    site.configure(policy={'rules': [rule]})
    site.checks(plain(**tests))
    run = site.reframe('-r')
    jobs = (case['jobid'] for case in run.cases.values() if case['result'] == 'pass')
    return run, Counter(pbs.job(job)['queue'] for job in jobs)


def test_closed_queues_are_passed_over(site, own_pbs):
    run, got = run_on(site, own_pbs, 'users groups hosts off routed zero idle workq', T={})
    assert got == {'workq': 1} and 'WARNING' not in run.output

    run, got = run_on(site, own_pbs, 'users hosts zero', T={})
    reason = run.cases['T']['fail_reason']
    assert all(x in reason for x in ('Unauthorized', 'from host', 'Waiting does not help'))


def test_a_full_queue_is_passed_over_and_the_last_is_awaited(site, own_pbs):
    slow = {'i': range(3), 'executable': 'sleep 8; echo done'}
    run, got = run_on(site, own_pbs, 'one workq', T=slow)
    assert got == {'one': 1, 'workq': 2} and WAIT not in run.output

    run, got = run_on(site, own_pbs, 'cpus', T={**slow, 'num_cpus_per_task': 4})
    assert got == {'cpus': 3} and run.output.count(WAIT) == 1

    # The hosts of the other queue have twice as many cores.
    own_pbs.manage('set node gpu0 queue=gpus')
    layout = {'i': range(2), 'extra_resources': {'layout': {'task_per': 'core'}}}
    run, got = run_on(site, own_pbs, 'one gpus', T={**slow, **layout})
    assert got == {'one': 2} and run.output.count(WAIT) == 1
