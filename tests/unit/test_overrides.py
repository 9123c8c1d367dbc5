"""Test a rule's options and overrides, a portable time, and the resource values of -J."""

import pytest
from support.inprocess import script

from reframe_envres.model.selectors import Scope, Selector
from reframe_envres.model.selectors import TestName as Name
from reframe_envres.policy.loading import load_policy

MEMORY = {'memory': ['--mem={size}']}
GIB = 1024**3
ONE = '-l select=1:mpiprocs=1:ncpus=1'
SMALLER = {'memory': {'size': '2Gi'}, 'time': {'limit': '20m'}}


def ruled(*rules, **given):
    return script(policy={'rules': list(rules)}, **given)


def by_policy(**given):
    return ruled({'overrides': SMALLER}, **given)


def by_option(**given):
    return script(cli=['--memory.size=2Gi', '--time.limit=20m'], **given)


@pytest.mark.parametrize('resize', [by_policy, by_option])
@pytest.mark.parametrize(
    'given',
    [
        {},
        {'test': {'time_limit': '2h'}, 'job_options': ['--mem-per-cpu=8G', '--time-min=30']},
        {'access': ['--mem=9G', '-t', '5']},
        {'access': ['--mem-per-cpu=9G', '--time=5'], 'access_in_submit': True},
        {'templates': {'memory': ['--mem={size}']}, 'extra_resources': {'memory': {'size': '9G'}}},
        {'templates': {'memory': ['--mem={size}M']}, 'extra_resources': {'memory': {'size': 9}}},
        {'templates': {'memory': ['--mem={mib}']}, 'extra_resources': {'memory': {'mib': 9}}},
        {'templates': {'memory': ['--mem={mib}'], 'time': ['-t {limit}:00']}},
        {'templates': {'memory': ['--mem={size} --tmp={tmp}']}},
        {'extra_resources': {'memory': {'size': '9G'}}},
    ],
)
def test_on_slurm_it_beats_every_spelling(resize, given):
    outcome = resize(**given)
    assert sorted(outcome.lines) == ['--mem=2G', '--time=00:20:00']
    assert (outcome.arguments, outcome.warnings) == ([], [])


@pytest.mark.parametrize('resize', [by_policy, by_option])
@pytest.mark.parametrize(
    'given',
    [
        {'test': {'time_limit': '2h'}, 'job_options': ['-l mem=8gb']},
        {'job_options': ['mem=8gb', '-l min_walltime=1:00:00,max_walltime=2:00:00']},
        {'access': ['-l select=1:mem=8gb', '-l walltime=60']},
        {'access': ['-l mem=8gb', '-l walltime=60'], 'access_in_submit': True},
    ],
)
def test_on_pbs_it_beats_every_spelling(resize, given):
    outcome = resize(scheduler='pbs', **given)
    assert sorted(outcome.lines) == [f'{ONE}:mem=2gb', '-l walltime=00:20:00']
    assert (outcome.arguments, outcome.warnings) == ([], [])


def test_on_torque_it_beats_memory_per_process():
    outcome = by_policy(scheduler='torque', job_options=['-l pmem=8gb'])
    assert outcome.lines == ['-l nodes=1:ppn=1', '-l mem=2gb', '-l walltime=00:20:00']


@pytest.mark.parametrize('resize', [by_policy, by_option])
def test_on_local_it_sets_the_watchdog_and_the_time(resize):
    outcome = resize(scheduler='local', test={'time_limit': '2h'})
    assert outcome.test.job.time_limit == 1200
    # With no policy nothing is ever killed, and the user who typed -J is told so.
    want = (2 * GIB, []) if resize is by_policy else (None, ['unenforced-limit'])
    assert (outcome.resolution.memory.hard, outcome.codes) == want
    layer = 'policy overrides' if resize is by_policy else '-J'
    assert [told.startswith(layer) for told in outcome.resolution.calculations] == [True, True]


@pytest.mark.parametrize('resize', [by_policy, by_option])
def test_grid_engine_needs_a_template_for_memory_only(resize):
    bare = resize(scheduler='sge')
    assert (bare.header[-1], bare.codes) == ('#$ -l h_rt=0:20:0', ['unknown-resource'])
    own = resize(scheduler='sge', templates={'memory': ['-l m={size}']}, job_options=['-l m=9G'])
    assert (own.header[4:], own.warnings) == (['#$ -l m=2G', '#$ -l h_rt=0:20:0'], [])


