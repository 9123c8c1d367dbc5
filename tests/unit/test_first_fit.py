"""Each job gets the first of a rule's alternatives under which the cluster can run it."""

import pytest
from support.clusters import judged
from support.inprocess import script

QOS = {'first_fit': ['--qos=tight', '--qos=normal']}
PARTITIONS = {'first_fit': ['--partition=small', '--partition=main']}
QUEUES = {'first_fit': ['-q limited', '-q workq']}


def chosen(outcome, *names):
    assert not outcome.warnings
    return [line for line in outcome.lines if line.startswith(names or ('--qos', '--part', '-q'))]


@pytest.mark.parametrize(
    ('kind', 'rule', 'options', 'wanted'),
    [
        ('slurm', QOS, '-c4;--time=10', '--qos=tight'),
        ('slurm', QOS, '', '--qos=tight'),
        ('slurm', QOS, '-c5;--time=10', '--qos=normal'),
        ('slurm', QOS, '--time=11', '--qos=normal'),
        ('slurm', QOS, '--mem=5G', '--qos=normal'),
        ('slurm', {'first_fit': ['--qos=notmine', '--qos=gone', '--qos=long']}, '', '--qos=long'),
        ('slurm', PARTITIONS, '--time=30', '--partition=small'),
        ('slurm', PARTITIONS, '-N2;-n2', '--partition=main'),
        ('slurm', PARTITIONS, '-C amd', '--partition=main'),
        ('slurm', PARTITIONS, '--mem=50%', '--partition=main'),
        ('pbs', QUEUES, '-l walltime=1:00:00', '-q limited'),
        ('pbs', QUEUES, '-l walltime=1:00:01', '-q workq'),
        ('pbs', QUEUES, 'ngpus=3', '-q workq'),
    ],
)
def test_a_job_gets_the_first_that_can_run_it(kind, rule, options, wanted):
    assert chosen(judged(kind, options, rule=rule)) == [wanted]


def test_an_alternative_may_have_several_options():
    rule = {'first_fit': ['-p small --qos=tight', '-p small --qos=normal', '-p main']}
    assert chosen(judged('slurm', '-c8', rule=rule), '-p', '--qos') == ['-p small --qos=normal']


@pytest.mark.parametrize(
    'given',
    [{'access': ['--qos=long']}, {'job_options': ['-q long']}, {'cli': ['--qos=long']}],
)
def test_nothing_is_chosen_if_a_higher_layer_sets_the_option(given):
    rule = {'first_fit': ['--qos=tight --nice=5', '--qos=normal --nice=1']}
    options = ';'.join(given.pop('job_options', ()))
    (line,) = judged('slurm', options, rule=rule, **given).lines
    assert line.endswith('long')


def test_it_joins_the_rules_options_and_says_why_it_chose():
    outcome = judged('slurm', '--time=11', rule={**QOS, 'options': ['--nice=5']})
    assert {'--nice=5', '--qos=normal'} <= set(outcome.lines)
    (told,) = outcome.resolution.calculations
    assert "'--qos=normal' is the first" in told and "With '--qos=tight'" in told


def test_if_none_fits_each_gives_its_reason():
    rule = {'first_fit': ['--qos=tight', '--partition=small']}
    outcome = judged('slurm', '--time=31', rule=rule)
    assert outcome.codes == ['cannot-run']
    assert all(x in outcome.error for x in ('--qos=tight', '10m', '--partition=small', '30m'))


def test_it_needs_the_cluster():
    outcome = script(policy={'rules': [QOS]})
    assert outcome.codes == ['unknown-amount'] and 'cluster: live' in outcome.error


@pytest.mark.parametrize(
    ('layout', 'wanted'),
    [({'cores': 4}, '--qos=tight'), ({'task_per': 'core'}, '--qos=normal')],
)
def test_a_layout_is_not_shrunk_to_fit_a_cheap_alternative(layout, wanted):
    outcome = judged('slurm', rule=QOS, extra_resources={'layout': layout})
    assert chosen(outcome) == [wanted]
    assert outcome.test.num_tasks * outcome.test.num_cpus_per_task == layout.get('cores', 32)


def test_a_retry_that_has_grown_takes_the_next():
    rule = {**QOS, 'grow_on_retry': {'time': 2}}
    assert chosen(judged('slurm', '--time=8', rule=rule)) == ['--qos=tight']
    assert '--qos=normal' in judged('slurm', '--time=8', rule=rule, kills=['time']).lines
