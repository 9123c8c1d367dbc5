"""Merge the headers of Grid Engine, and count what its jobs get."""

import json
import math
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.inprocess import script
from support.pages import DOCS

from reframe_envres.model import as_json
from reframe_envres.model.resources import CPUS, MEMORY

GIB = 1 << 30
NODE = {'cpus': 16, 'memory': '32Gi', 'gpus': 4, 'threads_per_core': 1}
TEMPLATES = {'memory': ['-l h_vmem={size}'], 'gpu': ['-l gpu={num_gpus_per_node}']}


def job(access=(), options=(), rule=None, **case):
    policy = rule and {'rules': [rule]}
    return script(scheduler='sge', access=access, job_options=options, policy=policy, **case)


def lines(outcome):
    assert not outcome.error, outcome.error
    is_reframes = re.compile(r'#\$ -(N "rfm_|[oe] rfm_|wd \S+/Probe$)').match
    return [text.removeprefix('#$ ') for text in outcome.header if not is_reframes(text)]


def found(outcome):
    return [(x.code, x.level.value) for x in outcome.resolution.findings]


def rows_of_the_manual():
    page = (DOCS / 'reference' / 'grid-engine.md').read_text()
    table = page.partition('| Result |\n|---|---|---|---|\n')[2].partition('\n\n')[0]
    cells = [row.split('|')[2:5] for row in table.splitlines()]
    assert cells
    return [[re.findall('`(.*?)`', cell) for cell in row] for row in cells]


@pytest.mark.parametrize(
    ('access', 'options', 'want'),
    [
        *rows_of_the_manual(),
        *(([f'{name} n'], [f'{name}  n'], [f'{name}  n']) for name in ('-A', '-R', '-r', '-w')),
        (['-A a', '-A a'], [], ['-A a']),
        (['-q a -pe smp 1 -P p'], ['#$ -pe mpi -8'], ['-q a', '-P p', '-pe mpi -8']),
        (
            ['-pe', 'smp', '2', '-l', 'a=1', '-l', 'b=1'],
            ['-l b=2'],
            ['-pe smp 2', '-l a=1', '-l b=2'],
        ),
        (['-q a'], ['-l q=b'], ['-l q=b']),
        (['-q a'], ['-soft -q b'], ['-q a', '-soft -q b']),
        (
            ['-soft -l a=1,b=1 -hard -l c=1'],
            ['-soft -l a=2'],
            ['-soft -l b=1', '-l c=1', '-soft -l a=2'],
        ),
        (['-A a'], ['-V # -A b'], ['-A a', '-V # -A b']),
        (['-pe smp 2', '-l a=1'], ['-clear', '-pe mpi 4'], ['-clear', '-pe mpi 4']),
        (['-N other', '-wd /', '-o x'], [], []),
    ],
)
def test_merging(access, options, want):
    outcome = job(access, options)
    assert (lines(outcome), outcome.warnings) == (want, [])


def test_where_nothing_collides_the_bytes_are_stocks():
    options = ['-l a=1,h_vmem=1g  -soft -l b -A "x"', '-q a', '-q b', '#DW x', '-new 1', '-new 1']
    ours, stock = (job([], options, test={'time_limit': 90}, stock=x) for x in (False, True))
    assert (lines(ours), ours.warnings) == (lines(stock), [])


def test_reframes_time_beats_access_and_access_beats_a_default():
    rule = {'portable': True, 'defaults': {'time': {'limit': '2h'}}}
    assert lines(job(['-l h_rt=60'], test={'time_limit': '10m'})) == ['-l h_rt=0:10:0']
    assert lines(job(['-l h_rt=60'], rule=rule)) == ['-l h_rt=60']


def test_access_has_the_last_word_on_a_variable_of_the_policy():
    assert lines(job(['-v A=1'], rule={'options': ['-v A=0']})) == ['-v A=0', '-v A=1']


def test_clear_in_access_does_not_clear_reframes_lines():
    outcome = job(['-clear', '-q a'], test={'time_limit': 60})
    assert (outcome.header[0], outcome.resolution.allocation.time) == ('#$ -clear', 60)


@pytest.mark.parametrize(
    'text', ['--mem=1G', 'bigmem', '-pe smp', '-l a=1 b=2', '-l h_rt=10m', '-l h_vmem=much', '-j y']
)
def test_access_that_would_fail_the_job_is_left_out(text):
    outcome = job([text, '-A a'])
    assert (lines(outcome), outcome.codes) == (['-A a'], ['dropped-request'])


def test_an_option_after_a_quoted_value_gets_its_own_line():
    text, want = '-v A="x y" -q a', ['-v A="x y"', '-q a']
    assert (lines(job([text])), job([text]).codes) == (want, [])
    assert (lines(job([], [text])), job([], [text]).codes) == (want, ['changed-from-stock'])


