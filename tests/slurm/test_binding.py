"""Each task's mask under real launchers, on nodes of 2 sockets, 4 NUMA domains and 8 cores.

With EVERY_MPI=1, each layout runs under each MPI. Otherwise all but Open MPI 4 get a sample.
"""

import os
from itertools import product

import pytest
from support.binding import MPIS, NODE, faults_of, tasks_in
from support.runs import ROOT
from support.suites import plain, suite

UNITS = {'thread': 16, 'core': 8, 'numa': 4, 'gpu': 4, 'socket': 2, 'node': 1}
SOCKETS = {'task_per': 'socket'}


@pytest.fixture
def site(binding_site, slurm_prefix):
    if '24.11' in str(slurm_prefix):
        pytest.skip('the oldest and the newest Slurm are enough')
    binding_site.configure(policy={'rules': [{'node': NODE}]})
    return binding_site


def run(site, cases, **variables):
    site.checks(suite('bound', MPIS=site.mpis), plain('Bound', **cases))
    return site.reframe('-r', ENVRES_BIND_DEBUG='1', **variables).passed()


def masks(done, case, way):
    return [sorted(task.cpus) for task in tasks_in(done.file(case, f'{way}.txt'))]


def cpus(*ends):
    return [list(range(first, last + 1)) for first, last in ends]


@pytest.mark.parametrize(
    ('mpi', 'name'), [*zip(MPIS, ('OpenRTE) 4', 'HYDRA', 'Open MPI) 5', 'Intel'), strict=True)]
)
def test_each_mpi_is_the_one_that_we_mean_to_test(site, mpi, name):
    if mpi not in site.mpis:
        pytest.skip(f'{mpi} is not installed: see docs/development/tests.md')
    assert name in site.call(f'{site.mpis[mpi]}/mpiexec', '--version').output


