"""Resizing a test from the command line and the policy, in a run and in the commands."""

import json

import jsonschema
import pytest
from support import rightsizing
from support.runs import WITH_CHECKS
from support.suites import plain, suite

TEMPLATES = {'gpu': ['--gres=gpu:{count}'], 'qos': ['--qos={name}'], 'memory': ['--mem={size}']}
SET = 'extra_resources={"memory": {"size": "8G"}}'


@pytest.fixture
def site(site):
    site.configure(templates=TEMPLATES)
    site.checks(suite('plain_and_hooked'))
    return site


def scripts(site):
    return sorted(path.read_text() for path in site.folder.glob('stage/*/*/*/*/rfm_job.sh'))


def findings(run):
    return [(found['code'], found['line']) for found in run.json['findings']]


def test_a_binding_for_one_class_beats_its_hook_in_a_run_and_in_explain(site):
    options = ('-J', 'Hooked.memory.size=8Gi', '-J', 'Plain.gpu.count=2')
    run = site.reframe('--dry-run', *options)
    assert 'WARNING' not in run.output
    hooked, *plain = scripts(site)
    assert '--mem=8G\n' in hooked and 'gres' not in hooked
    assert all('--qos=q\n#SBATCH --gres=gpu:2\n' in text and '--mem' not in text for text in plain)
    shown = site.tool('explain', *options, '-n', 'Hooked', files=WITH_CHECKS).output
    assert "from -J: memory '--mem={size}' with size='8Gi'" in shown
    assert "overrides size='1G' from extra_resources" in shown
    assert '--mem=3G' in site.tool('explain', '-J', 'memory.size=3G').output


def test_a_class_that_no_test_has_is_told(site):
    option = ('-J', 'Hoked.memory.size=8Gi')
    told = "no test has the class 'Hoked'. Did you mean 'Hooked'?"
    assert site.reframe('--dry-run', *option).output.count(told) == 1
    assert told in site.tool('explain', *option, files=WITH_CHECKS).complaints
    assert told in site.tool('lint', *option, files=WITH_CHECKS).output


def test_an_option_that_is_typed_with_dashes_is_the_schedulers(site):
    run = site.reframe('--dry-run', '-n', 'Hooked', '-J=--spank.level=2')
    assert 'WARNING' not in run.output
    assert '#SBATCH --spank.level=2\n' in scripts(site)[0]


@pytest.mark.parametrize('more', [(), ('--repeat=2',)])
def test_what_setting_extra_resources_loses_is_told_once(site, more):
    output = site.reframe('--dry-run', '-S', SET, *more).output
    assert output.count('lost-binding') == 2
    assert 'loses gpu.count and qos.name. Write -J Plain.memory.size=8G in place of -S' in output
    assert 'loses memory.size of -S. Write -J Hooked.memory.size=8G in place of -S' in output


def test_the_commands_tell_it_too(site):
    shown = site.tool('explain', '-S', f'Plain.{SET}', files=WITH_CHECKS).output
    assert shown.count('lost-binding') == 1


def test_setting_extra_resources_is_quiet_where_nothing_is_lost(site):
    whole = 'Plain.extra_resources={"gpu": {"count": 2}, "qos": {"name": "r"}}'
    assert 'WARNING' not in site.reframe('--dry-run', '-S', whole).output
    assert '--qos=r' in scripts(site)[1]


@pytest.mark.parametrize('more', [(), ('--repeat=2',)])
def test_an_exact_name_selects_one_case(site, more):
    rule = {'tests': {'exact': 'Plain %x=a[0]'}, 'overrides': {'memory': {'size': '2G'}}}
    site.configure(policy={'rules': [rule]}, templates=TEMPLATES)
    site.reframe('--dry-run', '-n', 'Plain', *more)
    resized = ['--mem=2G' in text for text in scripts(site)]
    assert resized.count(True) == resized.count(False) == 1 + len(more)


def test_lint_names_rules_that_match_nothing_or_break_a_limit(site):
    site.write('envres.yaml', 'include: sizes.yaml\nrules: [{limits: {time: 1h}}]')
    site.write(
        'sizes.yaml',
        """\
        rules:
          - {tests: [Plain, 'Hook*'], options: [--qos=a]}
          - {tests: Plian, options: [--qos=a]}
          - {features: gpus, options: [--qos=a]}
          - {tests: {exact: 'Plain %x=a0'}, overrides: {time: {limit: 2h}}}
          - {features: gpu, options: [--acount=a]}
          - {tests: Plain, overrides: {gpu: {cont: 2}}}
        """,
    )
    site.configure(policy='envres.yaml', templates=TEMPLATES, features=['gpu'])
    run = site.tool('lint', '--format=json', files=WITH_CHECKS)
    assert {found['file'] for found in run.json['findings'] if found['level'] != 'note'} == {
        str(site.folder / 'sizes.yaml')
    }
    assert {*findings(run)} >= {
        ('matches-nothing', 3),
        ('matches-nothing', 4),
        ('over-limit', 5),
        ('misspelt-option', 6),
        ('no-effect', 7),
    }
    assert 2 not in [line for _, line in findings(run)]
    assert ('over-limit', 5) in findings(site.tool('lint', '--format=json'))


def test_the_record_names_the_layers_and_the_rules(site):
    rule = {'options': ['#NOTE {job.tasks}'], 'overrides': {'time': {'limit': '5m'}}}
    site.program('sbatch', 'echo refused >&2; exit 1')
    site.configure(policy={'rules': [rule], 'record': {}}, templates=TEMPLATES, scheduler='squeue')
    site.reframe('-r', '-n', 'Hooked')
    record = json.loads((site.folder / 'envres-run.json').read_text())
    jsonschema.validate(record, site.tool('schema', 'record', files=()).json)
    sources = [directive['sources'][-1] for directive in record['jobs'][0]['directives']]
    ruled = {(s['layer'], s['rule']): s.get('job_values') for s in sources if 'rule' in s}
    assert ruled == {
        ('policy options', 'site.py, rule 1'): {'job.tasks': '1'},
        ('policy overrides', 'site.py, rule 1'): None,
    }


def test_the_loop_of_advice_on_this_machine(site):
    rightsizing.assert_the_loop_lowers_and_breaks_no_test(site, scheduler='local')


def test_a_job_that_runs_out_of_time_at_an_override(site):
    site.configure(scheduler='local', policy={'rules': [{'overrides': {'time': {'limit': '1s'}}}]})
    site.checks(plain(T={'time_limit': '1m', 'executable': 'sleep 4; echo done'}))
    first, retry = site.reframe('-r', '--max-retries=1').attempts
    assert 'site.py, rule 1, without which it would have 1m' in first['T']['fail_reason']
    assert retry['T']['result'] == 'pass'
