import pytest
from support.inprocess import script


@pytest.mark.parametrize(
    ('access', 'options', 'want'),
    [
        # These have one option in several forms.
        (['-pmain'], ['--part=small'], ['--part=small']),
        (['-p', 'main'], ['--partition small'], ['--partition small']),
        (['-p main -t 5 -A x'], ['--time=7'], ['-p main', '-A x', '--time=7']),
        (['-Hpmain'], ['-p small'], ['-H', '-p small']),
        (['--tasks-per-node=2'], ['--ntasks-per-node=4'], ['--ntasks-per-node=4']),
        (['-p main'], ['#SBATCH -p small'], ['-p small']),
        (['--uenv=a'], ['--uenv=a'], ['--uenv=a', '--uenv=a']),
        (['--mail-type=END'], ['--mail-type=FAIL'], ['--mail-type=END', '--mail-type=FAIL']),
        # These are lists.
        (['--gres=gpu:a100:1,nvme:1'], ['--gres=gpu:2'], ['--gres=gpu:2,nvme:1']),
        (['--gres=gpu:1,nvme:1'], ['--gres=NONE'], ['--gres=NONE']),
        (['--gres=gpu:1'], ['--gres=none', '--gres=nvme:1'], ['--gres=nvme:1']),
        (['-L matlab:1,ansys'], ['-L matlab:2'], ['--licenses=matlab:2,ansys']),
        (['-L matlab:1'], ['--licenses='], ['--licenses=']),
        (['-x n[1-2]'], ['--exclude=n4'], ['--exclude=n[1-2],n4']),
        (['--export=A=1,B=1'], ['--export=ALL,B=2'], ['--export=ALL,A=1,B=2']),
        (['--export=ALL,A=1'], ['--export=NONE'], ['--export=NONE']),
        # These options exclude each other.
        (['--mem=1G'], ['--mem-per-cpu=2G'], ['--mem-per-cpu=2G']),
        (['--mem-per-cpu=2G', '--mem-per-gpu=1G'], ['--mem=0'], ['--mem=0']),
        (['--gres=gpu:1,nvme:1'], ['--gpus-per-node=2'], ['--gres=nvme:1', '--gpus-per-node=2']),
        (['--gpus-per-node=2'], ['--gres=gpu:1'], ['--gres=gpu:1']),
        (['--gpus-per-node=2'], ['--gres=nvme:1'], ['--gpus-per-node=2', '--gres=nvme:1']),
        (['--exclusive'], ['-s'], ['-s']),
        (['--oversubscribe'], ['--exclusive=user'], ['--exclusive=user']),
        # These are constraints.
        (['-C a'], ['-C', 'b'], ['--constraint=a&b']),
        (['-C a'], ['-t 5 -C b|c'], ['-t 5', '--constraint=a&(b|c)']),
        (['--constraint="a|b"'], ["--const='c'"], ['--constraint=(a|b)&c']),
        (['-C a'], ['-C a'], ['-C a']),
        (['-C a'], ['-C b', '--constraint='], ['-C a']),
        (['-C (a&b)|c'], ['-C d'], ['--constraint=(a&b|c)&d']),
        (['-C a'], ['-C [r1|r2]'], ['--constraint=a&[r1|r2]']),
        # These values are converted.
        ([], ['--mem=4GiB'], ['--mem=4G']),
        ([], ['--mem="4 GiB"'], ['--mem=4G']),
        ([], ['--mem-per-cpu=0.1G', '--tmp=1.5t'], ['--mem-per-cpu=103M', '--tmp=1536G']),
        ([], ['--mem=0Gi'], ['--mem=0M']),
        ([], ['-t 90m'], ['--time=01:30:00']),
        ([], ['--time=2d1s'], ['--time=48:00:01']),
        ([], ['--hold='], ['--hold']),
    ],
)
def test_layers_merge(access, options, want):
    assert script(access=access, job_options=options).lines == want


