"""A layout starts from all else that is said about a job, so the test and the header agree."""

import pytest
from support.clusters import judged
from support.inprocess import attributes, script
from support.runs import ROOT

NODE = {'cpus': 128, 'threads_per_core': 2, 'sockets': 2, 'numa_nodes': 8, 'gpus': 4}
CORE, SOCKET, GPU = ({'task_per': unit} for unit in ('core', 'socket', 'gpu'))
ROUTES = str(ROOT / 'tests/cases/routes-cluster.json')


def laid_out(layout, rule=(), more=(), node=NODE, **given):
    resources = {**({} if layout is None else {'layout': layout}), **dict(more)}
    return script(resources, policy={'rules': [{'node': node, **dict(rule)}]}, **given)


@pytest.mark.parametrize(
    ('layout', 'options', 'wanted'),
    [
        (CORE, '--hint=nomultithread', (64, 64, 1, None)),
        (SOCKET, '--threads-per-core=1', (2, 2, 32, None)),
        (SOCKET, '--core-spec=4', (2, 2, 60, None)),
        (SOCKET, '--thread-spec=4', (2, 2, 62, None)),
        (SOCKET, '-c 2', (2, 2, 2, None)),
        (CORE, '--cpus-per-task=8', (16, 16, 8, None)),
        (CORE, '--tres-per-task=cpu=8', (16, 16, 8, None)),
        (SOCKET, '--cpus-per-task=50%', (2, 2, 32, None)),
        (SOCKET, '-N 3', (6, 2, 64, None)),
        (CORE, '--ntasks=16', (16, 16, 8, None)),
        (SOCKET, '--ntasks=6', (6, 2, 64, None)),
        (SOCKET, '--ntasks=8;--nodes=2', (8, 4, 32, None)),
        (CORE, '--ntasks-per-node=4;--nodes=2', (8, 4, 32, None)),
        (CORE, '--ntasks-per-socket=4', (8, 8, 16, None)),
        ({'task_per': 'thread'}, '--ntasks-per-core=1', (64, 64, 2, None)),
        (GPU, '--gres=gpu:1', (1, 1, 128, 1)),
        (GPU, '--gres=nvme:1,gpu:a100:2', (2, 2, 64, 2)),
        (GPU, '--gres=nvme:1', (4, 4, 32, 4)),
        (GPU, '--gres=gpu:50%;--cpus-per-task=all', (2, 2, 64, 2)),
        (GPU, '--gpus-per-node=3', (3, 3, 42, 3)),
        (GPU, '--gpus=4;--nodes=2', (4, 2, 64, 2)),
        (GPU, '--gpus-per-task=2', (2, 2, 64, 4)),
        (GPU, '--gpus-per-socket=1;--sockets-per-node=2', (2, 2, 64, 2)),
        (SOCKET, '--gpus-per-task=1;--cpus-per-gpu=4', (2, 2, 4, None)),
        (CORE, '--cpus-per-task=5', (24, 24, 5, None)),
        (CORE, '--ntasks-per-socket=2;--ntasks=2', (2, 2, 64, None)),
        (GPU, '--ntasks-per-gpu=2', (8, 8, 16, 4)),
        (GPU, '--cpus-per-gpu=2', (4, 4, 2, 4)),
        (GPU, '--cpus-per-gpu=1', (4, 4, 1, 4)),
        (CORE, '--gres=gpu:2;--cpus-per-gpu=4', (4, 4, 2, None)),
    ],
)
@pytest.mark.parametrize('layer', ['access', 'job_options', 'cli'])
def test_a_layout_follows_slurms_options(layout, options, wanted, layer):
    outcome = laid_out(layout, **{layer: options.split(';')})
    assert (attributes(outcome), outcome.warnings) == (wanted, [])


@pytest.mark.parametrize(
    ('layout', 'option', 'wanted'),
    [
        (CORE, 'ncpus=8', (4, 4, 2, None)),
        (GPU, 'ncpus=64', (2, 2, 32, 2)),
        (GPU, 'ngpus=1', (1, 1, 128, 1)),
        (SOCKET, 'mpiprocs=8', (8, 8, 16, None)),
        (SOCKET, '-l select=3', (6, 2, 64, None)),
        (CORE, '-l ncpus=50%', (32, 32, 2, None)),
    ],
)
def test_a_layout_follows_the_chunks_of_pbs(layout, option, wanted):
    outcome = laid_out(layout, scheduler='pbs', job_options=[option])
    assert (attributes(outcome), outcome.warnings) == (wanted, [])


def test_what_the_layout_says_itself_beats_the_partitions_access():
    access = ['--gres=gpu:4', '--nodes=3']
    outcome = laid_out({**GPU, 'share': '50%', 'nodes': 2}, access=access)
    assert attributes(outcome) == (4, 2, 32, 2)
    assert {'--nodes=2', '--gres=gpu:2'} <= set(outcome.lines)


