"""Layouts and first_fit on a real Slurm."""

from collections import Counter

import pytest
from support.layouts import random_checks, said
from support.runs import Site
from support.slurm import Slurm
from support.suites import plain, suite

LIVE = {'rules': [{'cluster': 'live'}]}
# The amd nodes are those of test_portable.py, so that both share one cluster.
AMD = 'RealMemory=20000 Sockets=1 CoresPerSocket=16 ThreadsPerCore=2'


def test_one_test_starts_a_task_for_each_gpu_socket_and_core(slurm_site):
    slurm_site.configure(policy=LIVE, launcher='srun')
    slurm_site.checks(suite('layouts'))
    run = slurm_site.reframe('-r').passed()
    assert 'WARNING' not in run.output
    for unit, tasks in {'gpu': 4, 'socket': 2, 'core': 32}.items():
        lines = run.file(f'Tasks %unit={unit}', 'rfm_job.out').splitlines()
        assert list(Counter(lines).values()) == [tasks, tasks]


@pytest.mark.parametrize(('feature', 'threads'), [('intel', 1), ('amd', 2)])
def test_random_layouts_get_what_we_said(tmp_path, cluster, slurm_prefix, feature, threads):
    slurm = cluster(Slurm, slurm_prefix, True, '', '', AMD)
    site = Site(tmp_path, slurm.environment, scheduler='squeue')
    site.configure(policy=LIVE, access=[f'-C {feature}'])
    site.checks(random_checks(threads, 40, 2, ['thread', 'core', 'socket', 'gpu', 'node']))
    run = site.reframe('-r').passed()
    assert 'WARNING' not in run.output
    for name, case in run.cases.items():
        nodes, tasks, cpus, gpus = said(case)
        job, held = slurm.job(case['jobid']), slurm.allocation(case['jobid'])
        got = int(job['NumNodes']), int(job['NumTasks']), held.cpus, held.gres.get('gpu', 0)
        # Slurm counts every thread of a core that a job holds, whether the job uses it or not.
        cpus *= threads if case['use_multithreading'] is False else 1
        assert got == (nodes, nodes * tasks, nodes * cpus, nodes * gpus), run.file(name)


def test_a_flexible_layout_and_a_distributed_one(slurm_site):
    slurm_site.configure(policy=LIVE, access=['-C intel'], launcher='srun')
    slurm_site.checks(suite('layouts'))
    some = ('-r', '-n', 'Tasks%unit=gpu')
    run = slurm_site.reframe(*some, '-J', 'layout.nodes=all', '--flex-alloc-nodes=all').passed()
    (name,) = run.cases
    assert Counter(run.file(name, 'rfm_job.out').split()[2::3]) == {'n1': 4, 'n2': 4}

    run = slurm_site.reframe(*some, '-J', 'layout.nodes=1', '--distribute=all').passed()
    found = sorted(run.file(name, 'rfm_job.out') for name in run.cases)
    assert found == ['task on n1\n' * 4, 'task on n2\n' * 4]


def test_first_fit_picks_the_qos(slurm_site, slurm):
    rule = {'cluster': 'live', 'first_fit': ['--qos=notmine', '--qos=tight', '--qos=normal']}
    slurm_site.configure(policy={'rules': [rule]})
    slurm_site.checks(
        plain(
            Small={'num_cpus_per_task': 4, 'time_limit': '10m'},
            Wide={'num_cpus_per_task': 5, 'time_limit': '10m'},
            Long={'time_limit': '11m'},
            Whole={'extra_resources': {'layout': {'task_per': 'core'}}},
        )
    )
    run = slurm_site.reframe('-r').passed()
    assert 'WARNING' not in run.output
    got = {name: slurm.job(case['jobid'])['QOS'] for name, case in run.cases.items()}
    assert got == {'Small': 'tight', 'Wide': 'normal', 'Long': 'normal', 'Whole': 'normal'}