def test_it_keeps_a_resources_other_keys_and_lines():
    outcome = ruled(
        {'overrides': {'gpu': {'count': 2}, 'memory': {'size': '2Gi'}}},
        templates={
            'gpu': ['--gres=gpu:{type}:{count}'],
            'memory': ['--mem={size}M', '--exclusive'],
        },
        extra_resources={'gpu': {'type': 'a100', 'count': 1}, 'memory': {'size': 9}},
    )
    assert sorted(outcome.lines) == ['--exclusive', '--gres=gpu:a100:2', '--mem=2G']
    assert not outcome.warnings


def test_an_alias_takes_it_to_the_sites_template():
    rule = {'aliases': {'memory.size': 'ram.each'}, 'overrides': {'memory': {'size': '2Gi'}}}
    assert ruled(rule, templates={'ram': ['--mem={each}', '--qos=x']}).lines == [
        '--mem=2G',
        '--qos=x',
    ]


@pytest.mark.parametrize(
    ('cli', 'line'),
    [
        (['--mem=3G'], '--mem=3G'),
        (['--memory.size=4G', '--mem=3G'], '--mem=3G'),
        (['--mem=3G', '--memory.size=4G'], '--mem=4G'),
        (['--memory.size=3G', '--Probe.memory.size=4G'], '--mem=4G'),
        (['--Other.memory.size=4G'], '--mem=2G'),
        (['--memory.per_cpu=1G'], '--mem-per-cpu=1G'),
    ],
)
def test_the_command_line_is_above_overrides_and_its_last_word_wins(cli, line):
    outcome = ruled({'overrides': {'memory': {'size': '2G'}}}, cli=cli)
    assert (outcome.lines, outcome.warnings) == ([line], [])


def test_the_command_line_can_unset_a_binding():
    case = {'templates': {'qos': ['--qos={name}']}, 'extra_resources': {'qos': {'name': 'a'}}}
    assert script(cli=['--qos.name=@none'], **case).lines == []


def test_a_binding_that_goes_nowhere_is_told_and_never_reaches_the_scheduler():
    outcome = script(cli=['--gpus.count=2', '--comment=a.b=c'], templates={'gpu': ['-G {count}']})
    assert (outcome.lines, outcome.codes) == (['--comment=a.b=c'], ['unknown-resource'])
    assert "Did you mean 'gpu'?" in outcome.warnings[0]


@pytest.mark.parametrize(('phase', 'run', 'build'), [(None, 1, 0), ('run', 1, 0), ('build', 0, 1)])
def test_it_is_for_run_jobs_unless_its_rule_says_build(phase, run, build):
    rule = {'overrides': {'memory': {'size': '2G'}}} | ({'phase': phase} if phase else {})
    assert ruled(rule).lines.count('--mem=2G') == run
    assert ruled(rule, build=True).lines.count('--mem=2G') == build


def test_a_build_gets_no_binding_of_the_command_line():
    assert by_option(build=True).lines == []


def test_limits_hold_and_the_message_names_the_rule():
    outcome = ruled({'limits': {'time': '10m'}}, {'overrides': SMALLER})
    assert outcome.codes == ['over-limit']
    assert "policy overrides time.limit='20m' in inprocess.py, rule 2" in outcome.error


@pytest.mark.parametrize('scheduler', ['slurm', 'local'])
def test_a_tests_max_rises_with_an_override_and_an_override_sets_it(scheduler):
    rule = {'portable': True, 'memory_oversubscription': True}
    bound = {'memory': {'size': '512M', 'max': '1G'}}
    raised = ruled({**rule, 'overrides': SMALLER}, scheduler=scheduler, extra_resources=bound)
    assert raised.resolution.memory.hard == 2 * GIB
    alone = {'memory_oversubscription': True, 'overrides': {'memory': {'max': '3G'}}}
    outcome = ruled(alone, scheduler=scheduler)
    assert (outcome.resolution.memory.hard, outcome.warnings) == (3 * GIB, [])


def test_options_add_up_and_are_the_lowest_layer():
    outcome = ruled(
        {'options': ['--qos=a', '--time=5', '-C', 'ib']},
        {'options': ['--qos=b', '--account=x', '--mem=1G']},
        access=['--account=y', '-C intel'],
        test={'time_limit': '1h'},
        job_options=['--mem-per-cpu=1G'],
    )
    wanted = ['--account=y', '--constraint=ib&intel', '--mem-per-cpu=1G', '--qos=b', '--time=1:0:0']
    assert (sorted(outcome.lines), outcome.warnings) == (wanted, [])


