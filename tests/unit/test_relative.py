"""Amounts that are a part of a node, and memory per CPU."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.clusters import GIB, judged
from support.inprocess import script

from reframe_envres.model.resources import CPUS, GPUS

MIB = 1024**2
NODE = {'cpus': 32, 'memory': '64Gi', 'gpus': 4}
ONE = '-l select=1:mpiprocs=1:ncpus=1'


def sized(options='', rule=(), node=NODE, **given):
    policy = {'rules': [{'node': node, 'portable': True, **dict(rule)}]}
    return script(policy=policy, job_options=options.split(';') if options else [], **given)


def shape(tasks, per_node=None, cpus=None, **more):
    return {'num_tasks': tasks, 'num_tasks_per_node': per_node, 'num_cpus_per_task': cpus, **more}


def sums(outcome):
    directives = outcome.resolution.directives
    return [told for found in directives for told in found.adjustments]


@pytest.mark.parametrize(
    ('options', 'lines'),
    [
        ('--mem=all', '--mem=64G'),
        ('--mem=ALL', '--mem=64G'),
        ('--mem 12.5%', '--mem=8G'),
        ('--mem=33%', '--mem=21626M'),
        ('--mem=0.0001%', '--mem=1M'),
        ('-c4;--mem=Proportional', '-c4;--mem=8G'),
        ('-c64;--mem=proportional', '-c64;--mem=64G'),
        ('--exclusive;--mem=proportional', '--exclusive;--mem=64G'),
        ('--gres=gpu:all', '--gres=gpu:4'),
        ('--gres=nvme:1,gpu:a100:50%', '--gres=nvme:1,gpu:a100:2'),
        ('--gres=gpu:1%', '--gres=gpu:1'),
        ('--gpus-per-node=a100:all', '--gpus-per-node=a100:4'),
        ('-c23;--gpus-per-node=proportional', '-c23;--gpus-per-node=2'),
        ('--mincpus=75%', '--mincpus=24'),
        ('-c 50%;--mem=proportional', '--cpus-per-task=16;--mem=32G'),
        (
            '--gres=gpu:all;--cpus-per-gpu=2;--mem=proportional',
            '--gres=gpu:4;--cpus-per-gpu=2;--mem=16G',
        ),
        (
            '-c8;--mem=proportional;hetjob;-c2;--mem=proportional',
            '-c8;--mem=16G;hetjob;-c2;--mem=4G',
        ),
    ],
)
def test_slurm_options_take_a_part_of_the_node(options, lines):
    outcome = sized(options)
    assert (outcome.lines, outcome.warnings) == (lines.split(';'), [])


@pytest.mark.parametrize(
    ('scheduler', 'test', 'options', 'lines'),
    [
        ('pbs', {}, 'mem=50%;ngpus=all', f'{ONE}:mem=32gb:ngpus=4'),
        ('pbs', {}, '-l mem=all', f'{ONE}:mem=64gb'),
        ('pbs', {}, 'ncpus=50%;mem=proportional', '-l select=1:mpiprocs=1:ncpus=16:mem=32gb'),
        ('pbs', shape(4, None, 2), '-l mem=proportional', '-l select=4:mpiprocs=1:ncpus=2:mem=4gb'),
        (
            'pbs',
            shape(1, exclusive_access=True),
            'mem=proportional',
            f'{ONE}:mem=64gb;-l place=excl',
        ),
        (
            'pbs',
            {},
            '-l select=1+2:ncpus=8;mem=proportional',
            f'{ONE}:mem=2gb+2:mpiprocs=1:ncpus=8:mem=16gb',
        ),
        ('torque', shape(8, 4), '-l mem=50%;gpus=all', '-l nodes=2:ppn=4:gpus=4;-l mem=64gb'),
        ('torque', shape(8, 4), 'ppn=all;-l mem=proportional', '-l nodes=2:ppn=32;-l mem=128gb'),
    ],
)
def test_each_chunk_takes_its_own_part(scheduler, test, options, lines):
    outcome = sized(options, scheduler=scheduler, test=test)
    assert (outcome.lines, outcome.warnings) == (lines.split(';'), [])


@pytest.mark.parametrize(
    'layer',
    [
        {'rule': {'defaults': {'memory': {'size': '25%'}}}},
        {'rule': {'options': ['--mem=25%']}},
        {'access': ['--mem=25%']},
        {'environment': {'memory': {'size': '25%'}}},
        {'templates': {'share': ['--mem={n}%']}, 'extra_resources': {'share': {'n': 25}}},
        {'rule': {'overrides': {'memory': {'size': '25%'}}}},
        {'cli': ['--mem=25%']},
        {'cli': ['--memory.size=25%']},
    ],
)
def test_any_layer_may_ask(layer):
    outcome = sized(**layer)
    assert (outcome.lines, outcome.warnings) == (['--mem=16G'], [])
    assert sums(outcome) == ["25% of 64 GiB, the policy's node"]


def test_the_submit_command_line_gets_the_number():
    assert sized(access=['--mem=all'], access_in_submit=True).arguments == ['--mem=64G']


def test_cpus_per_task_are_shared_among_the_tasks_of_a_node():
    assert sized('-c all', test=shape(6, 3)).lines[-1] == '--cpus-per-task=10'


@pytest.mark.parametrize('scheduler', ['slurm', 'pbs', 'torque', 'local'])
@pytest.mark.parametrize('amount', ['0%', '-5%', '101%', '12,5%', 'most'])
def test_what_is_no_part_of_a_node_is_invalid(scheduler, amount):
    outcome = sized(scheduler=scheduler, extra_resources={'memory': {'size': amount}})
    assert outcome.codes == ['invalid-value']


@pytest.mark.parametrize(
    ('given', 'fix'),
    [
        ({'options': '--mem=50%', 'node': {}}, 'node: {memory: 128Gi}'),
        ({'options': '--gres=gpu:all', 'node': {}}, 'with 0 for none'),
        ({'options': '--mem=proportional', 'node': {'memory': '8Gi'}}, 'node: {cpus: 64}'),
        ({'options': '--mem=proportional', 'test': shape(8)}, 'num_tasks_per_node'),
        ({'options': '-c all', 'test': shape(8)}, 'num_tasks_per_node'),
        ({'options': 'ngpus=all', 'node': {}, 'scheduler': 'pbs'}, 'cluster: live'),
        (
            {'options': '--mem=8G', 'test': shape(8), 'rule': {'memory_per': 'cpu'}},
            'num_tasks_per_node',
        ),
        (
            {'options': '--mem=8G;--exclusive', 'node': {}, 'rule': {'memory_per': 'cpu'}},
            'node: {cpus',
        ),
    ],
)
def test_what_is_not_known_names_the_fix(given, fix):
    outcome = sized(**given)
    assert outcome.codes == ['unknown-amount']
    assert fix in outcome.error


def test_an_amount_that_is_overridden_needs_no_node():
    rule = {'defaults': {'memory': {'size': 'proportional'}, 'gpu': {'num_gpus_per_node': 'all'}}}
    outcome = sized('--mem-per-cpu=1G;--gpus=2', rule, node={})
    assert (outcome.lines, outcome.warnings) == (['--mem-per-cpu=1G', '--gpus=2'], [])


@pytest.mark.parametrize(
    'option', ['--mail-type=all', '--comment=50%', '--gres=nvme:all', '-C all']
)
def test_elsewhere_they_are_words(option):
    assert sized(option).lines == [option]


@pytest.mark.parametrize(
    ('scheduler', 'options', 'lines'),
    [('slurm', '--gres=nvme:1;--mem-per-gpu=1G', ['--gres=nvme:1']), ('pbs', '', [ONE])],
)
def test_with_no_gpu_none_is_asked_for(scheduler, options, lines):
    bound = {'gpu': {'num_gpus_per_node': 'all'}}
    outcome = sized(options, node={'gpus': 0}, scheduler=scheduler, extra_resources=bound)
    assert (outcome.lines, outcome.warnings) == (lines, [])


@pytest.mark.parametrize(('tasks', 'lines'), [(4, ['--gres=gpu:4']), (2, [])])
def test_a_relative_count_collides_as_its_number_would(tasks, lines):
    outcome = sized('--gpus-per-task=1', access=['--gres=gpu:all'], test=shape(tasks, tasks))
    assert outcome.lines[2:] == [*lines, '--gpus-per-task=1']


def test_a_portable_count_keeps_the_type():
    bound = {'gpu': {'num_gpus_per_node': 'all'}}
    assert sized(access=['--gres=gpu:a100:1'], extra_resources=bound).lines == ['--gres=gpu:a100:4']


def test_a_limit_bounds_it_with_no_warning():
    outcome = sized(
        '--mem=all;--gres=gpu:all', {'limits': {'memory_per_node': '10Gi', 'gpus_per_node': 3}}
    )
    assert (outcome.lines, outcome.warnings) == (['--mem=10G', '--gres=gpu:3'], [])
    assert 'lowered to 10 GiB by the limit' in sums(outcome)[0]


def test_a_retry_grows_it_no_further_than_the_node():
    outcome = sized('--mem=75%', {'grow_on_retry': {'memory': 2}}, kills={'memory': 1})
    assert outcome.lines == ['--mem=64G']


def test_on_local_it_sets_the_watchdog():
    bound = {'memory': {'size': 'proportional', 'max': '50%'}, 'gpu': {'num_gpus_per_node': 'all'}}
    rule = {'memory_oversubscription': True}
    found = sized(
        rule=rule, scheduler='local', test=shape(4, None, 2), extra_resources=bound
    ).resolution
    assert (found.memory.size, found.memory.hard) == (16 * GIB, 32 * GIB)
    assert found.allocation.amount(GPUS) == 4
    assert found.calculations[0].endswith(
        "is 16 GiB: 8 of 32 CPUs' share of 64 GiB, the policy's node"
    )


def test_a_relative_max_reaches_the_watchdog_and_a_template():
    case = {
        'rule': {'memory_oversubscription': True},
        'extra_resources': {'memory': {'size': '1G', 'max': '50%'}},
    }
    assert sized(**case).resolution.memory.hard == 32 * GIB
    own = {'memory': ['--mem={size}', '--hard={max}']}
    assert sized(templates=own, **case).lines == ['--mem=1G', '--hard=32768M']


def test_a_scheduler_that_passes_through_is_not_refused_the_word():
    case = {'scheduler': 'sge', 'templates': {'memory': ['-l m={size}']}}
    case['extra_resources'] = {'memory': {'size': '50%'}}
    assert sized(**case).header[-1] == '#$ -l m=32768M'
    unknown = sized(node={}, **case)
    assert (unknown.header[-1], unknown.codes) == ('#$ -l m=50%', ['unknown-amount'])


def mixed(facts):
    """Of Slurm's nodes, the amd ones get half the memory and no GPUs."""
    for kind in facts['nodes']:
        if 'amd' in kind['features']:
            kind.update(memory=32 * GIB, gres={})
        else:
            kind.update(memory=64 * GIB, gres={'gpu:a100': 3, 'gpu:v100': 1})


