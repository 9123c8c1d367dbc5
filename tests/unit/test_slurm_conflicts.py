"""Different options that Slurm refuses together, and values that only look wrong."""

import itertools

import pytest
from support.inprocess import script

PORTABLE = {'rules': [{'portable': True}]}


def defaults(**bindings):
    return {'rules': [{'portable': True, 'defaults': bindings}]}


@pytest.mark.parametrize(
    'rivals',
    [
        '--cpus-per-task=2 --cpus-per-gpu=2 --tres-per-task=cpu=2',
        '--ntasks-per-gpu=1 --ntasks-per-node=1',
        '--ntasks-per-gpu=1 --gpus-per-task=1',
        '--ntasks-per-gpu=1 --gpus-per-socket=1',
        '--ntasks-per-gpu=1 --ntasks-per-tres=1',
        '--gpus-per-task=1 --tres-per-task=gres/gpu=1',
        '--core-spec=1 --thread-spec=1',
        '--bb=a --bbf=b',
        '--gres=shard:1 --gpus=1',
        '--gres=mps:50 --gres=gpu:1',
        '--time=5 --time-min=10',
        '--ntasks-per-core=2 --threads-per-core=1',
        '--distribution=arbitrary --nodes=1',
        '--segment=2 --nodes=3',
        '--gpus=3 --gpus-per-node=2',
        '--gpus-per-task=1 --gres=gpu:4',
        '--gpus=a100:1 --gpus-per-node=a100:2',
    ],
)
def test_the_lower_of_two_rivals_yields(rivals):
    for lower, higher in itertools.permutations(rivals.split(), 2):
        assert script(access=[lower], job_options=[higher]).lines == [higher]


@pytest.mark.parametrize(
    ('access', 'options', 'want'),
    [
        ('--gres=gpu:1 --mem-per-gpu=1G --cpus-per-gpu=2', '--gres=none', '--gres=none'),
        ('--gpus=1 --mem-per-gpu=1G', '--gres=none', '--gpus=1 --mem-per-gpu=1G --gres=none'),
        ('--gpus-per-node=2 --mem-per-gpu=1G', '--gres=gpu:0', '--gres=gpu:0'),
        ('--gres=gpu:1,nvme:1', '--gres=shard:2', '--gres=nvme:1,shard:2'),
        ('--tres-per-task=cpu=2,gres/nvme=1', '-c4', '--tres-per-task=gres/nvme=1 -c4'),
        ('--resources=a:1,b:1', '--resources=a:2', '--resources=a:2,b:1'),
        ('-xn1', '--exclude= -xn2', '-xn2'),
        ('-xn1', '-wn[1-3] -N1', '-xn1 --nodelist=n2,n3 -N1'),
        (
            '--gpus-per-socket=1 --sockets-per-node=2',
            '--hint=nomultithread',
            '--gpus-per-socket=1 --sockets-per-node=2',
        ),
    ],
)
def test_only_what_collides_goes(access, options, want):
    assert script(access=access.split(), job_options=options.split()).lines == want.split()


@pytest.mark.parametrize(
    'options',
    [
        '-n8 --ntasks-per-node=4 --gpus-per-task=1 --gres=gpu:4 --gpus=8',
        '--gres=shard:2080ti',
        '--gres=gpu:0,gpu:a100:1',
        '--time=2-',
        '--time=240 --time-min=10',
        '--requeue=expedite',
        '--mem-per-cpu=2G hetjob --mem=8G',
        '--mem-per-cpu=2G hetjob --mem-per-gpu=8G --gpus=1',
        '--gpus=2 --ntasks-per-gpu=2',
        '--container-type=x --no-such-option=1.5Gi',
    ],
)
def test_what_some_version_takes_intact_stays_as_typed(options):
    outcome = script(job_options=options.split())
    assert (outcome.lines, outcome.warnings) == (options.split(), [])


@pytest.mark.parametrize(
    ('typed', 'want'),
    [
        ('--gres=gpu=2', '--gres=gpu:2'),
        ('--gres=gres/gpu:2', '--gres=gpu:2'),
        ('--comment=a\\ b', '--comment="a b"'),
    ],
)
def test_where_versions_differ_we_write_what_all_take(typed, want):
    assert script(job_options=[typed]).lines == [want]


@pytest.mark.parametrize('own', ['--gpus=1', '--gpus-per-task=1', '--ntasks-per-gpu=1'])
def test_a_default_gpu_count_yields_even_where_it_agrees(own):
    assert script(policy=defaults(gpu={'num_gpus_per_node': 1}), job_options=[own]).lines == [own]


@pytest.mark.parametrize('typed', ['--gres=gpu:a100:4', '--gpus-per-node=a100:4'])
def test_a_portable_count_keeps_the_sites_type(typed):
    outcome = script(policy=PORTABLE, access=[typed], test={'num_gpus_per_node': 2})
    assert outcome.lines == ['--gres=gpu:a100:2']


@pytest.mark.parametrize(
    ('access', 'test'),
    [
        ('-N1', {'num_tasks': 4, 'num_tasks_per_node': 2}),
        ('--gpus=1', {'num_tasks': 4, 'num_tasks_per_node': 2}),
        ('--ntasks-per-gpu=2', {'num_tasks': 3}),
        ('--ntasks-per-gpu=2 --gpus=2', {'num_tasks': 8}),
        ('--ntasks-per-gpu=2 -N2', {'num_tasks': 2}),
    ],
)
def test_a_shape_that_contradicts_itself_names_both_layers(access, test):
    outcome = script(access=access.split(), test=test)
    assert outcome.codes == ['contradictory-shape']
    assert 'partition access' in outcome.warnings[0]
    assert f'--ntasks={test["num_tasks"]}' in outcome.warnings[0]
    assert outcome.header == script(stock=True, access=access.split(), test=test).header


@pytest.mark.parametrize('options', [['-w n1'], ['-w n[1-2]', '-N2', '-n2']])
def test_a_needed_node_that_is_excluded_is_refused(options):
    assert script(access=['-x n1'], job_options=options).codes == ['cannot-merge']
