"""Test portable requests on a real Slurm whose nodes differ."""

import pytest
from support.runs import Site
from support.slurm import Slurm
from support.suites import suite


@pytest.fixture
def mixed(cluster, slurm_prefix):
    """The amd nodes have less memory, and two threads in a core."""
    amd = 'RealMemory=20000 Sockets=1 CoresPerSocket=16 ThreadsPerCore=2'
    return cluster(Slurm, slurm_prefix, True, '', '', amd)


@pytest.fixture
def run_on(tmp_path, mixed):
    def run_on(*arguments, access=(), **rule):
        site = Site(tmp_path, mixed.environment, scheduler='squeue', launcher='srun')
        site.configure(
            policy={'rules': [{'portable': True, 'cluster': 'live', **rule}]}, access=access
        )
        site.checks(suite('relative_amounts'), suite('slurm_portable'))
        run = site.reframe('-r', *arguments).passed()
        assert 'WARNING' not in run.output
        return run, {name: mixed.allocation(case['jobid']) for name, case in run.cases.items()}

    yield run_on
    mixed.drain()


def test_a_job_gets_its_part_of_the_smallest_node_that_it_allows(run_on):
    _, got = run_on('-n', 'Share|Whole|Half')
    assert got['Share'][1:] == (4, 2500, {'gpu': 4})
    assert got['Whole'].memory == 20000
    assert got['Half'][1:] == (8, 32768, {'gpu': 2})


def test_memory_per_cpu_comes_to_what_was_asked(run_on):
    run, got = run_on('-x', 'Half', access=['-C amd'], memory_per='cpu')
    assert all('--mem=' not in run.file(name) for name in got)
    memory = {name: held.memory for name, held in got.items()}
    assert memory == {'Share': 2500, 'Whole': 20000, 'Odd': 1000, 'Exclusive': 8192}


@pytest.mark.parametrize('launcher', ['srun', 'srunalloc'])
def test_a_test_is_resized_from_outside(slurm_site, slurm, launcher):
    rule = {
        'node': {'memory': '64Gi'},
        'options': ['--comment={job.cpus}'],
        'overrides': {'time': {'limit': '7m'}},
    }
    scheduler = 'squeue' if launcher == 'srun' else 'local'
    slurm_site.configure(policy={'rules': [rule]}, scheduler=scheduler, launcher=launcher)
    slurm_site.checks(suite('slurm_resized'))
    run = slurm_site.reframe('-r', '-J', 'T.memory.size=25%').passed()
    assert 'WARNING' not in run.output
    job_id = run.file('T', 'rfm_job.out').split()[-1]
    job = slurm.job(job_id)
    assert (job['TimeLimit'], job['Comment']) == ('00:07:00', '3')
    assert slurm.allocation(job_id).memory == 16384
