"""Whole suites on a real OpenPBS whose limits, hosts, queues and submit hook change."""

from functools import partial

import pytest
from support.changing import Event, Scenario
from support.suites import suite

# It gives each chunk that states no memory 2 GiB, and moves the jobs of one account.
SETUP = """
create resource scratch type=size, flag=nh
set node gpu0 resources_available.scratch=100gb
create queue total queue_type=e, enabled=true, started=true, resources_available.ncpus=4
create queue peruser queue_type=e, enabled=true, started=true
set queue peruser max_run_res.ncpus="[u:PBS_GENERIC=4]"
create queue stops queue_type=e, enabled=true, started=true
create hook filter event=queuejob, enabled=false
import hook filter application/x-python default hook.py
"""
CPUS = 'num_cpus_per_task'
KINDS = {
    'plain': [],
    'filtered': ['-q chunkdef', '-A filtered'],
    'total': ['-q total', (CPUS, 3)],
    'user': ['-q peruser', (CPUS, 3)],
    'gpu': ['ngpus=1'],
    'stopped': ['-q stops'],
    'large': ['host=cpu1', (CPUS, 6)],
    # The scheduler does not know this resource, which only one of the hosts has.
    'ignored': ['scratch=1gb', '-l place=scatter:excl', ('num_tasks', 2), (CPUS, 4)],
    'killed': ['-l walltime=3'],
}
IMPOSSIBLE = {'endless': [(CPUS, 17)], 'huge': ['-q total', (CPUS, 9)]}


@pytest.fixture
def changing(own_pbs, sites_on, tmp_path):
    own_pbs.home.joinpath('hook.py').write_text(suite('pbs_submit_hook'))
    own_pbs.manage(SETUP)

    def event(template, worse, usual, *blocks):
        return Event(*(partial(own_pbs.manage, template.format(x)) for x in (worse, usual)), blocks)

    colleague = ('qsub', '-l', 'select=2:ncpus=8', '--', '/bin/sleep', '6')
    events = {
        'total': event('set queue total resources_available.ncpus={}', 2, 4, 'total'),
        'user': event('set queue peruser max_run_res.ncpus="[u:PBS_GENERIC={}]"', 2, 4, 'user'),
        'offline': event('set node gpu0 state={}', 'offline', 'free', 'gpu'),
        'stop': event('set queue stops started={}', 'false', 'true', 'stopped'),
        'CPUs': event('set node cpu1 resources_available.ncpus={}', 4, 8, 'large'),
        'hook': event('set hook filter enabled={}', 'true', 'false'),
        'busy': Event(partial(own_pbs.call, *colleague)),
    }
    queries, changes = ('qstat', 'pbsnodes', 'qmgr'), ('qdel', 'qalter', 'qrls', 'qhold', 'qsig')
    scenario = Scenario(KINDS, IMPOSSIBLE, events, queries, changes, tmp_path)
    return scenario, [sites_on(own_pbs), sites_on(own_pbs)]


def test_with_no_policy_every_result_and_hook_is_as_without_us(changing):
    scenario, sites = changing
    scenario.assert_no_harm_without_a_policy(*sites)


def test_give_up_cancels_only_what_cannot_start(changing):
    scenario, sites = changing
    scenario.assert_give_up_cancels_only_what_cannot_start(sites[1])
