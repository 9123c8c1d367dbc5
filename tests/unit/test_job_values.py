import pytest
from support.clusters import judged
from support.inprocess import script

SHAPE = {'num_tasks': 7, 'num_tasks_per_node': 2, 'num_cpus_per_task': 3}
NODE = {'processor': {'num_cpus': 32}, 'devices': [{'type': 'gpu', 'num_devices': 4}]}
VALUES = {
    'job.tasks': 7,
    'job.tasks_per_node': 2,
    'job.cpus_per_task': 3,
    'job.cpus': 21,
    'job.nodes': 4,
    'node.cpus': 32,
    'node.gpus': 4,
}


def with_options(*options, **given):
    return script(policy={'rules': [{'options': list(options)}]}, **given)


@pytest.mark.parametrize('scheduler', ['slurm', 'pbs', 'torque', 'sge', 'lsf', 'oar'])
def test_templates_values_and_options_get_them_on_every_scheduler(scheduler):
    text = '_'.join(f'{{{name}}}' for name in VALUES)
    outcome = with_options(
        f'#OPTION {text}',
        scheduler=scheduler,
        templates={'plain': [f'#TEMPLATE {text}'], 'bound': ['#VALUE {x}']},
        extra_resources={'plain': {}, 'bound': {'x': text}},
        test=SHAPE,
        **NODE,
    )
    filled = '_'.join(map(str, VALUES.values()))
    assert {f'#{kind} {filled}' for kind in ('OPTION', 'TEMPLATE', 'VALUE')} <= {*outcome.header}
    # PBS's chunks cause that warning.
    assert not [text for text in outcome.warnings if "the job gets '3:" not in text]


@pytest.mark.parametrize(
    ('template', 'value', 'line'),
    [
        ('--comment={job.cpus:04}_{x}', 'a', '--comment=0021_a'),
        ('--comment=<job.cpus>_<x>', 'a', '--comment=21_a'),
        ('--comment={x}', ['n{job.nodes}', 5], '--comment=n4,5'),
        ('--comment={x}', '{job}{0}{job.name}{{}}', '--comment={job}{0}{job.name}{{}}'),
        ('--mem={x}', '{job.cpus}G', '--mem=21G'),
        ('--comment={{job.cpus}}{x}', 'a', '--comment={job.cpus}a'),
    ],
)
def test_spellings(template, value, line):
    outcome = script(templates={'r': [template]}, extra_resources={'r': {'x': value}}, test=SHAPE)
    assert (outcome.lines[-1], outcome.warnings) == (line, [])


def test_a_tests_own_options_stay_text():
    assert script(job_options=['--comment={job.tasks}']).lines == ['--comment={job.tasks}']


def test_the_stage_folder_stays_one_value(tmp_path, monkeypatch):
    (tmp_path / 'a b').mkdir()
    monkeypatch.setattr('tempfile.tempdir', str(tmp_path / 'a b'))
    outcome = with_options('--chdir={job.stagedir}/out')
    assert outcome.lines == [f'--chdir="{outcome.test.stagedir}"/out']


@pytest.mark.parametrize(
    ('name', 'test', 'fix'),
    [
        ('job.nodes', {'num_tasks': 4}, 'num_tasks_per_node'),
        ('job.tasks_per_node', {'num_tasks': 4}, 'num_tasks_per_node'),
        ('job.cpus', {'num_tasks': None}, 'num_tasks'),
        ('node.cpus', {}, 'node: {cpus'),
        ('node.gpus', {}, 'node: {gpus'),
    ],
)
def test_one_that_is_not_known_is_an_error(name, test, fix):
    for outcome in (
        with_options(f'--comment={{{name}}}', test=test),
        script(templates={'r': [f'--comment={{{name}}}']}, environment={'r': {}}, test=test),
        script(
            templates={'r': ['--comment={x}']}, environment={'r': {'x': f'{{{name}}}'}}, test=test
        ),
    ):
        assert outcome.codes == ['unknown-amount']
        assert fix in outcome.error


def test_a_value_that_is_replaced_needs_nothing():
    outcome = script(
        templates={'r': ['--nodes={n}']},
        environment={'r': {'n': '{job.nodes}'}},
        extra_resources={'r': {'n': 2}},
        test={'num_tasks': 4},
    )
    assert outcome.lines[-1] == '--nodes=2'


def test_a_build_is_one_task():
    outcome = with_options('--comment={job.nodes}x{job.cpus}', test=SHAPE, build=True)
    assert outcome.lines == ['--comment=1x1']


def test_the_node_is_the_one_that_the_request_allows():
    def change(facts):
        for kind in facts['nodes']:
            kind['cpus'] = 48 if 'amd' in kind['features'] else 32

    rule = {'options': ['--comment={node.cpus}']}
    assert judged('slurm', '-C amd', change, rule).lines[0] == '--comment=48'
    assert judged('slurm', '', change, rule).lines[0] == '--comment=32'


def test_a_misspelt_one_is_told():
    broken = script(templates={'r': ['-n {job.task}']}, environment={'r': {}})
    assert broken.codes == ['broken-template']
    assert "Did you mean 'job.tasks'?" in broken.error
    kept = with_options('--comment={job.cpu}')
    assert (kept.lines, kept.codes) == (['--comment={job.cpu}'], ['unknown-key'])
