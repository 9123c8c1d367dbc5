"""max() and min() put a floor or a ceiling on an amount."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.inprocess import script

NODE = {'cpus': 32, 'memory': '64Gi', 'gpus': 4}
SLOTS = {'mpi': ['-pe mpi {slots}']}


def sized(resources=None, rule=(), **given):
    policy = {'rules': [{'node': NODE, 'portable': True, **dict(rule)}]}
    return script(resources, policy=policy, **given)


@pytest.mark.parametrize(
    ('size', 'cpus', 'wanted'),
    [
        ('max(proportional, 5Gi)', 1, '5G'),
        ('max(proportional, 5Gi)', 8, '16G'),
        ('MAX( Proportional ,5gi )', 8, '16G'),
        ('max(proportional,\xa05Gi)', 1, '5G'),
        ('min(all, 100Gi)', 1, '64G'),
        ('min(50%, 1Ti, 40Gi)', 1, '32G'),
        ('min(max(proportional, 5Gi), 25%)', 32, '16G'),
        ('max(1Gi, 2Gi)', 1, '2G'),
    ],
)
def test_a_bound_value_of_memory(size, cpus, wanted):
    outcome = sized({'memory': {'size': size}}, test={'num_cpus_per_task': cpus})
    assert (outcome.lines[-1], outcome.warnings) == (f'--mem={wanted}', [])


@pytest.mark.parametrize(
    ('option', 'wanted'),
    [
        ('--mem=max(10%, 8G)', '--mem=8G'),
        ('--mem max(25%, 8G)', '--mem=16G'),
        ('--gres=gpu:min(all, 2),nvme:1', '--gres=gpu:2,nvme:1'),
        ('--gpus-per-node=a100:max(25%, 2)', '--gpus-per-node=a100:2'),
        ('--cpus-per-task=min(50%, 12)', '--cpus-per-task=12'),
    ],
)
@pytest.mark.parametrize('layer', ['access', 'job_options', 'cli', 'rule'])
def test_an_option_of_slurm_in_any_layer(layer, option, wanted):
    outcome = sized(**{layer: {'options': [option]} if layer == 'rule' else [option]})
    assert (outcome.lines, outcome.warnings) == ([wanted], [])


@pytest.mark.parametrize('gpu_type', [{}, {'type': 'a100'}])
@pytest.mark.parametrize('scheduler', ['slurm', 'pbs'])
def test_every_portable_amount_gives_the_header_of_its_result(scheduler, gpu_type):
    def lines(gpus, size, most):
        memory = {'size': size, 'max': most}
        bound = {'gpu': {'num_gpus_per_node': gpus, **gpu_type}, 'memory': memory}
        outcome = sized(bound, {'memory_oversubscription': True}, scheduler=scheduler)
        return outcome.lines, outcome.resolution.memory

    assert lines('min(all, 3)', 'max(10%, 8Gi)', 'min(all, 9Gi)') == lines(3, '8Gi', '9Gi')


def test_the_resources_of_a_pbs_chunk():
    outcome = sized(scheduler='pbs', job_options=['mem=max(10%, 8gb)', 'ngpus=min(all, 3)'])
    assert outcome.lines == ['-l select=1:mpiprocs=1:ncpus=1:mem=8gb:ngpus=3']


@pytest.mark.parametrize(
    ('slots', 'wanted'),
    [('max(41, {job.cpus})', 41), ('min(41, {job.cpus})', 16), ('max(2, min({job.tasks}, 9))', 9)],
)
def test_numbers_and_job_values_in_any_bound_value(slots, wanted):
    resources = {'mpi': {'slots': slots}}
    outcome = script(resources, {'num_tasks': 16}, scheduler='sge', templates=SLOTS)
    assert f'#$ -pe mpi {wanted}' in outcome.header


def test_explain_shows_each_argument():
    outcome = sized({'memory': {'size': 'max(proportional, 5Gi)'}})
    told = ' '.join(text for found in outcome.resolution.directives for text in found.adjustments)
    assert told.startswith("by max(proportional, 5Gi); 2 GiB is 1 of 32 CPUs' share")


@pytest.mark.parametrize(
    ('size', 'words'),
    [
        ('max(proportional, 5Xi)', '5Xi'),
        ('max(proportinal, 5Gi)', 'proportinal'),
        ('max(200%, 5Gi)', '200%'),
        ('max(proportional)', 'lacks an argument'),
        ('max(all,, 5Gi)', 'lacks an argument'),
        ('max(all, 5Gi', 'is not closed'),
        ('max(all, 5Gi) * 2', 'goes on after'),
        ('max(all, sum(1Gi, 2Gi))', 'a ( of its own'),
        ('max(1Gi, ' * 11 + 'all' + ')' * 11, 'nested over 10'),
    ],
)
def test_a_bad_argument_is_named_with_its_place(size, words):
    outcome = sized({'memory': {'size': size}})
    assert outcome.codes == ['invalid-value']
    assert words in outcome.error and 'extra_resources memory.size' in outcome.error
    with pytest.raises(Exception, match=r'rules\[0\]\.defaults\.memory\.size'):
        sized(rule={'defaults': {'memory': {'size': size}}})


def test_a_bad_argument_beside_a_job_value():
    outcome = script({'mpi': {'slots': 'max(fourty, {job.cpus})'}}, templates=SLOTS)
    assert outcome.codes == ['invalid-value']
    assert 'fourty' in outcome.error and 'mpi.slots' in outcome.error


@pytest.mark.parametrize(
    'text', ['max(a,b)', 'max(1,2)x', 'up-to-max(1,2)', 'max(all,5Gi)', 'min(', 'max()']
)
def test_elsewhere_it_stays_text(text):
    given = {
        'templates': {'note': ['--wckey="{text}"']},
        'job_options': [f'--comment="{text}"', f'--export=ALL,F="{text}"', '--job-name=max(1,2)'],
    }
    ours = script({'note': {'text': text}}, **given)
    stock = script({'note': {'text': text}}, stock=True, **given)
    assert set(ours.lines) == set(stock.lines) and not ours.warnings


@given(st.lists(st.integers(1, 64), min_size=2, max_size=4), st.sampled_from([max, min]))
def test_it_gives_the_largest_or_the_smallest(sizes, choose):
    size = f'{choose.__name__}({", ".join(f"{x}Gi" for x in sizes)}, 25%)'
    assert sized({'memory': {'size': size}}).lines == [f'--mem={choose(*sizes, 16)}G']
