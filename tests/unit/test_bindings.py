import pytest
from support.inprocess import script


def bound(lines, environment, test=None, **more):
    extra = None if test is None else {'r': test}
    return script(
        templates={'r': lines}, environment={'r': environment}, extra_resources=extra, **more
    )


@pytest.mark.parametrize(
    ('lines', 'environment', 'test', 'want'),
    [
        (['--a={x}:<y>'], {'x': 1, 'y': 2}, {'y': 3}, ['--a=1:3']),
        (['--a={x:03d}'], {'x': 7}, None, ['--a=007']),
        (['--a={x:0{width}d}'], {'x': 7, 'width': 2}, None, ['--a=07']),
        (['--a={{{x}}}'], {'x': 1}, None, ['--a={1}']),
        (['--a=<1>-<x>'], {'x': '<y>{z}'}, None, ['--a=<1>-<y>{z}']),
        (['--a={x}'], {'x': ['p', 2]}, None, ['--a=p,2']),
        (['--a={x}'], {'x': 0}, None, ['--a=0']),
        (['--a={x}', '--b={y}'], {'x': 1, 'y': 2}, {'x': None}, ['--b=2']),
        (['--a={x}'], {'x': None}, {'x': 1}, ['--a=1']),
        (['--a={x}:{y}'], {'x': None}, None, []),
        (['--flag', '--a={x}'], {'x': 1}, {}, ['--flag']),
        (['--a={name}{self}'], {'name': 'n', 'self': 's'}, None, ['--a=ns']),
        (['#DW a={x}', '#BB b'], {'x': 'p q#'}, None, ['#DW a=p q#', '#BB b']),
        (['{x}'], {'x': '--a=1 --b=2'}, None, ['--a=1 --b=2']),
    ],
)
def test_values_are_bound(lines, environment, test, want):
    assert bound(lines, environment, test).lines == want


@pytest.mark.parametrize(
    ('line', 'values', 'code', 'mentions'),
    [
        ('--a={x.real}', {'x': 1}, 'broken-template', '{x.real}'),
        ('--a={x[0]}', {'x': [1]}, 'broken-template', '{x[0]}'),
        ('--a={}', {'x': 1}, 'broken-template', '--a={}'),
        ('--a={0}', {'x': 1}, 'broken-template', '{0}'),
        ('--a=x}', {'x': 1}, 'broken-template', '--a=x}'),
        ('--a={x!z}', {'x': 1}, 'broken-template', '!z'),
        ('--a={x:d}', {'x': 'text'}, 'invalid-value', "'text'"),
        ('--a={x}', {'x': {'k': 1}}, 'invalid-value', "{'k': 1}"),
        ('--a={x}', {'x': [1, None]}, 'invalid-value', 'None'),
        ('--a={x}:{y}', {'x': 1}, 'unbound-placeholder', "'y'"),
        ('--a={size}', {'sise': 1}, 'unbound-placeholder', "Did you mean 'size'"),
        ('--mem={x}', {'x': 'lots'}, 'invalid-value', "r.x='lots'"),
    ],
)
def test_a_fault_names_the_case_the_resource_and_the_value(line, values, code, mentions):
    outcome = bound([line], {}, values)
    assert outcome.codes == [code]
    assert 'Probe on site:part+env' in outcome.error
    assert 'extra_resources r' in outcome.error
    assert mentions in outcome.error


@pytest.mark.parametrize('scheduler', ['slurm', 'pbs', 'torque', 'sge', 'local'])
@pytest.mark.parametrize('line', ['-A {x}', '{x}', '#DW {x}'])
@pytest.mark.parametrize('character', ['\n', '\r', '\t', '\0', '\x1b', '\x85', '\u2028'])
def test_control_characters_are_always_refused(scheduler, line, character):
    outcome = bound([line], {}, {'x': f'a{character}b'}, scheduler=scheduler)
    assert outcome.codes == ['control-character']
    assert character not in outcome.error


@pytest.mark.parametrize('layer', ['access', 'job_options', 'cli'])
def test_a_newline_is_refused_in_plain_options_too(layer):
    assert 'control-character' in script(**{layer: ['--comment=a\necho b']}).codes


def test_all_faults_of_a_request_come_at_once():
    outcome = script(job_options=['--mem=lots', '--time=soon'])
    assert outcome.codes == ['invalid-value', 'invalid-value']


def test_unknown_resource_warns_with_the_nearest_name():
    outcome = script(templates={'memory': ['--mem={s}']}, environment={'Memroy': {'s': 1}})
    assert (outcome.lines, outcome.codes) == ([], ['unknown-resource'])
    assert "Did you mean 'memory'?" in outcome.warnings[0]


def test_the_gpu_resource_that_reframe_adds_does_not_warn():
    assert script(test={'num_gpus_per_node': 2}).warnings == []


def test_a_local_test_asks_nothing_of_a_cluster():
    local = script(
        templates={'r': ['--mem={x}']}, environment={'r': {'x': 'lots'}}, test={'local': True}
    )
    assert (local.error, local.header) == ('', [])


def test_a_remote_build_job_is_merged_too():
    outcome = bound(['--mem={x}'], {'x': '1.5Gi'}, access=['--mem-per-cpu=1G'], build=True)
    assert outcome.lines == ['--mem=1536M']


@pytest.mark.parametrize('scheduler', ['sge', 'lsf', 'oar'])
def test_other_schedulers_get_stocks_lines_with_merged_bindings(scheduler):
    site = {'scheduler': scheduler, 'templates': {'r': ['-x {a} {b}']}, 'job_options': ['-x 1'] * 2}
    ours = script(environment={'r': {'a': 'p q', 'b': 1}}, extra_resources={'r': {'b': 2}}, **site)
    stock = script(environment={'r': {'a': 'p q', 'b': 2}}, stock=True, **site)
    kept = [line for line in ours.header if '-x ' in line]
    assert kept == [line for line in stock.header if '-x ' in line]
    assert [line.partition(' ')[2] for line in kept] == ['-x p q 2', '-x 1', '-x 1']