@pytest.mark.parametrize(
    ('access', 'options', 'code'),
    [
        ([], ['--gres=gpu:None'], 'invalid-value'),
        ([], ['--gres=gpu:1,gpu:a100:1'], 'invalid-value'),
        ([], ['--gpus-per-node=1.5'], 'invalid-value'),
        ([], ['--mem=-1'], 'invalid-value'),
        ([], ['--ntasks=0'], 'invalid-value'),
        ([], ['--exclusive=True'], 'invalid-value'),
        ([], ['-C a&&b'], 'invalid-value'),
        ([], ["--comment=it's"], 'invalid-option'),
        ([], ['--time=5 stray'], 'invalid-option'),
        ([], ['-n 1 hetjob -n 2'], 'invalid-option'),
        (['-C [a|b]'], ['-C [c|d]'], 'cannot-merge'),
        (['-C eth'], ['-N 3', '-C [a*1&b*1]'], 'cannot-merge'),
        (['-L a|b'], ['-L c'], 'cannot-merge'),
    ],
)
def test_what_slurm_would_refuse_or_misread_is_refused(access, options, code):
    outcome = script(access=access, job_options=options)
    assert outcome.codes == [code]
    assert repr(options[-1]) in outcome.error


def test_each_layer_beats_the_one_below():
    layers = [
        ('test', {'time_limit': '1m'}, '--time=0:1:0'),
        ('access', ['-t 2'], '-t 2'),
        ('environment', {'low': {'t': 3}}, '--time=3'),
        ('extra_resources', {'high': {'t': 4}}, '--time=4'),
        ('job_options', ['-t5'], '-t5'),
        ('cli', ['--time=6'], '--time=6'),
    ]
    given = {'templates': {'high': ['--time={t}'], 'low': ['--time={t}']}}
    for name, value, want in layers:
        given[name] = value
        assert script(**given).lines == [want]


def test_a_key_of_the_test_lifts_its_line_above_the_environments_other_lines():
    outcome = script(
        templates={'a': ['--mem={size}'], 'b': ['--mem-per-cpu={size}']},
        environment={'a': {'size': '1G'}, 'b': {'size': '2G'}},
        extra_resources={'a': {'size': '3G'}},
    )
    assert outcome.lines == ['--mem=3G']


def test_command_line_constraint_keeps_only_that_of_access():
    assert script(access=['-C a'], job_options=['-C b'], cli=['-C c']).lines == ['--constraint=a&c']


@pytest.mark.parametrize(
    ('template', 'value', 'want'),
    [
        ('--comment={v}', 'a b', '--comment="a b"'),
        ('--comment={v}', 'a#b', '--comment="a#b"'),
        ('--comment={v}', "it's", '--comment="it\'s"'),
        ('--comment={v}', 'a\\b', '--comment="a\\\\b"'),
        ('--comment={v}', "'a b'", "--comment='a b'"),
        ('--comment={v}', '$(id);x', '--comment=$(id);x'),
        ('--comment="x {v}"', 'a"b', '--comment="x a\\"b"'),
        ("--comment='x {v}'", "a'b", "--comment='x a'\"'\"'b'"),
        ('--comment {v}', 'hetjob', '--comment "hetjob"'),
    ],
)
def test_a_value_is_quoted_as_sbatch_reads_quotes(template, value, want):
    assert script(templates={'r': [template]}, environment={'r': {'v': value}}).lines == [want]


def test_access_on_the_submit_line_is_the_top_layer_and_carries_the_merged_value():
    outcome = script(
        access=['-C a|b', '--gres=gpu:1', '--mem=1G', '-p x'],
        access_in_submit=True,
        job_options=['-C c', '--gres=nvme:1,gpu:4', '--mem-per-cpu=1G', '-p y'],
    )
    # It stays as typed, with nothing of access.
    assert outcome.lines == ['-C c', '--gres=nvme:1,gpu:4']
    assert outcome.arguments == [
        "--constraint='c&(a|b)'",
        '--gres=nvme:1,gpu:1',
        '--mem=1G',
        '-p x',
    ]


