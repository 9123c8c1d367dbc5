"""Headers only: tests/pbs submits them. The expectations for Torque follow its manual."""

import pytest
from reframe.core.schedulers import pbs as backends
from support.inprocess import script
from support.runs import REFRAME_VERSION

ONE = '-l select=1:mpiprocs=1:ncpus=1'


def pbs(**case):
    return script(scheduler='pbs', **case)


@pytest.mark.parametrize(
    ('access', 'options', 'want'),
    [
        (['mem=1gb'], ['mem=2gb'], [f'{ONE}:mem=2gb']),
        (['mem=1gb'], ['mem=1gb'], [f'{ONE}:mem=1gb']),
        (['-l mem=1gb,ngpus=1'], ['-l mem=1.5Gi'], [f'{ONE}:mem=1536mb:ngpus=1']),
        (['model=a100'], ['-l model=h100'], [f'{ONE}:model=h100']),
        (['-l select=1:ncpus=8:ngpus=1'], [], ['-l select=1:mpiprocs=1:ncpus=8:ngpus=1']),
        ([], ['NCPUS=2'], ['-l select=1:mpiprocs=1:ncpus=2']),
        (
            [],
            ['-lselect=2:ncpus=4,walltime=10'],
            ['-l select=2:mpiprocs=1:ncpus=4', '-l walltime=10'],
        ),
        (
            ['mem=1gb'],
            ['-l select=1:ncpus=1+2:ncpus=4'],
            [f'{ONE}:mem=1gb+2:mpiprocs=1:ncpus=4:mem=1gb'],
        ),
        ([], ['ngpus=1+1:ncpus=1', 'mem=1gb'], [f'{ONE}:ngpus=1:mem=1gb+1:ncpus=1:mem=1gb']),
        ([], ['walltime=1:00:00', 'mem=1gb'], [f'{ONE}:mem=1gb', '-l walltime=1:00:00']),
        (
            [],
            ['-l pmem=1Gi', '-l walltime=1-00:00:00'],
            [ONE, '-l pmem=1gb', '-l walltime=24:00:00'],
        ),
        (['-l walltime=10'], ['-l WALLTIME=20'], [ONE, '-l WALLTIME=20']),
        (['-l place=scatter:shared'], ['-l place=excl'], [ONE, '-l place=scatter:excl']),
        (['-l place=pack:group=a'], ['-l place=group=b'], [ONE, '-l place=pack:group=b']),
        (['-q a', '-A x'], ['-qb'], [ONE, '-A x', '-qb']),
        (['-v A=1,B=1'], ['-v B=2'], [ONE, '-v A=1,B=2']),
        (['-W umask=022,group_list=g'], ['-W umask=077'], [ONE, '-W group_list=g', '-W umask=077']),
        (
            ['-W depend=afterok:1'],
            ['-W depend=afterok:2'],
            [ONE, '-W depend=afterok:1', '-W depend=afterok:2'],
        ),
        ([], ['#PBS -l select=2:ncpus=4'], ['-l select=2:mpiprocs=1:ncpus=4']),
    ],
)
@pytest.mark.parametrize('scheduler', ['pbs', 'pbspro'])
def test_layers_merge(scheduler, access, options, want):
    if scheduler == 'pbspro' and not hasattr(backends, 'PbsProJobScheduler'):
        pytest.skip('this ReFrame has no pbspro backend')
    assert script(scheduler=scheduler, access=access, job_options=options).lines == want


@pytest.mark.parametrize(
    ('options', 'want'),
    [
        (['ncpus=4', 'mem=1gb'], ['-l select=ncpus=4:mem=1gb']),
        (['mem=1gb', '-l select=2:ncpus=4'], ['-l select=2:mem=1gb:ncpus=4']),
        (['-l mem=1gb'], ['-l mem=1gb']),
        (['-l nodes=2:ppn=4'], ['-l nodes=2:ppn=4']),
        (['-l place=scatter'], ['-l place=scatter', '-l select=1']),
        (['-l place=pack,mem=1gb'], ['-l place=pack', '-l select=mem=1gb']),
    ],
)
@pytest.mark.skipif(REFRAME_VERSION < (4, 8), reason='this ReFrame always writes a select')
def test_a_test_with_no_task_count_brings_its_own_shape(options, want):
    assert pbs(test={'num_tasks': None}, job_options=options).lines == want