def test_private_access_is_not_written():
    outcome = job(['-q a'], access_in_submit=True)
    assert (lines(outcome), outcome.codes) == ([], ['dropped-request'])


def test_a_directive_among_the_commands_beats_access():
    outcome = job(['-pe smp 1', '-A a'], test={'prerun_cmds': ['date', '#$ -pe mpi 4']})
    assert (lines(outcome), outcome.codes) == (['-A a'], ['stray-directive'])


def test_a_queue_that_stock_would_have_added_is_reported():
    outcome = job([], ['-q a'], cli=['-q b'])
    assert (lines(outcome), outcome.codes) == (['-q b'], ['changed-from-stock'])


@pytest.mark.parametrize('text', ['-l h_rt=10m', '-l h_vmem=50%', '-l gpu=all', '-pe smp all'])
def test_a_value_that_grid_engine_misreads_stays_with_a_warning(text):
    outcome = job([], [text])
    assert (lines(outcome), found(outcome)) == ([text], [('invalid-value', 'warning')])


@pytest.mark.parametrize('limit', ['soon', '0'])
def test_a_bad_time_limit_is_refused(limit):
    assert job(cli=[f'--time.limit={limit}']).codes == ['invalid-value']


@pytest.mark.parametrize(
    ('options', 'least', 'most'),
    [
        ([], (1, 0, 0, 1), (1, 0, 0, 1)),
        (['-pe smp 4', '-l h_vmem=1G'], (4, 0, 4 * GIB, 1), (4, 0, 4 * GIB, 1)),
        (['-pe mpi 4', '-l gpu=1,mf=1G'], (4, 1, GIB, 1), (4, 4, 4 * GIB, 4)),
        (['-pe smp 2-'], (2, 0, 0, 1), (math.inf, 0, 0, 1)),
        (['-pe smp 4', '-clear'], (1, 0, 0, 1), (1, 0, 0, 1)),
    ],
)
def test_a_job_has_its_slots_whatever_its_tasks_are(options, least, most):
    allocation = job([], options, test={'num_tasks': 8}).resolution.allocation
    assert (allocation.least[:4], allocation.most[:4]) == (least, most)


def test_the_memory_is_that_of_the_size_and_not_of_the_max():
    outcome = job(
        rule={'memory_oversubscription': True},
        templates={'memory': ['-l mem={size}', '-l h_vmem={max}']},
        extra_resources={'memory': {'size': '1Gi', 'max': '4Gi'}},
    )
    assert lines(outcome) == ['-l mem=1G', '-l h_vmem=4G']
    assert (outcome.resolution.memory.size, outcome.resolution.memory.hard) == (GIB, 4 * GIB)


@pytest.mark.parametrize(
    ('limit', 'options', 'clamped'),
    [
        ({'time': '1h'}, ['-l h_rt=INFINITY'], ['-l h_rt=1:0:0']),
        ({'memory_per_node': '2Gi'}, ['-pe smp 4 -l h_vmem=1G'], ['-pe smp 4', '-l h_vmem=512M']),
        ({'cpus_per_node': 2}, ['-pe smp 4'], None),
        ({'gpus_per_node': 1}, ['-l gpu=2'], None),
    ],
)
def test_limits_see_the_header(limit, options, clamped):
    assert job([], options, {'limits': limit}).codes == ['over-limit']
    outcome = job(options, [], {'limits': limit, 'over_limit': 'clamp'})
    assert outcome.codes == ['clamped' if clamped else 'over-limit']
    assert not clamped or lines(outcome) == clamped


@pytest.mark.parametrize(('slots', 'codes'), [('4', []), ('2-', []), ('5', ['never-fits'])])
def test_a_quota_counts_slots(slots, codes):
    policy = {'quotas': {'capacity': {'cpus': 4}}}
    outcome = script(scheduler='sge', job_options=[f'-pe mpi {slots}'], policy=policy)
    assert outcome.codes == codes
    assert codes or outcome.resolution.charge.amounts.cpus == 4


def asking(resource, values, layer, access=('-pe smp 4',), **case):
    rule = {'portable': True, 'node': NODE}
    if layer == 'test':
        return job(access, rule=rule, extra_resources={resource: values}, **case)
    if layer == '-J':
        typed = [f'--{resource}.{key}={value}' for key, value in values.items()]
        return job(access, rule=rule, cli=typed, **case)
    return job(access, rule=rule | {layer: {resource: values}}, **case)


