"""Selectors, defaults, aliases, portable resources and levels."""

import pytest
from support.inprocess import script

MEMORY = {'memory': ['--mem={size}']}
ONE = '-l select=1:mpiprocs=1:ncpus=1'
TWO_NODES = {'num_tasks': 4, 'num_tasks_per_node': 2}


def under(*rules, **case):
    return script(policy={'rules': list(rules)}, **case)


@pytest.mark.parametrize(
    ('selectors', 'applies'),
    [
        ({'partitions': ['site:p*']}, True),
        ({'partitions': 'site'}, True),
        ({'partitions': ['part']}, False),
        ({'environs': ['other', 'e?v']}, True),
        ({'tags': ['a', 'nightly']}, True),
        ({'tags': ['a']}, False),
        ({'tags': ['nightly'], 'environs': ['other']}, False),
        ({'phase': 'run'}, True),
        ({'phase': 'build'}, False),
    ],
)
def test_selectors(selectors, applies):
    rule = {**selectors, 'defaults': {'memory': {'size': '1Gi'}}}
    assert under(rule, templates=MEMORY, test={'tags': {'nightly'}}).lines == ['--mem=1G'] * applies


@pytest.mark.parametrize(
    ('defaults', 'bound', 'want'),
    [
        ([{'a': 1, 'b': 2}], None, ['--x=1', '--y=2']),
        ([{'a': 1}], None, []),
        ([{'a': 1}], {'b': 3}, ['--x=1', '--y=3']),
        ([{'a': 1, 'b': 2}, {'b': 3}], None, ['--x=1', '--y=3']),
        ([{'a': 1, 'b': 2}, {'b': None}], None, []),
        ([{'a': 1, 'b': 2}], {'a': None}, ['--y=2']),
        ([{'a': 1, 'b': 2}], {}, []),
    ],
)
def test_a_default_switches_a_resource_on_or_only_fills_gaps(defaults, bound, want):
    outcome = under(
        *({'defaults': {'r': values, 'absent': {'k': 1}}} for values in defaults),
        templates={'r': ['--x={a}', '--y={b}']},
        extra_resources={} if bound is None else {'r': bound},
    )
    assert (outcome.lines, outcome.warnings) == (want, [])


def test_a_default_is_the_lowest_layer_and_merges_without_a_warning():
    outcome = under(
        {'defaults': {'wall': {'t': '1h'}, 'scratch': {'n': 1}}},
        templates={'wall': ['--time={t}'], 'scratch': ['--gres=nvme:{n}']},
        access=['--gres=gpu:1'],
        test={'time_limit': '5m'},
    )
    assert (outcome.lines, outcome.warnings) == (['--time=0:5:0', '--gres=nvme:1,gpu:1'], [])


@pytest.mark.parametrize('layer', ['access', 'job_options'])
def test_defaults_go_to_the_first_component(layer):
    rule = {'defaults': {'memory': {'size': '1Gi'}}}
    assert under(rule, templates=MEMORY, **{layer: ['hetjob']}).lines == ['--mem=1G', 'hetjob']


@pytest.mark.parametrize(('scheduler', 'line'), [('slurm', '-t {t}'), ('pbs', '-l walltime={t}')])
def test_a_bare_default_time_is_ambiguous(scheduler, line):
    outcome = under({'defaults': {'w': {'t': 90}}}, scheduler=scheduler, templates={'w': [line]})
    assert 'ambiguous' in outcome.error


@pytest.mark.parametrize(
    ('templates', 'bound', 'want'),
    [
        ({'ram': ['--mem={amount}']}, {'memory': {'size': '4G'}}, ['--mem=4G']),
        ({'ram': ['--mem={amount}']}, {}, ['--mem=1G']),
        ({'ram': ['--mem={amount}']}, {'memory': {}}, []),
        ({'ram': ['--mem={amount}']}, {'ram': {'amount': '2G'}}, ['--mem=2G']),
        (MEMORY, {'memory': {'size': '4G'}}, ['--mem=4G']),
    ],
)
def test_an_alias_applies_where_the_partition_has_its_target(templates, bound, want):
    rule = {'aliases': {'memory.size': 'ram.amount'}, 'defaults': {'memory': {'size': '1G'}}}
    outcome = under(rule, templates=templates, extra_resources=bound)
    assert (outcome.lines, outcome.warnings) == (want, [])


@pytest.mark.parametrize(
    ('scheduler', 'want'),
    [
        ('slurm', ['--ntasks=4', '--ntasks-per-node=2', '--mem=1536M', '--gres=gpu:2']),
        ('pbs', ['-l select=2:mpiprocs=2:ncpus=2:mem=1536mb:ngpus=2']),
        ('torque', ['-l nodes=2:ppn=2:gpus=2', '-l mem=3gb']),
        ('local', []),
    ],
)
@pytest.mark.parametrize('gpus', ['attribute', 'binding'])
def test_one_test_asks_on_every_scheduler(scheduler, want, gpus):
    asked = {'num_gpus_per_node': 2}
    outcome = under(
        {'portable': True},
        scheduler=scheduler,
        extra_resources={
            'memory': {'size': '1.5Gi'},
            **({'gpu': asked} if gpus == 'binding' else {}),
        },
        test={**TWO_NODES, **(asked if gpus == 'attribute' else {})},
    )
    assert (outcome.lines, outcome.warnings) == (want, [])


