"""What a binding puts before the launcher, and when it keeps away. No job runs here."""

import pytest
from support.inprocess import script

NODE = {'cpus': 16, 'threads_per_core': 2, 'sockets': 2, 'numa_nodes': 4, 'gpus': 4}
SOCKETS = {'layout': {'task_per': 'socket'}}
THREADS = {'binding': {'threads': 'cores'}}
PINNED = {'OMP_NUM_THREADS': '4', 'OMP_PLACES': 'cores', 'OMP_PROC_BIND': 'spread'}
SIDE_BY_SIDE = {'SLURM_DISTRIBUTION': 'block:block', 'SLURM_CPU_BIND': 'threads'}


def bound(resources, launcher='srun', defaults=None, **case):
    policy = {'rules': [{'node': NODE, 'defaults': defaults or {}}]}
    return script(resources, launcher=launcher, policy=policy, **case)


def variables(outcome):
    return dict(line.text.split('=', 1) for line in outcome.resolution.launch.variables)


def levels(outcome):
    return [x.level.value for x in outcome.resolution.findings if x.subject == 'binding']


@pytest.mark.parametrize('scheduler', ['slurm', 'pbs', 'local'])
@pytest.mark.parametrize('launcher', ['srun', 'mpirun', 'local', 'ibrun'])
def test_a_default_leaves_a_test_alone_that_states_no_cpus(scheduler, launcher):
    case = {'scheduler': scheduler, 'launcher': launcher, 'test': {'num_tasks': 4}}
    ours, stock = bound({}, defaults=THREADS, **case), script(stock=True, **case)
    assert ours.text.splitlines()[-1] == stock.text.splitlines()[-1]
    assert (ours.header, ours.warnings) == (stock.header, [])


def test_the_keys_merge_across_the_layers():
    outcome = bound(SOCKETS | {'binding': {'gpus': False}}, defaults=THREADS)
    assert variables(outcome) == SIDE_BY_SIDE | PINNED
    assert outcome.text.endswith(' -- srun --cpus-per-task=8 true\n')
    typed = bound(SOCKETS | THREADS, cli=['--binding.threads=cpus'])
    assert variables(typed) == SIDE_BY_SIDE | PINNED | {
        'OMP_NUM_THREADS': '8',
        'OMP_PLACES': 'threads',
    }


def test_without_tasks_the_threads_are_counted_but_not_pinned():
    assert variables(bound(SOCKETS | {'binding': {'tasks': False}})) == {}
    outcome = bound(SOCKETS | {'binding': {'tasks': False, 'threads': 3}})
    assert (variables(outcome), levels(outcome)) == ({'OMP_NUM_THREADS': '3'}, [])


def test_a_partition_keeps_its_own_resource_of_that_name():
    outcome = bound({'binding': {'to': 'x'}}, templates={'binding': ['--comment={to}']})
    assert (outcome.lines, variables(outcome), outcome.warnings) == (['--comment=x'], {}, [])


def test_what_the_test_has_said_stays():
    own = {'env_vars': {'OMP_NUM_THREADS': 2, 'OMP_PLACES': 'sockets'}}
    outcome = bound(SOCKETS | THREADS, test=own, job_options=['--distribution=cyclic'])
    assert (variables(outcome), outcome.warnings) == ({'SLURM_CPU_BIND': 'threads'}, [])


@pytest.mark.parametrize(
    ('launcher', 'executable', 'level'),
    [
        ('srun', '--cpu-bind=cores ./a', 'note'),
        ('srun', 'numactl -N0 ./a', 'note'),
        ('srun', '-n1 ./a', 'warning'),
        ('srun', '-N 2 ./a', 'warning'),
        ('mpirun', '--map-by numa ./a', 'note'),
        ('mpirun', '-genv I_MPI_PIN_DOMAIN omp ./a', 'note'),
        ('mpirun', '-np 1 ./a', 'warning'),
        ('local', './a', 'warning'),
    ],
)
def test_options_for_binding_or_for_other_tasks_switch_it_off(launcher, executable, level):
    outcome = bound(SOCKETS | THREADS, launcher, test={'executable': executable})
    assert variables(outcome).keys() - {'BIND_LAUNCHER', 'BIND_DECLINED'} == {'OMP_NUM_THREADS'}
    assert levels(outcome) == [level]


@pytest.mark.parametrize(
    ('launcher', 'test'),
    [
        ('ibrun', {}),
        ('mpirun', {'executable': './a : -np 2 ./b'}),
        ('local', {'executable': 'cd run && ./a'}),
        ('srun', {'prerun_cmds': ['srun() { command srun -l "$@"; }']}),
    ],
)
def test_a_line_that_we_cannot_stand_before_is_a_warning_only_if_binding_asked(launcher, test):
    asked, unasked = (bound(x, launcher, test=test) for x in (SOCKETS | THREADS, SOCKETS))
    assert (levels(asked), levels(unasked)) == (['warning'], ['note'])
    assert 'envres-bind' not in asked.text + unasked.text


def test_on_this_machine_only_a_layout_of_all_of_it_is_bound():
    whole, half = (
        bound({'layout': {'task_per': 'core', 'share': x}}, 'mpirun', scheduler='local')
        for x in ('100%', '50%')
    )
    assert variables(whole)['BIND_CORES'] == '1'
    assert (variables(half), levels(half)) == ({}, ['note'])


@pytest.mark.parametrize(
    ('launcher', 'tasks', 'expected'),
    [('srun', 2, 'per_task:2'), ('srun', 8, 'single:2'), ('srun', 3, None), ('mpirun', 4, None)],
)
def test_gpus(launcher, tasks, expected):
    test = {'num_tasks': tasks, 'num_tasks_per_node': tasks}
    outcome = bound({'binding': {'gpus': True}}, launcher, test=test, job_options=['--gres=gpu:4'])
    assert variables(outcome).get('SLURM_GPU_BIND') == expected
    assert outcome.codes == ([] if expected else ['no-effect'])


@pytest.mark.parametrize(
    ('share', 'case', 'expected'),
    [
        ('100%', {}, []),
        ('75%', {}, ['--ntasks-per-socket=1']),
        ('50%', {}, ['--cores-per-socket=4']),
        ('50%', {'test': {'use_multithreading': False}}, []),
        ('50%', {'test': {'exclusive_access': True}}, []),
        ('75%', {'job_options': ['--sockets-per-node=2']}, []),
    ],
)
def test_a_part_of_a_node_asks_for_its_sockets(share, case, expected):
    outcome = bound({'layout': {'task_per': 'socket', 'share': share}}, **case)
    assert [line for line in outcome.lines if '-per-socket' in line] == expected


@pytest.mark.parametrize(
    ('values', 'code', 'text'),
    [
        ({'threads': 'core'}, 'invalid-value', 'Write cores, cpus, or a number'),
        ({'threads': 0}, 'invalid-value', 'binding.threads=0'),
        ({'tasks': 'cores'}, 'invalid-value', 'neither true nor false'),
        ({'thread': 2}, 'unknown-key', "Did you mean 'threads'?"),
        ({'threads': 9}, 'no-effect', '9 threads cannot be pinned'),
    ],
)
def test_bad_values(values, code, text):
    outcome = bound(SOCKETS | {'binding': values})
    assert outcome.codes == [code]
    assert text in (outcome.error or outcome.warnings[0])
