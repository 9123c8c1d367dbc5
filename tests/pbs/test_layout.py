"""Layouts and first_fit on a real OpenPBS. It has two hosts with 8 CPUs, and one with GPUs."""

import pytest
from support.layouts import random_checks, said
from support.suites import plain, suite


def test_one_test_starts_a_task_for_each_gpu_socket_and_core(pbs_site, pbs):
    pbs_site.configure(suite('site_pbsdsh'), launcher='pbsdsh')
    pbs_site.checks(suite('layouts'))
    run = pbs_site.reframe('-r', NODES_GPU='1').passed()
    assert 'WARNING' not in run.output
    for unit, (nodes, tasks) in {'gpu': (1, 4), 'socket': (2, 2), 'core': (2, 8)}.items():
        name = f'Tasks %unit={unit}'
        assert len(dict(pbs.allocation(run.cases[name]['jobid']))) == nodes
        assert run.file(name, 'rfm_job.out').count('task on') == nodes * tasks


@pytest.mark.parametrize(
    ('most_nodes', 'units'), [(3, ['thread', 'core', 'socket', 'node']), (1, ['gpu', 'core'])]
)
def test_random_layouts_get_what_we_said(pbs_site, pbs, most_nodes, units):
    pbs_site.configure(policy={'rules': [{'cluster': 'live', 'node': {'sockets': 2}}]})
    pbs_site.checks(random_checks(most_nodes, 15, most_nodes, units))
    run = pbs_site.reframe('-r').passed()
    assert 'WARNING' not in run.output
    for case in run.cases.values():
        nodes, tasks, cpus, gpus = said(case)
        chunks = dict(pbs.allocation(case['jobid'])).values()
        assert [(x['ncpus'], x.get('ngpus', 0)) for x in chunks] == [(cpus, gpus)] * nodes
        assert int(pbs.job(case['jobid'])['Resource_List']['mpiprocs']) == nodes * tasks


def test_first_fit_picks_the_queue(pbs_site, pbs):
    rule = {'cluster': 'live', 'first_fit': ['-q limited', '-q workq']}
    pbs_site.configure(policy={'rules': [rule]})
    pbs_site.checks(
        plain(
            Short={'time_limit': '1h'},
            Long={'time_limit': '61m'},
            Gpus={'extra_resources': {'layout': {'task_per': 'gpu'}}},
        )
    )
    run = pbs_site.reframe('-r').passed()
    assert 'WARNING' not in run.output
    got = {name: pbs.job(case['jobid'])['queue'] for name, case in run.cases.items()}
    assert got == {'Short': 'limited', 'Long': 'workq', 'Gpus': 'workq'}
