"""Replays of how a real OpenPBS has read our headers, and of what it gave their jobs."""

import re

import pytest
from support import foresight
from support.inprocess import script
from support.pbs_layerings import compare_layerings
from support.pbs_recordings import recording
from support.runs import REFRAME_VERSION


@pytest.fixture
def replay(request):
    with recording(request) as pbs:
        yield pbs


@pytest.mark.skipif(REFRAME_VERSION < (4, 8), reason='the seeds give other jobs than were recorded')
def test_qsub_takes_what_we_write_and_reads_it_as_we_do(replay, monkeypatch):
    monkeypatch.setenv('LAYERINGS', '50')
    monkeypatch.setenv('LAYERINGS_FROM', '0')
    compare_layerings(replay)


def test_a_variable_arrives_intact_or_is_refused(replay):
    refused = []
    for value in ('a b', 'a,b', 'a, b=c', ' a', 'a#b', '$a', 'é', '', '-q x', 'a ', "it's", 'a\\b'):
        templates, environment = {'r': ['-v A={v},B=1']}, {'r': {'v': value}}
        outcome = script(scheduler='pbs', templates=templates, environment=environment)
        if outcome.error:
            refused.append(value)
        else:
            job, _ = replay.try_to_hold(outcome.header)
            assert job['Variable_List'] == {'A': value, 'B': 1}
    assert all(re.search(r'["\'\\]| $', value) for value in refused)


def test_a_job_gets_what_its_layout_its_share_and_its_first_fit_say(replay):
    clusters = foresight.live('pbs', replay)

    def granted(resources=None, rule=(), access=(), **test):
        policy = {'rules': [{'portable': True, 'cluster': 'live', **dict(rule)}]}
        job = script(
            resources, test, scheduler='pbs', access=access, policy=policy, clusters=clusters
        )
        assert (job.error, job.warnings) == ('', [])
        return replay.allocation_of(job.header)

    def held(*arguments, **more):
        return [amounts for _, amounts in granted(*arguments, **more)[2]]

    share = {'gpu': {'num_gpus_per_node': 'all'}, 'memory': {'size': 'proportional'}}
    assert held(share, num_cpus_per_task=4) == [{'ncpus': 4, 'ngpus': 4, 'mem': 4096}]
    in_queue = held(share, access=['-q limited'], num_cpus_per_task=4)
    assert in_queue == [{'ncpus': 4, 'ngpus': 2, 'mem': 4096}]
    assert held({'memory': {'size': 'all'}}) == [{'ncpus': 1, 'mem': 8192}]
    per_cpu = held({'memory': {'per_cpu': '100Mi'}}, num_tasks=2, num_cpus_per_task=3)
    assert per_cpu == [{'ncpus': 3, 'mem': 300}] * 2

    assert granted({'layout': {'task_per': 'gpu'}})[2] == [['gpu0', {'ncpus': 16, 'ngpus': 4}]]
    hosts = dict(granted({'layout': {'task_per': 'core', 'nodes': 2}})[2])
    assert list(hosts.values()) == [{'ncpus': 8}] * 2

    first_fit = {'first_fit': ['-q limited', '-q workq']}
    assert granted(rule=first_fit, time_limit='1h')[:2] == ['limited', '01:00:00']
    assert granted(rule=first_fit, time_limit='61m')[:2] == ['workq', '01:01:00']