def test_the_tests_gpu_count_keeps_a_default_type():
    rule = {'portable': True, 'defaults': {'gpu': {'type': 'a100'}}}
    assert under(rule).lines == []
    assert under(rule, test={'num_gpus_per_node': 2}).lines == ['--gres=gpu:a100:2']
    assert under(rule, test={'num_gpus_per_node': 2}, scheduler='pbs').codes == ['dropped-request']


def test_portable_yields_to_the_partitions_template_and_selects_no_other_tests():
    asked = {'memory': {'size': '1G'}}
    own = {'memory': ['--mem-per-cpu={size}']}
    assert under({'portable': True}, templates=own, environment=asked).lines == ['--mem-per-cpu=1G']
    assert under({'portable': True}, environment=asked).test.current_partition.resources == {}
    assert under({'portable': True}, environment=asked, scheduler='sge').codes == [
        'unknown-resource'
    ]


@pytest.mark.parametrize(
    ('rule', 'case', 'refused'),
    [
        ({'portable': True}, {'environment': {'memory': {'size': '1G'}}}, True),
        ({'portable': True}, {'environment': {'gpu': {'num_gpus_per_node': 1}}}, True),
        (
            {'portable': True},
            {'environment': {'memory': {'size': '1G'}}, 'scheduler': 'torque'},
            True,
        ),
        ({'defaults': {'m': {'s': '1G'}}}, {'templates': {'m': ['-l mem={s}']}}, True),
        (
            {'defaults': {'m': {'s': '1G'}}},
            {'templates': {'m': ['mem={s}']}, 'access': ['mem=2gb']},
            False,
        ),
        ({'defaults': {'m': {'s': 'a100'}}}, {'templates': {'m': ['model={s}']}}, False),
        ({}, {'templates': {'m': ['mem={s}']}, 'environment': {'m': {'s': '1G'}}}, False),
    ],
)
def test_a_per_node_amount_is_not_multiplied_by_one_chunk_per_task(rule, case, refused):
    outcome = under(rule, **{'scheduler': 'pbs', 'test': {'num_tasks': 4}, **case})
    assert outcome.codes == ['multiplied-request'] * refused
    assert ('Set num_tasks_per_node' in outcome.error) == refused


def test_levels_by_code_and_by_subject():
    levels = {'unknown-resource': 'error', 'unknown-resource:qos': 'ignore'}
    outcome = script(policy={'diagnostics': levels}, environment={'qos': {'a': 1}})
    assert (outcome.error, outcome.warnings) == ('', [])
    other = script(policy={'diagnostics': levels}, environment={'x': {'a': 1}})
    assert 'unknown-resource' in other.error


def test_a_lowered_error_lets_the_job_through_as_typed():
    policy = {'diagnostics': {'invalid-value': 'warning'}, 'rules': [{'limits': {'time': '1h'}}]}
    outcome = script(policy=policy, job_options=['--time=soon'])
    assert (outcome.lines, outcome.codes) == (['--time=soon'], ['invalid-value'])


UENV = {'rules': [{'resources': {'uenv': ['--uenv={image}']}}]}


def test_a_rules_template_serves_the_partitions_that_have_none():
    bound = {'uenv': {'image': 'gnu'}}
    assert script(bound, policy=UENV).lines == ['--uenv=gnu']
    own = script(bound, policy=UENV, templates={'uenv': ['--container={image}']})
    assert own.lines == ['--container=gnu']
    assert script(policy=UENV).lines == []


@pytest.mark.parametrize(
    ('portable', 'lines'),
    [
        (['memory'], ['--mem=1G']),
        (['gpu', 'time'], ['--gres=gpu:1', '--time=00:05:00']),
        (True, ['--gres=gpu:1', '--mem=1G', '--time=00:05:00']),
    ],
)
def test_only_the_named_resources_are_portable(portable, lines):
    bound = {'memory': {'size': '1Gi'}, 'time': {'limit': '5m'}}
    outcome = script(bound, {'num_gpus_per_node': 1}, policy={'rules': [{'portable': portable}]})
    assert sorted(outcome.lines) == lines


@pytest.mark.parametrize(
    ('named', 'reached'),
    [
        ('slurm', {'slurm', 'squeue'}),
        ('squeue', {'squeue'}),
        ('pbs', {'pbs'}),
        ('sge', {'sge'}),
        ('torque', {'torque'}),
    ],
)
def test_a_rule_is_for_the_schedulers_that_it_names(named, reached):
    policy = {'rules': [{'schedulers': [named], 'options': ['-A tests']}]}
    every = ('slurm', 'squeue', 'pbs', 'sge', 'torque')
    headers = {name: script(policy=policy, scheduler=name).header for name in every}
    assert {name for name, header in headers.items() if '-A tests' in str(header)} == reached


@pytest.mark.parametrize('selector', [{'tests': 'Probe'}, {'features': 'gpu'}])
def test_a_pool_takes_every_selector_of_a_rule(selector):
    pools = [
        {'name': 'other', 'tests': 'Other', 'weight': 1},
        {'name': 'own', 'weight': 1, **selector},
    ]
    policy = {'quotas': {'capacity': {'jobs': 2}, 'pools': pools}}
    assert script(policy=policy, features=['gpu']).resolution.charge.share.name == 'own'


def test_slurms_option_in_a_script_for_sge_gets_a_finding():
    policy = {'rules': [{'options': ['--cpus-per-task=4']}]}
    outcome = script(policy=policy, scheduler='sge')
    assert outcome.codes == ['foreign-option'] and 'schedulers' in str(outcome)