@pytest.mark.parametrize(
    ('options', 'line'),
    [
        ('--mem=all', '--mem=32G'),
        ('-C intel;--mem=all', '--mem=64G'),
        ('-x n[3-4];--mem=all', '--mem=64G'),
        ('-w n1;--mem=all', '--mem=64G'),
        ('--gres=gpu:all;--mem=all', '--mem=64G'),
        ('--gres=gpu:all', '--gres=gpu:4'),
        ('--gres=gpu:a100:all', '--gres=gpu:a100:3'),
        ('-C amd;--gres=gpu:all', '-C amd'),
    ],
)
def test_the_smallest_node_that_the_request_allows_counts(options, line):
    outcome = judged('slurm', options, mixed)
    assert (outcome.lines[-1], outcome.warnings) == (line, [])


def test_explain_names_the_node():
    assert sums(judged('slurm', '--mem=50%', mixed)) == [
        "50% of 32 GiB, the smallest node of 'main'"
    ]


def test_a_type_that_no_node_has_is_not_dropped():
    assert judged('slurm', '--gres=gpu:h100:all').codes == ['cannot-run']


@pytest.mark.parametrize(
    ('setting', 'options', 'line'),
    [
        ({'max_memory_per_node': 20 * GIB}, '--mem=all', '--mem=20G'),
        ({'max_memory_per_node': 20 * GIB}, '--mem=50%', '--mem=16G'),
        ({'max_memory_per_cpu': GIB // 2}, '--mem=all', '--mem=16G'),
        ({'max_memory_per_cpu': GIB // 2}, '-c3;--mem=all', '--mem=15G'),
        ({'max_memory_per_cpu': GIB // 2}, '-c4;--mem=proportional', '--mem=2G'),
        ({'max_cpus_per_node': 6}, '-c all', '--cpus-per-task=6'),
        ({'exclusive': True}, '--mem=proportional', '--mem=32G'),
    ],
)
def test_a_partitions_settings_bound_it(setting, options, line):
    def change(facts):
        mixed(facts)
        facts['partitions']['main'].update(setting)

    assert judged('slurm', options, change).lines[-1] == line


@pytest.mark.parametrize(
    ('options', 'statement'),
    [
        ('mem=all', 'ncpus=1:mem=8gb'),
        ('ngpus=all;mem=all', 'ncpus=1:ngpus=4:mem=16gb'),
        ('ncpus=12;mem=proportional', 'ncpus=12:mem=12gb'),
        ('model=a100;ncpus=all', 'ncpus=16:model=a100'),
        ('host=cpu0;ngpus=all', 'ncpus=1:host=cpu0'),
    ],
)
def test_on_pbs_the_smallest_host_that_the_chunk_allows_counts(options, statement):
    outcome = judged('pbs', options)
    assert (outcome.lines, outcome.warnings) == ([f'-l select=1:mpiprocs=1:{statement}'], [])


def test_a_queues_maximum_is_shared_among_the_chunks():
    def change(facts):
        facts['queues']['workq']['resources_max'] = {'mem': '6gb'}

    assert judged('pbs', 'mem=all', change, test=shape(2, 1)).lines[0].endswith(':mem=3gb')


@pytest.mark.parametrize(
    ('scheduler', 'lines'),
    [
        ('slurm', ['--mem-per-cpu=1536M']),
        ('pbs', ['-l select=2:mpiprocs=2:ncpus=4:mem=6gb']),
        ('torque', ['-l mem=12gb']),
        ('local', []),
    ],
)
def test_memory_per_cpu_is_portable(scheduler, lines):
    bound = {'memory': {'per_cpu': '1.5Gi'}}
    rule = {'defaults': {'memory': {'size': '1Gi'}}}
    outcome = sized(rule=rule, scheduler=scheduler, test=shape(4, 2, 2), extra_resources=bound)
    assert (outcome.lines[-1:], outcome.warnings) == (lines, [])
    assert outcome.resolution.allocation.least.memory == 12 * GIB


@pytest.mark.parametrize('templates', [{}, {'memory': ['--mem={size}']}])
@pytest.mark.parametrize(
    ('defaults', 'environment', 'test', 'line'),
    [
        ([{'per_cpu': '1G'}], {}, {}, '--mem-per-cpu=1G'),
        ([{'per_cpu': '1G'}], {}, {'size': '2G'}, '--mem=2G'),
        ([], {'size': '2G'}, {'per_cpu': '1G'}, '--mem-per-cpu=1G'),
        ([], {}, {'size': '2G', 'per_cpu': '1G'}, '--mem=2G'),
        ([{'size': '2G'}, {'per_cpu': '1G'}], {}, {}, '--mem-per-cpu=1G'),
        ([{'size': '3G'}, {'per_cpu': '1G'}, {'size': '2G'}], {}, {}, '--mem=2G'),
    ],
)
def test_of_size_and_per_cpu_the_later_counts(templates, defaults, environment, test, line):
    rules = [{'portable': True}, *({'defaults': {'memory': own}} for own in defaults)]
    outcome = script(
        policy={'rules': rules},
        templates=templates,
        environment=environment and {'memory': environment},
        extra_resources=test and {'memory': test},
    )
    assert (outcome.lines, outcome.warnings) == ([line], [])


@pytest.mark.parametrize(
    ('options', 'rule', 'lines'),
    [
        ('-c3;--mem=1000M', {}, '-c3;--mem-per-cpu=334M'),
        ('-c3;--mem=all', {}, '-c3;--mem-per-cpu=21845M'),
        ('-c4;--mem=0', {}, '-c4;--mem-per-cpu=16G'),
        ('-c3;--mem=1000M', {'limits': {'memory_per_node': '1000M'}}, '-c3;--mem-per-cpu=333M'),
        ('--exclusive;--mem=8G', {}, '--exclusive;--mem-per-cpu=256M'),
        ('--mem-per-cpu=1G', {}, '--mem-per-cpu=1G'),
        ('-c2;--mem=8G;hetjob;-c4', {}, '--mem-per-cpu=4G;-c2;hetjob;--mem-per-cpu=2G;-c4'),
    ],
)
def test_memory_per_node_is_written_per_cpu(options, rule, lines):
    outcome = sized(options, {'memory_per': 'cpu', **rule})
    assert (sorted(outcome.lines), outcome.warnings) == (sorted(lines.split(';')), [])


def test_memory_per_cpu_counts_whole_cores_and_keeps_to_the_limit():
    def two_threads(facts):
        facts['defaults']['unit'] = 'core'
        for kind in facts['nodes']:
            kind['threads'] = 2

    rule = {'memory_per': 'cpu', 'limits': {'memory_per_node': '8Gi'}}
    assert judged('slurm', '--mem=8G', two_threads, rule).lines == ['--mem-per-cpu=4G']
    assert judged('slurm', '--mem=9G', two_threads, rule).codes == ['over-limit']

    def with_a_cap(facts):
        two_threads(facts)
        facts['partitions']['main']['max_memory_per_cpu'] = GIB

    assert judged('slurm', '--mem=7G', with_a_cap, rule).lines == ['--mem-per-cpu=7G']


def test_memory_per_cpu_leaves_other_schedulers_alone():
    assert sized('mem=8gb', {'memory_per': 'cpu'}, scheduler='pbs').lines == [f'{ONE}:mem=8gb']


nodes = st.fixed_dictionaries(
    {'cpus': st.integers(1, 256), 'memory': st.integers(300, 2**21), 'gpus': st.integers(0, 8)}
)
amounts = st.sampled_from(['all', 'proportional']) | st.integers(1, 1000).map(
    lambda n: f'{n / 10}%'
)


@given(
    st.sampled_from(['slurm', 'pbs', 'torque', 'local']),
    nodes,
    st.none() | nodes,
    st.tuples(amounts, amounts, amounts),
    st.integers(1, 3),
    st.booleans(),
)
def test_a_relative_amount_is_within_the_node_and_the_limits(
    scheduler, node, most, asked, count, retried
):
    most = most or node
    memory, gpus, cpus = asked
    limits = {
        'memory_per_node': f'{most["memory"]}Mi',
        'gpus_per_node': most['gpus'],
        'cpus_per_node': most['cpus'],
    }
    option = {'slurm': f'-c {cpus}', 'pbs': f'ncpus={cpus}', 'torque': f'ppn={cpus}', 'local': ''}
    outcome = sized(
        option[scheduler],
        {'limits': limits, 'grow_on_retry': {'memory': 3}},
        {**node, 'memory': f'{node["memory"]}Mi'},
        scheduler=scheduler,
        test=shape(1 if scheduler == 'local' else count, 1),
        extra_resources={'memory': {'size': memory}, 'gpu': {'num_gpus_per_node': gpus}},
        kills={'memory': retried},
    )
    assert not outcome.error, outcome.error
    got = outcome.resolution
    assert 1 <= got.memory.size / MIB <= min(node['memory'], most['memory'])
    assert 1 <= got.allocation.amount(CPUS) <= min(node['cpus'], most['cpus'])
    room = min(node['gpus'], most['gpus'])
    assert min(1, room) <= (got.allocation.amount(GPUS) or 0) <= room


@given(nodes, st.data(), st.booleans())
def test_memory_per_cpu_is_no_less_than_was_asked_unless_it_must_be(node, data, exclusive):
    cpus = data.draw(st.integers(1, node['cpus']))
    size = data.draw(st.integers(256, node['memory']) | st.just(node['memory']))
    limit = data.draw(st.integers(size, size + 300) | st.just(2**30))
    outcome = sized(
        f'--mem={size}M',
        {'memory_per': 'cpu', 'limits': {'memory_per_node': f'{limit}Mi'}},
        {**node, 'memory': f'{node["memory"]}Mi'},
        test=shape(2, 1, cpus, exclusive_access=exclusive),
    )
    number, unit = re.fullmatch(r'--mem-per-cpu=(\d+)([MGT])', outcome.lines[-1]).groups()
    cpus = node['cpus'] if exclusive else cpus
    got, bound = int(number) * 1024 ** 'MGT'.index(unit) * cpus, min(limit, node['memory'])
    assert got <= bound and got < size + cpus
    assert got >= size or got + cpus > bound