def test_an_option_replaces_what_the_test_has_stated_in_its_attributes_too():
    outcome = laid_out(SOCKET, test={'num_cpus_per_task': 4}, cli=['--cpus-per-task=2'])
    assert attributes(outcome) == (2, 2, 2, None)


def test_the_option_for_threads_beats_the_attribute():
    outcome = laid_out(CORE, test={'use_multithreading': False}, cli=['--hint=multithread'])
    assert attributes(outcome) == (64, 64, 2, None)


@pytest.mark.parametrize('scheduler', ['slurm', 'pbs'])
def test_the_tasks_on_a_socket_count(scheduler):
    outcome = laid_out(CORE, test={'num_tasks_per_socket': 2}, scheduler=scheduler)
    assert attributes(outcome) == (4, 4, 32, None)


@pytest.mark.parametrize(
    ('layout', 'given', 'word'),
    [
        (CORE, {'cli': ['--ntasks=4', '--nodes=3']}, '--nodes=3'),
        ({'nodes': 2, 'cores': 1}, {'scheduler': 'pbs', 'cli': ['-l place=pack']}, 'place=pack'),
        (CORE, {'scheduler': 'pbs', 'cli': ['-l select=1:ncpus=4+1:ncpus=4']}, 'kinds of chunk'),
        ({'nodes': 2}, {'access': ['--nodes=1'], 'access_in_submit': True}, 'gets 1 node'),
    ],
)
def test_the_user_is_told_where_the_two_cannot_agree(layout, given, word):
    warnings = laid_out(layout, **given).warnings
    assert any('contradictory-shape' in warning and word in warning for warning in warnings)


def test_a_layout_is_scattered_in_spite_of_the_partitions_access():
    outcome = laid_out({'nodes': 2, 'cores': 1}, scheduler='pbs', access=['-l place=pack:excl'])
    assert '-l place=scatter:excl' in outcome.lines and not outcome.warnings


@pytest.mark.parametrize(
    ('options', 'line'),
    [
        (['--hint=nomultithread', '--cpus-per-task=all'], '--cpus-per-task=64'),
        (['--core-spec=4', '--cpus-per-task=1/2'], '--cpus-per-task=60'),
        (['--threads-per-core=1', '-c 32', '--mem=proportional'], '--mem=32G'),
        (['--mem=1/4'], '--mem=16G'),
    ],
)
def test_relative_amounts_see_the_same_node(options, line):
    assert line in laid_out(None, node={**NODE, 'memory': '64Gi'}, job_options=options).lines


@pytest.mark.parametrize(
    ('layout', 'wanted'),
    [
        ({**SOCKET, 'tasks': 4}, (8, 8, 16, None)),
        ({**CORE, 'tasks': 2}, (128, 128, 1, None)),
        ({**CORE, 'tasks': 3}, (128, 128, 1, None)),
        ({**GPU, 'tasks': 2, 'share': '1/4'}, (2, 2, 16, 1)),
        ({**GPU, 'cpus': False}, (4, 4, None, 4)),
        ({**GPU, 'cpus': 'True'}, (4, 4, 32, 4)),
        ({'cores': 'min(1/3, 30)'}, (1, 1, 42, None)),
        ({**SOCKET, 'nodes': '{test.size}', 'share': '1/{test.size}'}, (3, 1, 42, None)),
    ],
)
def test_the_keys_for_tasks_and_parts(layout, wanted):
    assert attributes(laid_out(layout, test={'size': 3})) == wanted


@pytest.mark.parametrize(
    ('layout', 'words'),
    [
        ({'tasks': 0}, 'a number from 1'),
        ({'share': '4/3'}, 'at most 1'),
        ({'share': '1/0'}, 'at most 1'),
        ({'cpus': 4}, 'use `cores`'),
        ({'if_too_large': 'shrink'}, 'fail or skip'),
        ({'nodes': '{test.sise}'}, "no variable or parameter 'sise'"),
        ({'nodes': '{test.env_vars}'}, 'neither text nor a number'),
    ],
)
def test_a_wrong_value_is_named_with_its_fix(layout, words):
    assert words in laid_out(layout).error


def test_a_value_of_the_test_may_stand_wherever_a_job_value_may():
    rule = {'options': ['--comment={test.note}'], 'defaults': {'disk': {'size': '{test.size}G'}}}
    templates = {'disk': ['--tmp={size}', '--wckey={test.key}']}
    test = {'note': 'a b', 'size': 3, 'key': 'k'}
    lines = laid_out(None, rule, templates=templates, test=test).lines
    assert sorted(lines) == ['--comment="a b"', '--tmp=3G', '--wckey=k']


SIZED = {'num_tasks': 8, 'num_tasks_per_node': 4}