@pytest.mark.parametrize(('tasks', 'chunks'), [(1, 1), (3, 2), (4, 2), (5, 3)])
def test_the_chunk_count_rounds_up(tasks, chunks):
    outcome = pbs(test={'num_tasks': tasks, 'num_tasks_per_node': 2})
    assert outcome.lines == [f'-l select={chunks}:mpiprocs=2:ncpus=2']


def test_exclusive_access_means_excl():
    outcome = pbs(test={'exclusive_access': True}, access=['-l place=scatter'])
    assert outcome.lines == [ONE, '-l place=scatter:excl']


@pytest.mark.parametrize(
    ('option', 'code'),
    [
        ('-l select=1:mpiprocs=2', 'too-few-slots'),
        ('mpiprocs=1', 'too-few-slots'),
        ('-l nodes=2', 'cannot-merge'),
        ('-l select=0', 'invalid-value'),
        ('ncpus=1.5', 'invalid-value'),
        ('ngpus=None', 'invalid-value'),
        ('mem=50%', 'unknown-amount'),
        ('mem=half', 'invalid-value'),
        ('bigmem', 'invalid-value'),
        ('model=a:b', 'invalid-value'),
        ('-l place=scatter:pack', 'invalid-value'),
        ('-l place=bogus', 'invalid-value'),
        ('-l walltime=-1', 'invalid-value'),
        ('--mem=4G', 'invalid-option'),
        ('-A acct # comment', 'invalid-option'),
    ],
)
def test_what_pbs_would_refuse_or_misread_is_refused(option, code):
    outcome = pbs(test={'num_tasks': 4, 'num_tasks_per_node': 2}, job_options=[option])
    assert outcome.codes == [code]
    assert option in outcome.error


def test_a_bare_memory_is_bytes_and_warns():
    outcome = pbs(job_options=['mem=4096'])
    assert (outcome.lines, outcome.codes) == ([f'{ONE}:mem=4096'], ['tiny-memory'])


@pytest.mark.parametrize(
    ('template', 'value', 'want'),
    [
        ('-A {v}', 'my acct', '-A "my acct"'),
        ('-A {v}', 'a#b', '-A a#b'),
        ('-A {v}', 'a,b', '-A a,b'),
        ('-l note={v}', 'a b', '-l note=\'"a b"\''),
        ('-l note={v}', 'a,b', '-l note=\'"a,b"\''),
        ('model={v}', 'a b', f'{ONE}:model=\'"a b"\''),
        ('-v A={v}', 'a b', '-v A="a b"'),
        ('-v A={v}', 'a,b', '-v A="\'a,b\'"'),
    ],
)
def test_a_value_is_quoted_as_qsub_reads_quotes(template, value, want):
    outcome = pbs(templates={'r': [template]}, environment={'r': {'v': value}})
    assert outcome.lines[-1] == want


def test_access_on_the_submit_line_carries_the_merged_values():
    outcome = pbs(
        access=['-l select=4:ncpus=2', '-v A=1', '-l mem=1gb', '-q x'],
        access_in_submit=True,
        test={'num_tasks': 4},
        job_options=['ngpus=1', '-v B=2', '-q y'],
    )
    merged = ['-l select=4:mpiprocs=1:ncpus=2:ngpus=1:mem=1gb', '-v A=1']
    assert outcome.lines == [merged[0], '-v B=2']
    assert outcome.arguments == [*merged, '-q x']


@pytest.mark.parametrize(
    ('case', 'warns'),
    [
        ({'job_options': ['-l select=1:ngpus=1']}, True),
        ({'job_options': ['-l walltime=20'], 'access': ['-l walltime=10']}, True),
        ({'test': {'num_tasks': 3, 'num_tasks_per_node': 2}}, True),
        ({'test': {'exclusive_access': True}}, True),
        ({'access': ['-q a'], 'job_options': ['-q b']}, False),
        # PBS refuses what ReFrame alone writes for these.
        ({'job_options': ['ncpus=4']}, False),
        ({'job_options': ['mem=1Gi']}, False),
        ({'job_options': ['-l mem=1gb']}, False),
    ],
)
def test_warns_only_where_a_job_that_stock_ran_gets_something_else(case, warns):
    assert pbs(**case).codes == ['changed-from-stock'] * warns