def test_on_pbs_an_option_is_per_chunk_as_in_access():
    outcome = ruled({'options': ['mem=1gb', '-q a']}, scheduler='pbs', test={'num_tasks': 2})
    assert outcome.lines == ['-l select=2:mpiprocs=1:ncpus=1:mem=1gb', '-q a']


@pytest.mark.parametrize(
    ('scheduler', 'line'),
    [
        ('slurm', '#SBATCH --time=00:15:00'),
        ('pbs', '#PBS -l walltime=00:15:00'),
        ('torque', '#PBS -l walltime=00:15:00'),
        ('sge', '#$ -l h_rt=0:15:0'),
    ],
)
def test_a_portable_time_is_a_default_for_tests_that_state_none(scheduler, line):
    rule = {'portable': True, 'defaults': {'time': {'limit': '15m'}}}
    assert line in ruled(rule, scheduler=scheduler).header
    stated = ruled(rule, scheduler=scheduler, test={'time_limit': '1h'})
    assert line not in stated.header
    assert stated.resolution.allocation.time == 3600


def test_another_sites_binding_of_time_still_only_warns():
    outcome = ruled({'portable': True}, extra_resources={'time': {'minutes': 5}})
    assert (outcome.lines, outcome.codes) == ([], ['unknown-resource'])


@pytest.mark.parametrize(('features', 'lines'), [(['gpu', 'x'], ['--qos=g']), (['cpu'], [])])
def test_features_select_partitions(features, lines):
    rule = {'features': ['gpu', 'fpga'], 'options': ['--qos=g']}
    assert ruled(rule, features=features).lines == lines


NAMES = ['T', 'T %x=a[0]', 'T %x=a0', 'T %x=b*', 'T %x=bc', 'T %x=it\'s "a b"', 'Two']


@pytest.mark.parametrize(
    ('tests', 'matched'),
    [
        ('T', NAMES[:-1]),
        ('*wo', ['Two']),
        ('T %x=b*', ['T %x=b*', 'T %x=bc']),
        ('T %x=b[*]', ['T %x=b*']),
        ('T %x=a[0]', ['T %x=a[0]', 'T %x=a0']),
        ('t', []),
        *(({'exact': name}, [name]) for name in NAMES),
        (['Two', {'exact': 'T'}], ['T', 'Two']),
    ],
)
def test_tests_are_selected_by_class_glob_or_exact_name(tests, matched):
    policy = load_policy({'rules': [{'tests': tests, 'portable': True}]})
    scopes = {name: Scope('s:p', 'e', test=Name(name.split()[0], (name,))) for name in NAMES}
    assert [name for name in NAMES if policy.settings_for(scopes[name]).portable] == matched
    assert [
        name for name in NAMES if Selector.of({'tests': tests}).matches(scopes[name])
    ] == matched
    assert not policy.settings_for(Scope('s:p', 'e')).portable


@pytest.mark.parametrize(
    ('bound', 'options', 'want'),
    [
        ('1G', ['hetjob', '-n1'], ['--mem=2G', 'hetjob', '-n1']),
        (None, ['hetjob', '-n1'], ['--mem=2G', 'hetjob', '-n1']),
        (None, ['hetjob', '--mem=9G', 'hetjob', '-n1'], ['hetjob', '--mem=2G', 'hetjob', '-n1']),
        ('1G', ['hetjob', '--mem-per-cpu=9G'], ['--mem=2G', 'hetjob', '--mem=2G']),
    ],
)
@pytest.mark.parametrize(
    'resize',
    [
        {'policy': {'rules': [{'overrides': {'memory': {'size': '2G'}}}]}},
        {'cli': ['--memory.size=2G']},
    ],
)
def test_an_override_reaches_the_components_that_asked(bound, options, want, resize):
    resources = {'memory': {'size': bound}} if bound else {}
    outcome = script(templates=MEMORY, extra_resources=resources, job_options=options, **resize)
    assert outcome.lines == want


def test_rules_for_one_test_keep_their_order_among_the_others():
    rules = [{'tests': 'Probe'}, {}, {'tests': 'P*'}, {'tests': {'exact': 'Probe'}}]
    outcome = ruled(*({**rule, 'options': [f'--x={index}']} for index, rule in enumerate(rules)))
    assert outcome.lines == ['--x=0', '--x=1', '--x=2', '--x=3']