def test_components_merge_apart_but_share_one_kind_of_memory():
    outcome = script(
        access=['-C a', '--mem=1G'], job_options=['-C b', 'hetjob', '-C c', '--mem-per-cpu=2G']
    )
    assert outcome.lines == ['--constraint=a&b', 'hetjob', '-C c', '--mem-per-cpu=2G']
    assert outcome.codes == ['dropped-request']


def test_a_submit_argument_that_components_must_merge_moves_into_them():
    outcome = script(
        access=['--gres=gpu:1'], access_in_submit=True, job_options=['hetjob', '--gres=nvme:1']
    )
    assert outcome.lines == ['--gres=gpu:1', 'hetjob', '--gres=nvme:1,gpu:1']
    assert outcome.arguments == []


def test_an_array_from_a_template_names_its_output_files():
    outcome = script(templates={'r': ['--array={n}']}, environment={'r': {'n': '0-3'}})
    assert '#SBATCH --output=rfm_job.out_%a' in outcome.header


@pytest.mark.parametrize(
    ('case', 'warns'),
    [
        ({'access': ['--gres=gpu:1'], 'job_options': ['--gres=nvme:1']}, True),
        ({'access': ['--gres=gpu:1'], 'job_options': ['--gpus-per-node=2']}, True),
        ({'job_options': ['-C a', '-C b']}, True),
        ({'access': ['-C a'], 'job_options': ['-C b'], 'cli': ['-C c']}, True),
        ({'templates': {'r': ['-A {x}']}, 'environment': {'r': {'x': 'a#b'}}}, True),
        ({'access': ['-p main'], 'job_options': ['-p small']}, False),
        ({'access': ['--gres=gpu:1'], 'job_options': ['--gres=gpu:2']}, False),
        ({'access': ['-C a'], 'job_options': ['-C b']}, False),
        # Slurm refuses what ReFrame alone writes for these.
        ({'access': ['--mem=1G'], 'job_options': ['--mem-per-cpu=1G']}, False),
        ({'job_options': ['--mem=1.5G']}, False),
    ],
)
def test_warns_only_where_a_job_that_stock_ran_gets_something_else(case, warns):
    assert script(**case).codes == ['changed-from-stock'] * warns


def test_an_empty_value_warns():
    outcome = script(templates={'r': ['--account={x}']}, environment={'r': {'x': ''}})
    assert outcome.codes == ['empty-value']


@pytest.mark.parametrize(
    ('test', 'options', 'want'),
    [
        ({'num_tasks': 6, 'num_tasks_per_node': 4}, [], '--nodes=2'),
        ({'num_tasks': 1, 'num_tasks_per_node': 4}, [], '--nodes=1'),
        ({'num_tasks': 6, 'num_tasks_per_node': 4}, ['--ntasks-per-node=6'], '--nodes=1'),
    ],
)
def test_reframes_count_of_nodes_is_rounded_up_only_where_it_is_too_small(test, options, want):
    outcome = script(test=test, job_options=options, sched_options={'use_nodes_option': True})
    assert (want in outcome.lines, outcome.warnings) == (True, [])


@pytest.mark.parametrize(
    'case',
    [
        {'access': ['-p  main -A "a b"  # note', '--mem=10gb'], 'job_options': ['-t', '1-2']},
        {'job_options': ['#DW a', '--uenv x', '#BB b', '-Hvv', '-C (a|b)&c']},
        {'access': ['-C a'], 'access_in_submit': True, 'test': {'use_multithreading': False}},
        {'test': {'num_tasks': None, 'exclusive_access': True, 'time_limit': '1d'}},
        {'job_options': ['-n 2', 'hetjob', '-n 3'], 'test': {'num_tasks': None}},
    ],
)
def test_with_no_collision_the_header_is_stocks(case):
    ours, stock = script(**case), script(stock=True, **case)
    assert ours.header
    assert (ours.header, ours.arguments, ours.warnings) == (stock.header, stock.arguments, [])