def test_each_task_of_each_layout_has_its_own_cores(site):
    cases, expected = {}, {}
    for index, (unit, share, smt) in enumerate(product(UNITS, (100, 50), (True, False))):
        name, cores = f'{unit.title()}{share}{"" if smt else "NoSmt"}', 8 * share // 100
        count = max(1, min(UNITS[unit] * share // 100, cores * (1 + smt)))
        is_sampled = os.environ.get('EVERY_MPI') or index % 3 == 0
        cases[name] = {
            'extra_resources': {'layout': {'task_per': unit, 'share': f'{share}%'}},
            'use_multithreading': None if smt else False,
            'ways': ('srun', *(site.mpis if is_sampled else ['openmpi4'])),
        }
        expected[name] = count, cores // count, unit
    done = run(site, cases)
    assert 'WARNING' not in done.output
    outputs = {(x, way): done.file(x, f'{way}.txt') for x in cases for way in cases[x]['ways']}
    wrong = [
        f'{name} under {way}: {faults}\n{text}'
        for (name, way), text in outputs.items()
        if (faults := faults_of(tasks_in(text), *expected[name]))
    ]
    assert not wrong, '\n'.join(wrong)


def test_other_shapes_and_what_a_test_says_itself(site):
    ways, threads = ('srun', *site.mpis), {'threads': 'cores'}
    done = run(
        site,
        {
            'TwoNodes': {
                'extra_resources': {'layout': {**SOCKETS, 'nodes': 2}, 'binding': threads},
                'ways': ways,
            },
            'Gaps': {
                'extra_resources': {'layout': {**SOCKETS, 'share': '75%'}},
                'exclusive_access': True,
                'ways': ways,
            },
            'NoSmt': {
                'extra_resources': {'layout': {**SOCKETS, 'share': '75%'}},
                'use_multithreading': False,
                'ways': ways,
            },
            'GpusNoSmt': {
                'extra_resources': {'layout': {'task_per': 'numa', 'gpus': 1}},
                'use_multithreading': False,
                'ways': ways,
            },
            'CpusPerGpu': {
                'extra_resources': {'layout': {'task_per': 'gpu'}},
                'job_options': ['--cpus-per-gpu=4'],
                'ways': ways,
            },
            'NoLayout': {
                'extra_resources': {'binding': threads},
                'num_tasks': 2,
                'num_cpus_per_task': 4,
                'ways': ways,
            },
            'Gpus': {'extra_resources': {'layout': {'task_per': 'gpu'}, 'binding': {'gpus': True}}},
            'SharedGpus': {
                'extra_resources': {
                    'layout': {'task_per': 'core', 'gpus': 'all'},
                    'binding': {'gpus': True},
                }
            },
            'TwoGpus': {
                'extra_resources': {'layout': {**SOCKETS, 'gpus': 4}, 'binding': {'gpus': True}}
            },
            'OwnVariables': {
                'extra_resources': {'layout': SOCKETS, 'binding': threads},
                'setting': 'export OMP_NUM_THREADS=3 SLURM_CPU_BIND=map_cpu:5,6 '
                'OMPI_MCA_hwloc_base_binding_policy=hwthread',
                'ways': ('srun', 'openmpi4'),
            },
            'PerSocket': {
                'extra_resources': {'layout': {**SOCKETS, 'share': '25%'}},
                'num_tasks_per_node': 2,
                'num_tasks_per_socket': 1,
                'exclusive_access': True,
            },
            'OwnHint': {
                'extra_resources': {'layout': {'task_per': 'core', 'share': '50%'}},
                'launcher_options': ['--hint=nomultithread'],
            },
            'PerCore': {
                'extra_resources': {'binding': threads},
                'num_tasks': 4,
                'num_cpus_per_task': 1,
                'num_tasks_per_core': 1,
                'ways': ('openmpi4',),
            },
            'Hint': {
                'extra_resources': {'binding': threads},
                'num_tasks': 2,
                'num_cpus_per_task': 4,
                'job_options': ['--hint=compute_bound'],
                'ways': ('openmpi4',),
            },
            'Cleans': {'extra_resources': {'layout': SOCKETS}, 'setting': 'rm -f .[!.]*'},
            'Export': {
                'extra_resources': {'layout': SOCKETS, 'binding': threads},
                'launcher_options': ['--export=LD_PRELOAD'],
            },
        },
    )

    def tasks(case, way='srun'):
        return tasks_in(done.file(case, f'{way}.txt'))

    for way in ways:
        assert not faults_of(tasks('TwoNodes', way), 4, 4, 'socket'), way
        assert {task.threads for task in tasks('TwoNodes', way)} == {4}, way
        # Intel MPI can skip the gaps only by giving each task all of its socket.
        assert not faults_of(tasks('Gaps', way), 2, 4 if way == 'intelmpi' else 3, 'socket'), way
        assert not faults_of(tasks('NoSmt', way), 2, 3, 'socket'), way
        faults = faults_of(tasks('GpusNoSmt', way), 4, 2, 'numa')
        has_declined = "Intel MPI's proxy" in done.file('GpusNoSmt', f'{way}.txt')
        assert 'count' not in faults if has_declined else not faults, way
        assert not faults_of(tasks('CpusPerGpu', way), 4, 2, 'numa'), way
        assert not faults_of(tasks('NoLayout', way), 2, 2, 'node'), way
    assert [task.gpus for task in tasks('Gpus')] == list('0123')
    assert [task.gpus for task in tasks('SharedGpus')] == list('00112233')
    assert [task.gpus for task in tasks('TwoGpus')] == ['0,1', '2,3']
    assert masks(done, 'OwnVariables', 'srun') == [[5], [6]]
    assert [(len(x.cpus), x.threads) for x in tasks('OwnVariables', 'openmpi4')] == [(1, 3)] * 2
    assert len({core for task in tasks('PerCore', 'openmpi4') for core in task.cores}) == 4
    assert [(x.threads, len(x.cores) >= 4) for x in tasks('Hint', 'openmpi4')] == [(4, True)] * 2
    assert not faults_of(tasks('Cleans'), 2, 4, 'socket')
    assert not faults_of(tasks('PerSocket'), 2, 1, 'socket')
    assert not faults_of(tasks('OwnHint'), 4, 1, 'core')
    assert [task.threads for task in tasks('Export')] == [4, 4]


def test_a_job_keeps_to_its_own_cores_where_no_cpuset_holds_it(site):
    site.before = "sbatch -Q -N2 -n2 -c2 -o /dev/null --wrap 'sleep 200'"
    half = {'layout': {**SOCKETS, 'share': '50%'}}
    cores = {'layout': {'task_per': 'core', 'share': '25%'}}
    ways = ('srun', *site.mpis)
    cases = {
        'Half': {'extra_resources': half, 'ways': ways},
        'Cores': {'extra_resources': cores, 'ways': ('srun', 'mpich')},
    }
    done = run(site, cases, SANDBOX_CPUSET='no')
    for way in ways:
        assert masks(done, 'Half', way) == cpus((8, 15)), way
    (job,) = tasks_in(done.file('Cores', 'job.txt'))
    assert all(task.cpus <= job.cpus for task in tasks_in(done.file('Cores', 'mpich.txt')))
    assert 'no cpuset confines' in done.file('Cores', 'mpich.txt')


def test_what_open_mpi_refuses_runs_unbound_and_each_task_starts_once(site):
    ways = ('openmpi4', *({'openmpi5'} & site.mpis.keys()))
    counting = 'WHERE="./count $WHERE"; echo \'echo >>runs; exec "$@"\' >count; chmod +x count'
    across = {'layout': {'task_per': 'gpu', 'share': '75%'}}
    case = {
        'extra_resources': across,
        'ways': ways,
        'setting': f'{counting}; sed -i 1i#!/bin/sh count',
    }
    done = run(site, {'Across': case})
    assert [len(masks(done, 'Across', way)) for way in ways] == [3] * len(ways)
    assert len(done.file('Across', 'runs')) == 1 + 3 * len(ways)  # The script itself runs one.


def test_no_thread_is_pinned_where_slurm_binds_no_task(site):
    case = {'extra_resources': {'layout': SOCKETS, 'binding': {'threads': 'cores'}}}
    done = run(site, {'T': case}, SANDBOX_CONF='TaskPlugin=task/none')
    output = done.file('T', 'srun.txt')
    assert [task.threads for task in tasks_in(output)] == [4, 4]
    assert 'no task/affinity' in output
    assert 'OMP_PLACES' not in output
    assert 'srun:' not in output


def test_no_option_on_sockets_reaches_a_slurm_that_counts_them_differently(site):
    site.configure(policy={'rules': [{'node': {**NODE, 'threads_per_core': 1}}]})
    done = run(site, {'Half': {'extra_resources': {'layout': {**SOCKETS, 'share': '50%'}}}})
    assert '-per-socket' not in done.file('Half')


def test_srunalloc_binds_too(site):
    site.configure(policy={'rules': [{'node': NODE}]}, scheduler='local', launcher='srunalloc')
    numa = {'layout': {'task_per': 'numa'}, 'binding': {'threads': 'cores'}}
    where = {'extra_resources': numa, 'executable': '$WHERE', 'postrun_cmds': ['echo done']}
    site.checks(plain(Smt=where, NoSmt={**where, 'use_multithreading': False}))
    done = site.reframe('-r').passed()
    for case in done.cases:
        tasks = tasks_in(done.file(case, 'rfm_job.out'))
        assert not faults_of(tasks, 4, 2, 'numa')
        assert {task.threads for task in tasks} == {2}


def test_the_check_for_a_site_fails_only_if_tasks_are_not_bound(site):
    site.configure(policy={'rules': [{'node': NODE}]}, launcher='mpirun', features=['gpu'])
    files = ('-C', 'site.py', '-c', str(ROOT / 'checks' / 'binding.py'))

    def under(mpi, *options):
        path = f'{site.mpis[mpi]}:{site.variables["PATH"]}'
        return site.reframe('-r', *options, files=files, PATH=path)

    assert len(under('openmpi4').passed().results) == len(UNITS)
    for mpi, fault in (('openmpi4', 'has 2 CPU(s)'), ('mpich', 'share')):
        unbound = under(mpi, '-n', 'unit=socket', '-J', 'binding.tasks=false')
        assert [fault in case['fail_reason'] for case in unbound.cases.values()] == [True]
