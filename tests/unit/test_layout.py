"""A layout turns "a task for each GPU, on half of a node" into a test's own attributes."""

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from support.clusters import judged
from support.inprocess import attributes, script

NODE = {'cpus': 64, 'threads_per_core': 1, 'sockets': 2, 'numa_nodes': 8, 'gpus': 4}
THREADED = {**NODE, 'cpus': 128, 'threads_per_core': 2}
UNEVEN = {'cpus': 70, 'threads_per_core': 1, 'sockets': 2, 'numa_nodes': 4, 'gpus': 3}


def laid_out(layout, node=NODE, rule=(), more=(), **given):
    resources = {**({} if layout is None else {'layout': layout}), **dict(more)}
    return script(resources, policy={'rules': [{'node': node, **dict(rule)}]}, **given)


@pytest.mark.parametrize(
    ('node', 'layout', 'wanted'),
    [
        (NODE, {'nodes': 3}, (3, 1, 64, None)),
        (NODE, {'task_per': 'thread'}, (64, 64, 1, None)),
        (NODE, {'task_per': 'numa', 'nodes': 2}, (16, 8, 8, None)),
        (NODE, {'task_per': ' GPU ', 'nodes': '2'}, (8, 4, 16, 4)),
        (NODE, {'task_per': 'gpu', 'gpus': 2}, (2, 2, 32, 2)),
        (NODE, {'task_per': 'gpu', 'gpus': '50%', 'cores': 6}, (2, 2, 3, 2)),
        (NODE, {'task_per': 'gpu', 'cores': 32}, (2, 2, 16, 2)),
        (NODE, {'task_per': 'gpu', 'share': '1%'}, (1, 1, 1, 1)),
        (NODE, {'task_per': 'core', 'share': '12.5%', 'gpus': 'proportional'}, (8, 8, 1, 1)),
        (NODE, {'task_per': 'socket', 'share': '50%'}, (1, 1, 32, None)),
        (NODE, {'task_per': 'socket', 'share': '75%'}, (2, 2, 24, None)),
        (NODE, {'task_per': 'socket', 'cores': 33}, (2, 2, 16, None)),
        (NODE, {'cores': 'max(10%, 8)'}, (1, 1, 8, None)),
        (NODE, {'cores': 'min(all, 100)', 'gpus': 0}, (1, 1, 64, None)),
        (THREADED, {'task_per': 'thread', 'share': '25%'}, (32, 32, 1, None)),
        (THREADED, {'task_per': 'core'}, (64, 64, 2, None)),
        (THREADED, {'task_per': 'gpu', 'share': '50%'}, (2, 2, 32, 2)),
        (THREADED, {'cores': 3}, (1, 1, 6, None)),
        (UNEVEN, {'task_per': 'gpu'}, (3, 3, 23, 3)),
        (UNEVEN, {'task_per': 'gpu', 'share': '50%'}, (1, 1, 35, 1)),
        (UNEVEN, {'task_per': 'numa'}, (4, 4, 17, None)),
        ({**UNEVEN, 'cpus': 140, 'threads_per_core': 2}, {'task_per': 'gpu'}, (3, 3, 46, 3)),
        ({**NODE, 'cpus': 2, 'numa_nodes': 1}, {'task_per': 'gpu', 'gpus': 2}, (2, 2, 1, 2)),
    ],
)
@pytest.mark.parametrize('scheduler', ['slurm', 'pbs'])
def test_the_test_gets_its_attributes(scheduler, node, layout, wanted):
    outcome = laid_out(layout, node, scheduler=scheduler)
    assert (attributes(outcome), outcome.warnings) == (wanted, [])