@pytest.mark.parametrize(
    ('options', 'want'),
    [
        (['gpus=1', 'gpus=2', 'bigmem'], ['-l nodes=1:ppn=1:gpus=2:bigmem']),
        (['-l nodes=2:ppn=4:gpus=1', '-l mem=1Gi'], ['-l nodes=2:ppn=4:gpus=1', '-l mem=1gb']),
        (['mem=1gb'], ['-l nodes=1:ppn=1', '-l mem=1gb']),
    ],
)
def test_torque_keeps_memory_out_of_nodes(options, want):
    assert script(scheduler='torque', job_options=options).lines == want


@pytest.mark.parametrize('scheduler', ['pbs', 'torque'])
def test_with_no_collision_the_header_is_stocks(scheduler):
    case = {
        'scheduler': scheduler,
        'access': ['-q  a -A "b c"', 'model=x'],
        'job_options': ['#DW a', '-l pmem=1G,cput=1:00', '-V', 'rack=010'],
        'test': {'num_tasks': 4, 'num_tasks_per_node': 2, 'time_limit': '90m'},
    }
    ours = script(**case)
    assert ours.header
    assert (ours.header, ours.warnings) == (script(stock=True, **case).header, [])


@pytest.mark.parametrize(
    'case',
    [
        {'access': ['-l mem=1gb']},
        {'job_options': ['-l ncpus=2']},
        {'cli': ['-l ngpus=1']},
        {'templates': {'r': ['-l mem={v}']}, 'environment': {'r': {'v': '1gb'}}},
    ],
)
def test_an_amount_for_the_job_is_not_given_to_each_task(case):
    assert pbs(test={'num_tasks': 4}, **case).codes == ['multiplied-request']
    assert not pbs(test={'num_tasks': 4, 'num_tasks_per_node': 2}, **case).error


def test_a_bare_amount_is_per_chunk():
    outcome = pbs(test={'num_tasks': 4}, access=['mem=1gb'])
    assert (outcome.lines, outcome.codes) == (['-l select=4:mpiprocs=1:ncpus=1:mem=1gb'], [])


@pytest.mark.parametrize(
    ('options', 'want'),
    [
        (['-l ncpus=+2'], ['-l select=1:mpiprocs=1:ncpus=2']),
        (['-l aoe=x,vntype=y'], [f'{ONE}:aoe=x:vntype=y']),
        (['nice=5', 'software=x'], [ONE, '-l software=x', '-l nice=5']),
        (['-l "software=x mem=1gb"'], [f'{ONE}:mem=1gb', '-l software=x']),
    ],
)
def test_pbss_own_resources_go_where_it_takes_them(options, want):
    assert pbs(job_options=options).lines == want


def test_a_dependency_on_the_command_line_carries_the_scripts():
    given = {'access': ['-W depend=afterok:1'], 'job_options': ['-W depend=afterok:2']}
    assert pbs(access_in_submit=True, **given).arguments == ['-W depend=afterok:2,afterok:1']


@pytest.mark.parametrize(
    ('access', 'test', 'want'),
    [
        ('ncpus=6', {}, 6),
        ('-l ncpus=6', {}, 6),
        ('ncpus=6', {'num_tasks': 4, 'num_tasks_per_node': 4}, 6),
        ('ncpus=6', {'num_tasks': 8, 'num_tasks_per_node': 8}, 8),
        ('ncpus=6', {'num_cpus_per_task': 1}, 1),
    ],
)
def test_access_gives_the_cpus_of_a_pbs_test_that_states_none(access, test, want):
    (line,) = script(scheduler='pbs', access=[access], test=test).lines
    assert line.endswith(f':ncpus={want}')


def test_packed_chunks_add_up_against_a_limit_per_node():
    case = {
        'policy': {'rules': [{'limits': {'memory_per_node': '3Gi'}}]},
        'test': {'num_tasks': 2, 'num_tasks_per_node': 1},
        'access': ['mem=2gb'],
    }
    assert pbs(**case).codes == []
    assert pbs(job_options=['-l place=pack'], **case).codes == ['over-limit']