@pytest.mark.parametrize(
    ('given', 'wanted'),
    [
        ({'test': SIZED}, (8, 4, None, None)),
        ({'test': {'num_tasks': None}}, (None, None, None, None)),
        ({'job_options': ['--nodes=2', '--ntasks=2']}, (1, None, None, None)),
        ({'scheduler': 'pbs', 'job_options': ['-l ncpus=6']}, (1, None, None, None)),
        ({'test': {'num_cpus_per_task': 2}}, (2, 2, 2, None)),
        ({'cli': ['--nodes=2']}, (4, 2, 64, None)),
        ({'job_options': ['--ntasks=2']}, (2, 2, 64, None)),  # That may be the layout's own figure.
    ],
)
@pytest.mark.parametrize('layer', ['defaults', 'environment'])
def test_a_lower_layout_yields_to_a_test_that_has_sized_itself(given, wanted, layer):
    rule = {'defaults': {'layout': SOCKET}} if layer == 'defaults' else {}
    environment = {'layout': SOCKET} if layer == 'environment' else {}
    outcome = laid_out(None, rule, environment=environment, **given)
    assert attributes(outcome) == wanted
    has_yielded = any('sized itself' in text for text in outcome.resolution.calculations)
    assert has_yielded == (wanted[2] is None)


def test_a_test_is_warned_if_it_loses_its_gpus_that_way():
    rule = {'defaults': {'layout': GPU}, 'portable': True}
    (warning,) = laid_out(None, rule, test={'num_tasks': 8}).warnings
    assert 'gets no GPU' in warning and 'num_tasks=8' in warning
    assert not laid_out(None, rule, test={'num_tasks': 8, 'num_gpus_per_node': 2}).warnings
    assert not laid_out(None, rule, test=SIZED).warnings


def mixed(*kinds):
    """Give each of the snapshot's four nodes these CPUs and GPUs."""

    def change(facts):
        for node, (cpus, gpus) in zip(facts['nodes'], kinds, strict=True):
            node.update(cpus=cpus, gres={'gpu:a100': gpus})

    return change


@pytest.mark.parametrize(
    ('kinds', 'layout', 'wanted'),
    [
        ([(64, 2), (32, 4), (32, 4), (32, 4)], GPU, (2, 2, 32, 2)),
        ([(64, 2), (32, 4), (32, 4), (32, 4)], {**GPU, 'nodes': 2}, (8, 4, 8, 4)),
        ([(64, 2), (32, 4), (32, 4), (32, 4)], {**GPU, 'nodes': 4}, (8, 2, 16, 2)),
        ([(16, 1), (64, 4), (32, 1), (32, 1)], {**GPU, 'gpus': 4}, (4, 4, 16, 4)),
        ([(16, 1), (64, 4), (32, 1), (32, 1)], {'cores': 48}, (1, 1, 48, None)),
    ],
)
def test_among_unequal_nodes_it_takes_a_shape_that_enough_can_give(kinds, layout, wanted):
    outcome = judged('slurm', change=mixed(*kinds), extra_resources={'layout': layout})
    assert (attributes(outcome), outcome.warnings) == (wanted, [])


@pytest.mark.parametrize('layout', [{'nodes': 5}, {'gpus': 5}, {'cores': 33}])
def test_a_layout_that_is_too_large_may_skip_its_test(layout):
    failed = judged('slurm', extra_resources={'layout': layout})
    assert 'cannot-run' in failed.error and not failed.skipped
    skipped = judged('slurm', extra_resources={'layout': {**layout, 'if_too_large': 'skip'}})
    assert skipped.skipped and 'too large' in skipped.error and not skipped.warnings


def test_any_other_fault_still_fails_such_a_test():
    layout = {'nodes': 4, 'if_too_large': 'skip'}
    assert not judged('slurm', extra_resources={'layout': layout}).error
    outcome = judged('slurm', '--mem=1T', extra_resources={'layout': layout})
    assert 'cannot-run' in outcome.error and not outcome.skipped


def test_a_limit_of_the_policy_tells_the_size_of_a_partition_too():
    outcome = laid_out({'nodes': 5, 'if_too_large': 'skip'}, {'limits': {'nodes': 4}})
    assert outcome.skipped


def routed(layout=None, policy=(), **given):
    resources = {'layout': layout} if layout else {}
    policy = {'rules': [{'cluster': ROUTES}], **dict(policy)}
    return script(resources, scheduler='pbs', access=['-q entry'], policy=policy, **given)


def test_a_routed_layout_is_for_the_hosts_of_the_queue_that_admits_it():
    assert attributes(routed(CORE)) == (8, 8, 1, None)
    assert attributes(routed(GPU)) == (4, 4, 1, 4)


def test_a_routed_job_is_charged_for_the_queue_that_admits_it():
    outcome = routed(policy={'quotas': {'capacity': {'gpus': 1, 'cpus': 8}}})
    assert not outcome.error and not outcome.resolution.charge.amounts.gpus


def test_srun_gets_the_nodes_where_it_makes_the_allocation():
    outcome = laid_out({'nodes': 2, 'cores': 1}, scheduler='local', launcher='srunalloc')
    assert not outcome.warnings and ' --nodes=2' in outcome.text