@pytest.mark.parametrize(
    ('layout', 'test', 'wanted'),
    [
        ({'task_per': 'core'}, {'use_multithreading': False}, (64, 64, 1, None)),
        ({'task_per': 'thread'}, {'use_multithreading': False}, (64, 64, 1, None)),
        ({'task_per': 'socket'}, {'use_multithreading': False}, (2, 2, 32, None)),
        ({'task_per': 'core', 'nodes': 2}, {'num_cpus_per_task': 8}, (32, 16, 8, None)),
        ({'task_per': 'gpu'}, {'num_cpus_per_task': 2}, (4, 4, 2, 4)),
        ({'task_per': 'gpu'}, {'num_gpus_per_node': 2}, (2, 2, 64, 2)),
        ({'task_per': 'gpu', 'nodes': 2}, {'num_tasks_per_node': 8}, (16, 8, 16, 4)),
        ({'task_per': 'socket'}, {'num_gpus_per_node': 1}, (2, 2, 64, 1)),
        ({'task_per': 'socket', 'nodes': 2}, {'num_tasks': 100}, (4, 2, 64, None)),
    ],
)
def test_what_the_test_states_stays_and_the_rest_follows(layout, test, wanted):
    assert attributes(laid_out(layout, THREADED, test=test)) == wanted


def test_every_layer_has_a_say_key_by_key():
    rule = {'defaults': {'layout': {'task_per': 'core', 'nodes': 5, 'gpus': 1}}}
    given = {'rule': rule, 'environment': {'layout': {'task_per': 'socket', 'cores': 2}}}
    assert attributes(laid_out(None, **given)) == (5, 1, 2, 1)
    assert attributes(laid_out({'share': '100%'}, **given)) == (10, 2, 32, 1)
    rule['overrides'] = {'layout': {'nodes': 2, 'cores': 40}}
    assert attributes(laid_out({'share': '100%'}, **given)) == (4, 2, 20, 1)
    typed = ['--layout.nodes=3', '--layout.share=25%']
    assert attributes(laid_out({'cores': 1}, cli=typed, **given)) == (3, 1, 16, 1)


def test_a_test_cancels_the_sites_layout_with_an_empty_one():
    outcome = laid_out({}, rule={'defaults': {'layout': {'task_per': 'core'}}})
    assert (attributes(outcome), outcome.lines) == ((1, None, None, None), [])


def test_the_job_gets_exactly_its_nodes():
    slurm = laid_out({'nodes': 2, 'cores': 1}, access=['--nodes=1-4'])
    assert [line for line in slurm.lines if 'nodes' in line] == ['--nodes=2']
    assert '-l place=scatter' in laid_out({'nodes': 2, 'cores': 1}, scheduler='pbs').lines
    assert laid_out({'cores': 2}, scheduler='pbs').lines == ['-l select=1:mpiprocs=1:ncpus=2']
    kept = laid_out({'nodes': 2, 'cores': 1}, scheduler='pbs', access=['-l place=excl'])
    assert any({'scatter', 'excl'} <= set(x.partition('=')[2].split(':')) for x in kept.lines)


@pytest.mark.parametrize(
    ('given', 'line'),
    [
        ({}, '--gres=gpu:2'),
        ({'templates': {'_rfm_gpu': ['--gpus-per-node={num_gpus_per_node}']}}, '--gpus-per-node=2'),
        ({'templates': {'gpu': ['--gres=gpu:h100:{num_gpus_per_node}']}}, '--gres=gpu:h100:2'),
        (
            {
                'templates': {'cards': ['--gpus-per-node={count}']},
                'rule': {'aliases': {'_rfm_gpu.num_gpus_per_node': 'cards.count'}},
            },
            '--gpus-per-node=2',
        ),
    ],
)
def test_gpus_go_through_the_partitions_template(given, line):
    outcome = laid_out({'task_per': 'gpu', 'share': '50%'}, **given)
    assert ([x for x in outcome.lines if 'gpu' in x], outcome.warnings) == ([line], [])


def test_the_node_comes_from_reframes_configuration_with_no_policy():
    processor = {'num_cpus': 48, 'num_cpus_per_core': 2, 'num_sockets': 4}
    outcome = script({'layout': {'task_per': 'socket'}}, processor=processor)
    assert attributes(outcome) == (4, 4, 12, None)