@pytest.mark.parametrize('layer', ['defaults', 'test', 'overrides', '-J'])
@pytest.mark.parametrize(
    ('resource', 'values', 'line'),
    [
        ('memory', {'size': '2Gi'}, '-l h_vmem=2G'),
        ('memory', {'per_cpu': '1Gi'}, '-l h_vmem=1G'),
        ('memory', {'size': '50%'}, '-l h_vmem=4G'),
        ('memory', {'size': 'max(proportional, 1Gi)'}, '-l h_vmem=2G'),
        ('gpu', {'num_gpus_per_node': 'all'}, '-l gpu=4'),
    ],
)
def test_memory_and_gpus_reach_the_job_through_a_template_or_are_reported(
    resource, values, line, layer
):
    outcome = asking(resource, values, layer, templates=TEMPLATES)
    assert (sorted(lines(outcome)), outcome.codes) == ([line, '-pe smp 4'], [])
    assert asking(resource, values, layer).codes == ['unknown-resource']


@pytest.mark.parametrize('layer', ['defaults', 'test', 'overrides', '-J'])
def test_memory_per_cpu_is_reported_if_the_template_may_count_once(layer):
    assert asking('memory', {'per_cpu': '1Gi'}, layer, templates={'memory': ['-l m={size}']}).codes


def test_a_part_of_a_node_needs_the_slots_on_that_node():
    case = {'access': ['-pe mpi 8'], 'templates': TEMPLATES}
    assert asking('memory', {'size': '50%'}, 'test', **case).codes == ['unknown-amount']
    test = {'num_tasks': 8, 'num_tasks_per_node': 2}
    allocation = asking('memory', {'size': '50%'}, 'test', test=test, **case).resolution.allocation
    assert (allocation.amount(CPUS), allocation.amount(MEMORY)) == (2, 16 * GIB)


def test_an_override_of_the_time_beats_the_tests_own_option():
    assert lines(job([], ['-l h_rt=60'], cli=['--time.limit=20m'])) == ['-l h_rt=0:20:0']


@pytest.mark.parametrize(
    ('nodes', 'option', 'level'),
    [
        (1, '-V', 'warning'),
        (1, '-pe smp 8', 'warning'),
        (1, '-pe smp {job.cpus}', None),
        (2, '-pe smp {job.cpus}', 'warning'),
        (2, '-pe mpi {job.cpus}', 'note'),
    ],
)
def test_a_layout_that_the_header_lacks_is_reported(nodes, option, level):
    layout = {'layout': {'task_per': 'core', 'nodes': nodes}}
    outcome = job(rule={'node': NODE, 'options': [option]}, extra_resources=layout)
    unbound = ('no-effect', 'note')  # Its launcher is `local`.
    assert found(outcome) == ([('dropped-request', level), unbound] if level else [unbound])


def test_the_gpus_of_a_layout_go_through_the_partitions_template():
    layout = {'layout': {'task_per': 'gpu'}}
    outcome = job(['-pe smp 16'], rule={'node': NODE}, templates=TEMPLATES, extra_resources=layout)
    assert (lines(outcome), outcome.codes) == (['-pe smp 16', '-l gpu=4'], [])


@pytest.mark.parametrize('test', [{'num_tasks': 8}, {'exclusive_access': True}])
def test_an_attribute_that_reframe_does_not_write_is_a_note(test):
    assert found(job(test=test)) == [('dropped-request', 'note')]
    assert found(job(['-pe mpi 8', '-l excl'], test=test)) == []


def test_give_up_does_not_advise_what_the_backend_ignores():
    (warning,) = job(rule={'give_up': {'any': '1h'}}).warnings
    assert 'no-effect' in warning and 'max_pending_time' not in warning


@pytest.mark.parametrize(
    'access',
    [
        ['-v TOKEN=a hunter2'],
        ['-A a -v "TOKEN=hunter2 b",C=1 -q a'],
        ['-v', 'TOKEN=hunter2'],
        ['-soft -v TOKEN=hunter2 -A a'],
    ],
)
def test_the_value_of_a_variable_stays_secret(access):
    outcome = job(access, ['-A b', '-v TOKEN=x'], test={'prerun_cmds': ['#$ -v T=hunter2']})
    resolution = outcome.resolution
    recorded = [as_json.without_secrets(as_json.directive(x)) for x in resolution.directives]
    assert 'hunter2' not in json.dumps([outcome.warnings, recorded, resolution.left_out])


WORDS = ['-l', '-pe', '-q', '-v', '-soft', '-clear', '-h', '--x', 'smp', '0', '4-', '-', '"', '#']
WORDS += ['h_rt', 'h_rt=', 'h_rt=::', 'h_vmem=0x1', 'h_vmem=infinity', 'gpu=infinity', '=', ',']
LINES = st.lists(st.lists(st.sampled_from(WORDS), max_size=4).map(' '.join), max_size=3)


@given(LINES, LINES)
def test_with_no_policy_no_text_gets_a_job_refused(access, options):
    assert not job(access, options).error