@pytest.mark.parametrize(('kind', 'wanted'), [('slurm', (8, 4, 8, 4)), ('pbs', (4, 4, 4, 4))])
def test_the_node_comes_from_a_snapshot(kind, wanted):
    layout = {'task_per': 'gpu', 'nodes': wanted[0] // 4}
    assert attributes(judged(kind, extra_resources={'layout': layout})) == wanted


@pytest.mark.parametrize(
    ('layout', 'node', 'code', 'words'),
    [
        ({'task_per': 'sokcet'}, NODE, 'invalid-value', ['layout.task_per', "'socket'?"]),
        ({'nodes': 0}, NODE, 'invalid-value', ['layout.nodes=0', 'a number from 1']),
        ({'nodes': 1.5}, NODE, 'invalid-value', ['layout.nodes=1.5']),
        ({'nodes': True}, NODE, 'invalid-value', ['layout.nodes=True']),
        ({'nodes': [2]}, NODE, 'invalid-value', ['layout.nodes=[2]']),
        ({'share': 0.5}, NODE, 'invalid-value', ['layout.share=0.5', '25%']),
        ({'share': '150%'}, NODE, 'invalid-value', ['layout.share', '150%']),
        ({'share': '50%', 'cores': 2}, NODE, 'invalid-value', ['share', 'cores', 'Keep one']),
        ({'cores': -1}, NODE, 'invalid-value', ['layout.cores=-1']),
        ({'gpus': 'many'}, NODE, 'invalid-value', ['layout.gpus', 'many']),
        ({'task_per': 'numa'}, {'cpus': 8}, 'unknown-amount', ['numa_nodes']),
        ({'task_per': 'socket'}, {'cpus': 8}, 'unknown-amount', ['sockets']),
        ({'task_per': 'core'}, {'cpus': 8}, 'unknown-amount', ['threads_per_core']),
        ({'task_per': 'gpu'}, {'cpus': 8}, 'unknown-amount', ['GPU']),
        ({'task_per': 'gpu'}, {**NODE, 'gpus': 0}, 'cannot-run', ['GPU']),
        ({'gpus': 5}, NODE, 'cannot-run', ['5 GPUs', '4 GPUs', 'layout.gpus=5']),
        ({'cores': 65}, NODE, 'cannot-run', ['65 cores', '64 cores']),
        ({'task_per': 'gpu'}, {**NODE, 'cpus': 2}, 'cannot-run', ['4 tasks', '2 CPUs']),
    ],
)
def test_a_layout_that_cannot_be_had_says_why(layout, node, code, words):
    outcome = laid_out(layout, node)
    assert outcome.codes == [code] and not outcome.header
    assert [word for word in words if word not in outcome.error] == []


def test_a_mistyped_key_is_named():
    (warning,) = laid_out({'nodes': 2, 'tasks_per': 'gpu'}).warnings
    assert warning.startswith('unknown-key') and "'task_per'?" in warning


def test_a_fault_in_the_policys_layout_is_found_when_it_is_loaded():
    with pytest.raises(Exception, match=r"rules\[0\]\.defaults\.layout\.task_per.*'gpu'\?"):
        laid_out(None, rule={'defaults': {'layout': {'task_per': 'gpus'}}})


def test_a_build_has_a_layout_only_from_a_rule_for_builds():
    layout = {'task_per': 'core'}
    assert laid_out(layout, rule={'defaults': {'layout': layout}}, build=True).lines == []
    rule = {'phase': 'build', 'defaults': {'layout': {'cores': 6}}}
    built = laid_out(layout, rule=rule, build=True)
    assert sorted(built.lines) == ['--cpus-per-task=6', '--nodes=1', '--ntasks-per-node=1']


def test_a_limit_bounds_a_share_and_refuses_a_count():
    rule = {'limits': {'cpus_per_node': 16, 'gpus_per_node': 2, 'nodes': 4}}
    assert attributes(laid_out({'task_per': 'gpu'}, rule=rule)) == (2, 2, 8, 2)
    assert laid_out({'cores': 17}, rule=rule).codes == ['over-limit']
    assert laid_out({'nodes': 5}, rule=rule).codes == ['over-limit']


def test_relative_amounts_and_job_values_follow_the_layout():
    rule = {'portable': True, 'options': ['--comment={job.cpus}']}
    memory = {'memory': {'size': 'proportional'}}
    outcome = laid_out({'share': '25%', 'nodes': 2}, {**NODE, 'memory': '256Gi'}, rule, memory)
    assert {'--mem=64G', '--comment=32'} <= set(outcome.lines)


def test_explain_shows_how_each_number_came_about():
    told = laid_out({'task_per': 'gpu', 'share': '50%', 'nodes': 3}).resolution.calculations
    starts = ['32 cores on each', '2 GPUs on each', '2 tasks on each', '16 CPUs for', '6 tasks in']
    assert all(x.startswith(f'layout: {y}') for x, y in zip(told, starts, strict=True)), told
    assert '50% of 64 cores' in told[0] and 'extra_resources layout.nodes=3' in told[-1]


@pytest.mark.parametrize(
    'given',
    [
        {'more': {'gpu': {'num_gpus_per_node': '50%'}}, 'rule': {'portable': True}},
        {'rule': {'portable': True, 'defaults': {'gpu': {'num_gpus_per_node': 'min(all, 2)'}}}},
        {'access': ['--gres=gpu:50%']},
        {'access': ['ngpus=50%'], 'scheduler': 'pbs'},
    ],
)
def test_a_test_reads_the_gpus_that_a_relative_amount_gives_it(given):
    outcome = laid_out(None, **given)
    assert attributes(outcome) == (1, None, None, 2)
    assert sum(x.endswith(('gpu:2', 'gpus=2')) for x in outcome.lines) == 1
    assert not outcome.warnings


@pytest.mark.parametrize(
    ('given', 'is_a_mistake'),
    [
        ({'rule': {'options': ['--nodes=2', '--ntasks-per-node={node.gpus}']}}, True),
        ({'job_options': ['-N', '4']}, True),
        ({'job_options': ['--nodes=1-4']}, False),
        ({'job_options': ['--nodes=2'], 'test': {'num_tasks': 2}}, False),
        ({'job_options': ['--nodes=2', '--ntasks-per-node=4'], 'test': {'num_tasks': None}}, False),
        ({'job_options': ['--ntasks-per-node=4']}, False),
    ],
)
def test_one_task_on_many_nodes_gets_a_warning(given, is_a_mistake):
    assert laid_out(None, **given).codes == ['contradictory-shape'] * is_a_mistake


@st.composite
def nodes(draw):
    sockets, threads = draw(st.integers(1, 4)), draw(st.sampled_from([1, 2, 4]))
    return {
        'cpus': sockets * draw(st.integers(1, 37)) * threads,
        'threads_per_core': threads,
        'sockets': sockets,
        'numa_nodes': sockets * draw(st.integers(1, 4)),
        'gpus': draw(st.integers(0, 8)),
    }


PERCENT = st.integers(1, 100).map('{}%'.format)
LAYOUTS = st.fixed_dictionaries(
    {'task_per': st.sampled_from(['thread', 'core', 'numa', 'socket', 'gpu', 'node'])},
    optional={
        'nodes': st.integers(1, 9),
        'share': PERCENT,
        'cores': st.integers(1, 40) | PERCENT,
        'gpus': st.integers(0, 9) | PERCENT | st.just('proportional'),
    },
)
STATED = st.fixed_dictionaries(
    {},
    optional={
        'use_multithreading': st.booleans(),
        'num_cpus_per_task': st.integers(1, 9),
        'num_tasks_per_node': st.integers(1, 9),
    },
)


@given(nodes(), LAYOUTS, STATED, st.sampled_from(['slurm', 'pbs']))
def test_a_layout_never_asks_for_more_than_the_node_has_or_for_no_task(
    node, layout, stated, scheduler
):
    assume(not ('share' in layout and 'cores' in layout))
    outcome = laid_out(layout, node, test=stated, scheduler=scheduler)
    if outcome.error:
        counts = [x for x in (layout.get('cores'), layout.get('gpus')) if isinstance(x, int)]
        has_gpus = layout['task_per'] == 'gpu' or 'gpus' in layout
        assert outcome.codes == ['cannot-run']
        assert counts or has_gpus or set(stated) - {'use_multithreading'}
        return
    tasks, per_node, cpus, gpus = attributes(outcome)
    threads = node['threads_per_core'] if stated.get('use_multithreading') is False else 1
    assert 1 <= per_node <= per_node * cpus <= node['cpus'] // threads
    assert tasks == per_node * layout.get('nodes', 1)
    assert (gpus or 0) <= node['gpus']
    assert all(getattr(outcome.test, name) == value for name, value in stated.items())
